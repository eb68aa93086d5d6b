// Registers the extension classes and Keras 3's activations with TF.js.
import { serialization } from '@tensorflow/tfjs-core';
import { KERAS_CLASS_PREFIX } from '../../tfjs-internals/layers';
import { ACTIVATION_CLASSES, ACTIVATION_FUNCTIONS } from './activations';
import { ATTENTION_CLASSES } from './attention';
import { AUGMENTATION_CLASSES } from './augmentation';
import type { ExtensionClass } from './base';
import { CONVOLUTION_CLASSES } from './convolution';
import { EinsumDense } from './einsum';
import { NORMALIZATION_CLASSES } from './normalization';
import { Operation, Reshape } from './operation';
import { RECURRENT_CLASSES } from './recurrent';
import { SPATIAL_CLASSES } from './spatial';

/** Each class by Keras's name. One class may have several names. */
const LAYER_CLASSES: Record<string, ExtensionClass> = {
  ...ACTIVATION_CLASSES,
  ...ATTENTION_CLASSES,
  ...AUGMENTATION_CLASSES,
  ...CONVOLUTION_CLASSES,
  ...NORMALIZATION_CLASSES,
  ...RECURRENT_CLASSES,
  ...SPATIAL_CLASSES,
  EinsumDense,
  Operation,
  Reshape,
};

/** Registers each class that is not registered yet, and passes its prototype to `onRegistered`. */
export function registerExtensionClasses(onRegistered: (prototype: object) => void): void {
  const register = (className: string, constructor: { prototype: object }): void => {
    if (className in serialization.SerializationMap.getMap().classNameMap) return;
    serialization.registerClass(Object.assign(constructor, { className }) as never);
    onRegistered(constructor.prototype);
  };
  for (const [name, LayerClass] of Object.entries(LAYER_CLASSES)) {
    register(KERAS_CLASS_PREFIX + name, class extends (LayerClass as new () => object) {});
  }
  for (const [name, activate] of Object.entries(ACTIVATION_FUNCTIONS)) {
    class Activation extends serialization.Serializable {
      apply(x: Parameters<typeof activate>[0]) {
        return activate(x);
      }

      getConfig(): serialization.ConfigDict {
        return {};
      }
    }
    register(name, Activation);
  }
}
