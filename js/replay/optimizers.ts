// Replay of `applyGradients` of TF.js's optimizers, with the hyperparameters as inputs of the recording.
import { clone, dispose, keep, scalar, type Tensor } from '@tensorflow/tfjs-core';
import { captureBuiltInClass, findInheritedMethods, findRegisteredPrototype } from '../tfjs-internals/classes';
import { interceptEngineMethod } from '../tfjs-internals/engine';
import * as internals from '../tfjs-internals/optimizers';
import type { NamedGradients, OptimizerInternals } from '../tfjs-internals/optimizers';
import { patchMethod, probeMethods, withOverrides } from '../tfjs-internals/patch';
import type { Inspection } from './cache';
import { listInputHyperparameters } from './optimizer-snapshot';
import { getActiveRecorder, type Recorder } from './recorder';
import { type RecordingCache, runCall } from './replay-call';
import { StateSnapshot } from './snapshot';
import { attributeBackwardPass, getReplayCache, reportSetupFailure } from './status';

type ApplyGradients = OptimizerInternals['applyGradients'];

/** Sentinels are multiples of this. They and their `HYPERPARAMETER_USES` are distinct and exact in float32. */
const SENTINEL_STEP = 1_234_567;

/** Returns a function that creates the scalar `use(optimizer[key])`, or returns the tensor `optimizer[key]`. */
function createHyperparameterReader(optimizer: OptimizerInternals, key: string, use?: (x: number) => number) {
  return () => (use === undefined ? (optimizer[key] as Tensor) : scalar(use(optimizer[key] as number)));
}

/**
 * Calls `applyGradients` under `recorder` so that each hyperparameter of `optimizer` is an input of the recording.
 *
 * TF.js turns hyperparameters into scalars inside its ops, where equal values cannot be told apart. So the method runs
 * on a view of `optimizer` that has a unique sentinel in place of each number, and a scalar that is created from a
 * sentinel is replaced with a placeholder that holds the true value.
 */
function applyWithInputHyperparameters(
  recorder: Recorder,
  optimizer: OptimizerInternals,
  applyGradients: ApplyGradients,
  gradients: NamedGradients,
): void {
  const viewProperties: PropertyDescriptorMap = {
    incrementIterations: { value: () => optimizer.incrementIterations() },
  };
  const readers = new Map<unknown, () => Tensor>();
  listInputHyperparameters(optimizer).forEach((key, index) => {
    if (typeof optimizer[key] !== 'number') {
      viewProperties[key] = { value: recorder.addComputedInput(createHyperparameterReader(optimizer, key)) };
      return;
    }
    const sentinel = (index + 1) * SENTINEL_STEP;
    viewProperties[key] = { value: sentinel };
    for (const use of internals.HYPERPARAMETER_USES) {
      readers.set(use(sentinel), createHyperparameterReader(optimizer, key, use));
    }
  });
  // All uses of a sentinel share one placeholder, which is kept so that it outlives the scope of the first op.
  const placeholders = new Map<() => Tensor, Tensor>();
  const replaceSentinels = interceptEngineMethod('makeTensor', (makeTensor, values, shape, ...rest) => {
    const reader = shape.length === 0 && !recorder.isComputingInput ? readers.get(values[0]) : undefined;
    if (reader === undefined) return makeTensor(values, shape, ...rest);
    if (!placeholders.has(reader)) placeholders.set(reader, keep(recorder.addComputedInput(reader)));
    return clone(placeholders.get(reader)!);
  });
  const view = Object.create(optimizer, viewProperties) as OptimizerInternals;
  try {
    withOverrides([replaceSentinels], () => applyGradients.call(view, gradients));
  } finally {
    dispose([...placeholders.values()]);
  }
}

function inspectOptimizer(optimizer: OptimizerInternals): Inspection {
  const snapshot = new StateSnapshot();
  snapshot.watchProperties(optimizer, ['incrementIterations']);
  const isOverridden = optimizer.incrementIterations !== findInheritedMethods(optimizer)?.get('incrementIterations');
  return { reason: isOverridden ? 'incrementIterations is overridden' : null, isCurrent: () => snapshot.isCurrent() };
}

const getUpdateOptions = (optimizer: OptimizerInternals) => ({
  inspect: () => inspectOptimizer(optimizer),
  skipsFirstCall: true,
});

/** Replaces `applyGradients`, which is the original method of the class `className`. */
function runUpdate(
  optimizer: OptimizerInternals,
  className: string,
  applyGradients: ApplyGradients,
  gradients: NamedGradients,
): void {
  const outerRecorder = getActiveRecorder();
  if (outerRecorder?.kind === 'model')
    return applyWithInputHyperparameters(outerRecorder, optimizer, applyGradients, gradients);
  attributeBackwardPass(optimizer);
  const cache: RecordingCache<void> = getReplayCache(optimizer, 'update', getUpdateOptions);
  // A subclass can call the methods of several built-in classes, so `className` is part of the key.
  runCall(cache, [gradients, className] as [NamedGradients, string], {
    kind: 'update',
    runRecorded: ([placeholders], recorder) =>
      applyWithInputHyperparameters(recorder, optimizer, applyGradients, placeholders),
    runEagerly: () => applyGradients.call(optimizer, gradients),
  });
}

/** Patches the optimizer classes of tfjs-core. */
export function enableOptimizerReplay(): void {
  for (const className of internals.OPTIMIZER_CLASS_NAMES) {
    const prototype = findRegisteredPrototype(className) as OptimizerInternals | undefined;
    if (prototype === undefined) continue;
    const mismatch = probeMethods(className, prototype, internals.OPTIMIZER_METHODS);
    if (mismatch !== null) {
      reportSetupFailure(mismatch);
      continue;
    }
    const { applyGradients } = prototype;
    patchMethod(prototype, 'applyGradients', (optimizer, _, gradients) =>
      runUpdate(optimizer, className, applyGradients, gradients),
    );
    captureBuiltInClass(prototype);
  }
}
