// Keras 3's activations that TF.js lacks or defines differently, and the activation layers with further settings.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor } from '@tensorflow/tfjs-core';
import { deserializeObject, ExtensionLayer, type LayerCall } from './base';
import { resolveAxes } from './shapes';

/** The logit of a position that a mask excludes from a softmax. */
const MASKED_LOGIT = -1e9;

export interface Activation {
  apply(x: Tensor): Tensor;
}

const hardSigmoid = (x: Tensor): Tensor => tf.mul(tf.relu6(tf.add(x, 3)), 1 / 6);
const sparseSigmoid = (x: Tensor): Tensor => tf.mul(tf.add(tf.clipByValue(x, -1, 1), 1), 0.5);

function approximateGelu(x: Tensor): Tensor {
  const cubic = tf.add(x, tf.mul(tf.mul(x, tf.square(x)), 0.044715));
  return tf.mul(x, tf.mul(tf.add(tf.tanh(tf.mul(cubic, Math.sqrt(2 / Math.PI))), 1), 0.5));
}

/** Each function by the name of its class. `import/activations.rs` has the same names in snake case. */
export const ACTIVATION_FUNCTIONS: Record<string, (x: Tensor) => Tensor> = {
  kerasElu: (x) => tf.elu(x),
  kerasExponential: (x) => tf.exp(x),
  kerasGeluApproximate: approximateGelu,
  kerasHardShrink: (x) => tf.where(tf.lessEqual(tf.abs(x), 0.5), 0, x),
  kerasHardSigmoid: hardSigmoid,
  kerasHardSilu: (x) => tf.mul(x, hardSigmoid(x)),
  kerasHardTanh: (x) => tf.clipByValue(x, -1, 1),
  kerasLeakyRelu: (x) => tf.leakyRelu(x, 0.2),
  kerasLogSigmoid: (x) => tf.neg(tf.softplus(tf.neg(x))),
  kerasSoftShrink: (x) => tf.sub(x, tf.clipByValue(x, -0.5, 0.5)),
  kerasSparsePlus: (x) => tf.add(tf.square(sparseSigmoid(x)), tf.relu(tf.sub(x, 1))),
  kerasSparseSigmoid: sparseSigmoid,
  kerasSquareplus: (x) => tf.mul(tf.add(x, tf.sqrt(tf.add(tf.square(x), 4))), 0.5),
  kerasTanhShrink: (x) => tf.sub(x, tf.tanh(x)),
};

/** Returns the activation that is registered as `name`. */
export function createActivation(name = 'linear'): Activation {
  return deserializeObject({ className: name, config: {} });
}

/** Returns the softmax over `axes` of the `logits` that `mask` keeps. Without `zeroesMasked`, it is uniform if there are none. */
export function applyMaskedSoftmax(logits: Tensor, axes: number[], mask: Tensor | undefined, zeroesMasked: boolean) {
  const kept = mask ? tf.where(mask, logits, MASKED_LOGIT) : logits;
  const resolvedAxes = resolveAxes(axes, kept.rank);
  let weights: Tensor;
  if (resolvedAxes[0] === kept.rank - 1) weights = tf.softmax(kept);
  else {
    const exponentials = tf.exp(tf.sub(kept, tf.max(kept, resolvedAxes, true)));
    weights = tf.div(exponentials, tf.sum(exponentials, resolvedAxes, true));
  }
  return mask && zeroesMasked ? tf.where(mask, weights, 0) : weights;
}

class Softmax extends ExtensionLayer<{ axis: number | number[] }> {
  protected compute({ inputs: [x], mask }: LayerCall): Tensor {
    return applyMaskedSoftmax(x, [this.settings.axis].flat(), mask, true);
  }
}

class ReLU extends ExtensionLayer<{ maxValue?: number; negativeSlope?: number; threshold?: number }> {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    const { maxValue, negativeSlope = 0, threshold = 0 } = this.settings;
    const upperPart = maxValue === undefined ? x : tf.minimum(x, maxValue);
    const lowerPart = negativeSlope === 0 ? 0 : tf.mul(tf.sub(x, threshold), negativeSlope);
    return tf.where(tf.lessEqual(x, threshold), lowerPart, upperPart);
  }
}

class ELU extends ExtensionLayer<{ alpha: number }> {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    return tf.where(tf.greater(x, 0), x, tf.mul(tf.elu(x), this.settings.alpha));
  }
}

export const ACTIVATION_CLASSES = { Softmax, ReLU, ELU };
