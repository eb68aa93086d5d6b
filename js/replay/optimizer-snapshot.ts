// The JavaScript state of an optimizer that a recorded step depends on.
import type { Tensor } from '@tensorflow/tfjs-core';
import {
  NUMERIC_HYPERPARAMETERS,
  OPTIMIZER_METHODS,
  type OptimizerInternals,
  TENSOR_HYPERPARAMETERS,
} from '../tfjs-internals/optimizers';
import { StateSnapshot } from './snapshot';
import { isTensor } from './structure';

function isFloatScalar(value: unknown): value is Tensor {
  return isTensor(value) && value.rank === 0 && value.dtype === 'float32' && !value.isDisposed;
}

function canBeInput(optimizer: OptimizerInternals, key: string): boolean {
  return TENSOR_HYPERPARAMETERS.includes(key) ? isFloatScalar(optimizer[key]) : typeof optimizer[key] === 'number';
}

/** Returns the keys of the hyperparameters of `optimizer` that can be inputs of a recording. */
export function listInputHyperparameters(optimizer: OptimizerInternals): string[] {
  return [...NUMERIC_HYPERPARAMETERS, ...TENSOR_HYPERPARAMETERS].filter((key) => canBeInput(optimizer, key));
}

/** Watches everything but the values of the hyperparameters that are inputs, which only have to keep their types. */
class OptimizerSnapshot extends StateSnapshot {
  constructor(
    private readonly optimizer: OptimizerInternals,
    private readonly inputKeys: string[],
  ) {
    super();
    this.watchOwnProperties(optimizer, ['iterations_', ...inputKeys]);
    // The snapshot is taken inside the recorder's override of `incrementIterations`.
    this.watchProperties(
      optimizer,
      OPTIMIZER_METHODS.filter((key) => key !== 'incrementIterations'),
    );
    for (const value of Object.values(optimizer)) this.watchData(value);
  }

  override isCurrent(): boolean {
    return super.isCurrent() && this.inputKeys.every((key) => canBeInput(this.optimizer, key));
  }
}

/** Returns a snapshot of the methods, slot variables and hyperparameters of `optimizer`, but not of its step count. */
export function snapshotOptimizer(optimizer: OptimizerInternals, areHyperparametersInputs: boolean): StateSnapshot {
  return new OptimizerSnapshot(optimizer, areHyperparametersInputs ? listInputHyperparameters(optimizer) : []);
}
