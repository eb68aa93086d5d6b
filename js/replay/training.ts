// Replay of the whole step that a LayersModel runs for each batch of training or of evaluation.
import { clone, dispose, type Tensor } from '@tensorflow/tfjs-core';
import { findBuiltInMethods, getClassName } from '../tfjs-internals/classes';
import type { LayersModel, TrainingStep } from '../tfjs-internals/layers';
import { OPTIMIZER_METHODS } from '../tfjs-internals/optimizers';
import { patchMethod } from '../tfjs-internals/patch';
import { LayerInspection, regularizerClosures } from './layer-inspection';
import { runModelCall } from './model-call';
import type { RecordingCache } from './replay-call';
import { getReplayCache } from './status';

/** TF.js's own loss and metric functions, which depend only on their arguments. */
const builtInFunctions = new WeakSet<object>();

/** Takes the functions in the namespace `functions`, such as `tf.losses`, as built-in. */
export function captureBuiltInFunctions(functions: object): void {
  for (const value of Object.values(functions)) if (typeof value === 'function') builtInFunctions.add(value as object);
}

/** Returns the functions in `value`, which is an argument `loss` or `metrics` of `compile`. */
function collectFunctions(value: unknown): unknown[] {
  if (typeof value === 'function') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(collectFunctions) : [];
}

function listLossesAndMetrics(model: LayersModel): object[] {
  return [...model.lossFunctions, ...model.metricsTensors.map(([metric]) => metric)];
}

function inspectStep(model: LayersModel, isTraining: boolean): LayerInspection {
  const inspection = new LayerInspection([model], isTraining, true);
  const { lossFunctions, metricsTensors } = model;
  inspection.snapshot.watchProperties(model, ['lossFunctions', 'metricsTensors']);
  for (const list of [lossFunctions, metricsTensors]) inspection.snapshot.watchData(list);
  lossFunctions.forEach((loss, index) => {
    if (!builtInFunctions.has(loss)) inspection.guardProperty(lossFunctions, String(index));
  });
  for (const entry of metricsTensors) if (!builtInFunctions.has(entry[0])) inspection.guardProperty(entry, '0');
  return inspection;
}

function inspectTrainingStep(model: LayersModel): LayerInspection {
  const inspection = inspectStep(model, true);
  const { snapshot } = inspection;
  const optimizer = model.optimizer_;
  snapshot.watchProperties(model, ['optimizer_', 'collectedTrainableWeights']);
  snapshot.watchData(model.collectedTrainableWeights);
  for (const weight of model.collectedTrainableWeights) inspection.inspectWeight(weight);
  snapshot.watchProperties(optimizer, OPTIMIZER_METHODS);
  const methods = findBuiltInMethods(optimizer);
  if (OPTIMIZER_METHODS.some((key) => Reflect.get(optimizer, key) !== methods?.get(key))) {
    inspection.reject(`the optimizer is a subclass of ${getClassName(optimizer)} or has an overridden method`);
  }
  return inspection;
}

/** Runs `step`, and returns its results without the `kept` flag, which a recorder takes for state. */
function runWithoutKeeping(step: TrainingStep, batch: Tensor[]): Tensor[] {
  const results = step(batch);
  const copies = results.map((result) => clone(result));
  dispose(results);
  return copies;
}

const getTrainOptions = (model: LayersModel) => ({ inspect: () => inspectTrainingStep(model) });
const getEvaluateOptions = (model: LayersModel) => ({ inspect: () => inspectStep(model, false) });

/** Patches `prototype`, that of `LayersModel`. */
export function enableTrainingReplay(prototype: LayersModel): void {
  patchMethod(prototype, 'addWeight', (layer, addWeight, ...args) => {
    const weight = addWeight(...args);
    const [regularizer, closure] = [args[4], layer._losses?.at(-1)];
    if (regularizer != null && closure !== undefined) regularizerClosures.set(closure, [regularizer, weight]);
    return weight;
  });
  patchMethod(prototype, 'compile', (model, compile, args) => {
    compile(args);
    // The functions that the program did not pass are those that TF.js looked up by name.
    const passedFunctions = collectFunctions([args.loss, args.metrics]);
    captureBuiltInFunctions(listLossesAndMetrics(model).filter((item) => !passedFunctions.includes(item)));
  });
  patchMethod(prototype, 'makeTrainFunction', (model, makeTrainFunction) => {
    const step = makeTrainFunction();
    const cache: RecordingCache<Tensor[]> = getReplayCache(model, 'train', getTrainOptions);
    return (batch) => runModelCall(cache, batch, step, (placeholders) => runWithoutKeeping(step, placeholders));
  });
  patchMethod(prototype, 'makeTestFunction', (model, makeTestFunction) => {
    makeTestFunction();
    const step = model.testFunction;
    const cache: RecordingCache<Tensor[]> = getReplayCache(model, 'evaluate', getEvaluateOptions);
    model.testFunction = (batch) => runModelCall(cache, batch, step);
  });
}
