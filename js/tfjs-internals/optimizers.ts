// The private structure of tfjs-core's optimizers.
import type { Tensor } from '@tensorflow/tfjs-core';

export type NamedGradients = Record<string, Tensor | null> | { name: string; tensor?: Tensor | null }[];

export interface OptimizerInternals {
  [key: string]: unknown;
  /** The step count that the getter `iterations` returns. */
  iterations_?: number;
  applyGradients: (this: OptimizerInternals, gradients: NamedGradients) => void;
  incrementIterations: (this: OptimizerInternals) => void;
}

export const OPTIMIZER_CLASS_NAMES = ['Adadelta', 'Adagrad', 'Adam', 'Adamax', 'Momentum', 'RMSProp', 'SGD'];

/** The methods that a training step calls. */
export const OPTIMIZER_METHODS = ['minimize', 'computeGradients', 'applyGradients', 'incrementIterations'];

/** The numeric hyperparameters. `applyGradients` uses each only to create scalars, through `HYPERPARAMETER_USES`. */
export const NUMERIC_HYPERPARAMETERS = ['learningRate', 'beta1', 'beta2', 'epsilon', 'decay', 'momentum', 'rho'];
export const HYPERPARAMETER_USES = [(x: number) => x, (x: number) => -x, (x: number) => 1 - x];

/** The hyperparameters that SGD and Momentum store as scalar tensors: the negated learning rate and the momentum. */
export const TENSOR_HYPERPARAMETERS = ['c', 'm'];

/** Adds `stepCount` to `optimizer.iterations`. */
export function addIterations(optimizer: OptimizerInternals, stepCount: number): void {
  optimizer.iterations_ = (optimizer.iterations_ ?? 0) + stepCount;
}
