import type { LayersModel, Shape } from '@tensorflow/tfjs';
import { createTensorFactory, type Tf, weightSpec } from './inputs';

/** Creates a sequential model of `layers`, with the same weights on every backend. */
export function createSeededModel(tf: Tf, inputShape: Shape, layers: LayersModel['layers']): LayersModel {
  const model = tf.sequential({ layers: [tf.layers.inputLayer({ inputShape }), ...layers] });
  model.weights.forEach((weight, seed) =>
    weight.write(createTensorFactory(tf, weightSpec(weight.shape as number[]), seed)()),
  );
  return model;
}
