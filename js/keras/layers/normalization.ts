// Normalization layers.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor } from '@tensorflow/tfjs-core';
import { ExtensionLayer, type LayerCall } from './base';
import { alignWithAxes, moveAxis, resolveAxes } from './shapes';

/** Keras's default of `config.epsilon()`. */
const KERAS_EPSILON = 1e-7;

interface NormalizationConfig {
  axis?: number | number[];
  epsilon?: number;
}

interface Moments {
  mean: Tensor;
  variance: Tensor;
}

/** Returns the moments over `axes`, which keep size 1, of the elements of `x` that `mask` keeps. */
function computeMoments(x: Tensor, axes: number[], mask?: Tensor): Moments {
  const count = mask && tf.add(tf.sum(tf.where(mask, tf.ones(x.shape), 0), axes, true), KERAS_EPSILON);
  const average = (values: Tensor): Tensor =>
    mask ? tf.div(tf.sum(tf.where(mask, values, 0), axes, true), count!) : tf.mean(values, axes, true);
  const mean = average(x);
  return { mean, variance: average(tf.square(tf.sub(x, mean))) };
}

abstract class NormalizationLayer<Config = object> extends ExtensionLayer<Config & NormalizationConfig> {
  protected standardize(x: Tensor, { mean, variance }: Moments): Tensor {
    return tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, this.settings.epsilon ?? 1e-3)));
  }

  /** Applies `gamma` and `beta`, as far as the layer has them. */
  protected applyAffine(x: Tensor): Tensor {
    const [gamma, beta] = [this.findWeight('gamma'), this.findWeight('beta')];
    const scaled = gamma ? tf.mul(x, this.alignParameter(gamma, x)) : x;
    return beta ? tf.add(scaled, this.alignParameter(beta, x)) : scaled;
  }

  protected alignParameter(parameter: Tensor, x: Tensor): Tensor {
    return alignWithAxes(parameter, x, this.settings.axis ?? -1);
  }

  protected getAxes(x: Tensor): number[] {
    return resolveAxes(this.settings.axis ?? -1, x.rank);
  }
}

/** As in Keras, it uses its moving statistics in training while it is not trainable. */
class BatchNormalization extends NormalizationLayer<{ momentum?: number; isInferenceOnly?: boolean }> {
  /** Replay ignores the field behind TF.js's `trainable`, but compares this one. */
  private isFrozen = this.settings.trainable === false;

  override get trainable(): boolean {
    return !this.isFrozen;
  }

  override set trainable(isTrainable: boolean) {
    super.trainable = isTrainable;
    this.isFrozen = !isTrainable;
  }

  protected compute({ inputs: [x], mask, isTraining }: LayerCall): Tensor {
    const variables = [this.getVariable('moving_mean'), this.getVariable('moving_variance')];
    const { momentum = 0.99, isInferenceOnly } = this.settings;
    if (!isTraining || this.isFrozen || isInferenceOnly) {
      const [mean, variance] = variables.map((variable) => this.alignParameter(variable.read(), x));
      return this.applyAffine(this.standardize(x, { mean, variance }));
    }
    const [featureAxis] = this.getAxes(x);
    const axes = [...x.shape.keys()].filter((axis) => axis !== featureAxis);
    const moments = computeMoments(x, axes, mask && tf.expandDims(mask, -1));
    [moments.mean, moments.variance].forEach((moment, index) => {
      const average = variables[index].read();
      variables[index].write(
        tf.add(tf.mul(average, momentum), tf.mul(tf.reshape(moment, average.shape), 1 - momentum)),
      );
    });
    return this.applyAffine(this.standardize(x, moments));
  }
}

class LayerNormalization extends NormalizationLayer {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    return this.applyAffine(this.standardize(x, computeMoments(x, this.getAxes(x))));
  }
}

class GroupNormalization extends NormalizationLayer<{ groups: number }> {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    const [featureAxis] = this.getAxes(x);
    const [channelCount, featuresLast] = [x.shape[featureAxis], moveAxis(x, featureAxis, -1)];
    const groupCount = this.settings.groups === -1 ? channelCount : this.settings.groups;
    const grouped = tf.reshape(featuresLast, [x.shape[0], -1, groupCount, channelCount / groupCount]);
    const normalized = tf.reshape(this.standardize(grouped, computeMoments(grouped, [1, 3])), featuresLast.shape);
    return this.applyAffine(moveAxis(normalized, -1, featureAxis));
  }
}

class RMSNormalization extends NormalizationLayer {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    const meanSquare = tf.mean(tf.square(x), this.getAxes(x), true);
    const normalized = tf.mul(x, tf.rsqrt(tf.add(meanSquare, this.settings.epsilon ?? 1e-6)));
    return tf.mul(normalized, this.alignParameter(this.getWeight('scale'), x));
  }
}

/** `epsilon` is the minimum norm that it divides by. */
class UnitNormalization extends NormalizationLayer {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    const squaredNorm = tf.sum(tf.square(x), this.getAxes(x), true);
    return tf.mul(x, tf.rsqrt(tf.maximum(squaredNorm, (this.settings.epsilon ?? 1e-12) ** 2)));
  }
}

/** Its moments are in its config, or else are weights. */
class Normalization extends NormalizationLayer<{ mean?: number[]; variance?: number[]; invert?: boolean }> {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    const [mean, variance] = (['mean', 'variance'] as const).map((name) =>
      this.alignParameter(this.findWeight(name) ?? tf.tensor1d(this.settings[name]!), x),
    );
    const deviation = tf.maximum(tf.sqrt(variance), KERAS_EPSILON);
    return this.settings.invert ? tf.add(tf.mul(x, deviation), mean) : tf.div(tf.sub(x, mean), deviation);
  }
}

/** The class that `keras.applications.ConvNeXt*` define. */
class LayerScale extends NormalizationLayer {
  protected compute({ inputs: [x] }: LayerCall): Tensor {
    return this.applyAffine(x);
  }
}

export const NORMALIZATION_CLASSES = {
  BatchNormalization,
  LayerNormalization,
  GroupNormalization,
  RMSNormalization,
  UnitNormalization,
  Normalization,
  LayerScale,
};
