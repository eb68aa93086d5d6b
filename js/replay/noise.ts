// Makes the random numbers of dropout and noise layers inputs of a recording, so that TF.js draws them on each step.
import { add, dispose, dropout, fill, mul, ones, type Tensor, tidy } from '@tensorflow/tfjs-core';
import { getClassName } from '../tfjs-internals/classes';
import { DROPOUT_MASK_KEYS, KERAS_CLASS_PREFIX, type Layer, type RecurrentCell } from '../tfjs-internals/layers';
import type { Override } from '../tfjs-internals/patch';
import type { LayerInspection } from './layer-inspection';

/** Returns the result of `sampler`, or a tensor that replaces it. */
type SampleInterceptor = (sampler: () => Tensor) => Tensor;

/** The op that combines a layer's input with its noise, and the identity element of that op. */
type NoiseOp = [combine: (input: Tensor, noise: Tensor) => Tensor, identity: number];

const NOISE_OPS: Record<string, NoiseOp | undefined> = {
  Dropout: [mul, 1],
  SpatialDropout1D: [mul, 1],
  GaussianDropout: [mul, 1],
  GaussianNoise: [add, 0],
};

/** Returns a replacement for `layer.call` that obtains the noise by calling the layer on the identity element. */
function createNoiseCall(sample: SampleInterceptor, layer: Layer, [combine, identity]: NoiseOp): Layer['call'] {
  const { call } = layer;
  return (inputs, kwargs) => {
    const [input, ...otherInputs] = [inputs].flat();
    if (!kwargs.training || otherInputs.length > 0) return call.call(layer, inputs, kwargs);
    return combine(input, sample(createNoiseSampler(layer, call, input, identity)));
  };
}

// The samplers outlive the recorded call, so they are created where they do not capture its tensors.

function createNoiseSampler(layer: Layer, call: Layer['call'], { shape, dtype }: Tensor, identity: number) {
  return () => tidy(() => call.call(layer, fill(shape, identity, dtype), { training: true }) as Tensor);
}

function createMaskSampler({ shape }: Tensor, rate: number) {
  return () => tidy(() => dropout(ones(shape), rate));
}

/** Returns the overrides that route the random numbers of a training step of `inspection`'s model through `sample`. */
export function createNoiseOverrides(inspection: LayerInspection, sample: SampleInterceptor): Override[] {
  const overrides: Override[] = [];
  for (const part of inspection.parts) {
    if (getClassName(part).startsWith(KERAS_CLASS_PREFIX)) overrides.push([part, 'drawSample', { value: sample }]);
    const noiseOp = NOISE_OPS[getClassName(part)];
    // A layer with a nonzero seed draws the same numbers on every step.
    if (noiseOp !== undefined && !Reflect.get(part, 'seed')) {
      overrides.push([part, 'call', { value: createNoiseCall(sample, part as Layer, noiseOp) }]);
    }
  }
  const sampleMask: RecurrentCell['dropoutFunc'] = (mask, rate) => sample(createMaskSampler(mask, rate));
  for (const cell of inspection.maskResettingCells) overrides.push([cell, 'dropoutFunc', { value: sampleMask }]);
  return overrides;
}

/** Returns the result of `work`, and disposes the dropout masks that would otherwise be kept until the next call. */
export function withMasksDisposed<Result>(inspection: LayerInspection, work: () => Result): Result {
  try {
    return work();
  } finally {
    for (const cell of inspection.maskResettingCells) {
      for (const key of DROPOUT_MASK_KEYS.filter((name) => cell[name] != null)) {
        dispose(cell[key]!);
        cell[key] = null;
      }
    }
  }
}
