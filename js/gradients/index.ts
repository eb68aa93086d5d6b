// Registers gradients that TF.js lacks.
import { getGradient, type GradConfig, zeros } from '@tensorflow/tfjs-core';
import { createVersionedSymbol } from '../package-version';
import { ENGINE_MISMATCH, getEnginePrototype, registerBuiltInGradient } from '../tfjs-internals/engine';
import { claimPrototype } from '../tfjs-internals/patch';
import { createConvolutionGradients, patchFusedConvolutionGradients } from './convolution';
import { DATA_MOVEMENT_GRADIENTS } from './data-movement';
import { EINSUM_GRADIENT } from './einsum';

/** A comparison is piecewise constant. TF.js itself defines this gradient for GreaterEqual. */
const COMPARISON_GRADIENTS = ['Equal', 'NotEqual', 'Greater', 'Less', 'LessEqual'].map((kernelName): GradConfig => ({
  kernelName,
  inputsToSave: ['a', 'b'],
  gradFunc: (_, [a, b]) => ({ a: () => zeros(a.shape), b: () => zeros(b.shape) }),
}));

/** Adds the gradients once per process. A gradient that the program has registered for one of the kernels stays. */
export function registerMissingGradients(): void {
  if (ENGINE_MISMATCH !== null || !claimPrototype(getEnginePrototype(), createVersionedSymbol('gradients'))) return;
  const configs = [...DATA_MOVEMENT_GRADIENTS, EINSUM_GRADIENT, ...COMPARISON_GRADIENTS].filter(
    ({ kernelName }) => getGradient(kernelName) === undefined,
  );
  for (const config of [...configs, ...createConvolutionGradients()]) registerBuiltInGradient(config);
  patchFusedConvolutionGradients();
}
