// Replay of `LayersModel.predict`.
import { concat, slice, tidy, type Tensor } from '@tensorflow/tfjs-core';
import type { Layer, LayersModel, Tensors } from '../tfjs-internals/layers';
import { findPropertyOwner, interceptMethod, type Override, patchMethod } from '../tfjs-internals/patch';
import { LayerInspection } from './layer-inspection';
import { runModelCall } from './model-call';
import { getActiveRecorder, type Recorder } from './recorder';
import type { RecordingCache } from './replay-call';
import { clearReplayCaches, getReplayCache } from './status';

/** The prototype of the class `Layer` of each copy of tfjs-layers for which replay is enabled. */
const layerPrototypes: Layer[] = [];
const layersByRecorder = new WeakMap<Recorder, Set<Layer>>();

/** Makes the recording of a jitted function depend on the settings of `layer` and of all layers that it calls. */
function addLayerDependency(recorder: Recorder, layer: Layer): void {
  const layers = layersByRecorder.get(recorder) ?? new Set();
  layersByRecorder.set(recorder, layers.add(layer));
  recorder.addDependency(layers, () => new LayerInspection(layers, true).snapshot);
}

/** Returns the overrides through which `recorder` finds the layers and models that a jitted function applies. */
export function createLayerDependencyOverrides(recorder: Recorder): Override[] {
  return layerPrototypes.map((prototype) =>
    interceptMethod(prototype, 'apply', (layer, apply, ...args) => {
      addLayerDependency(recorder, layer);
      return apply(...args);
    }),
  );
}

/** Calls `predict` on each `batchSize` samples of `inputs`, and concatenates the results. */
function predictInBatches(inputs: Tensors, batchSize: number, predict: (batch: Tensors) => Tensors): Tensors {
  const sampleCount = (Array.isArray(inputs) ? inputs[0] : inputs).shape[0];
  if (sampleCount <= batchSize) return predict(inputs);
  return tidy(() => {
    const results: Tensors[] = [];
    for (let start = 0; start < sampleCount; start += batchSize) {
      const sliceBatch = (input: Tensor): Tensor => slice(input, start, Math.min(batchSize, sampleCount - start));
      results.push(tidy(() => predict(Array.isArray(inputs) ? inputs.map(sliceBatch) : sliceBatch(inputs))));
    }
    const [firstResult] = results;
    if (!Array.isArray(firstResult)) return concat(results as Tensor[]);
    return firstResult.map((_, outputIndex) => concat(results.map((result) => (result as Tensor[])[outputIndex])));
  });
}

const getPredictOptions = (model: LayersModel) => ({ inspect: () => new LayerInspection([model], false, true) });

/** Patches `prototype`, that of `LayersModel`. */
export function enablePredictReplay(prototype: LayersModel): void {
  layerPrototypes.push(findPropertyOwner(prototype, 'addWeight') as Layer);
  patchMethod(prototype, 'predictLoop', (model, predictLoop, inputs, batchSize = 32, verbose = false) => {
    const runLoop = (batch: Tensors): Tensors => predictLoop(batch, batchSize, verbose);
    const outerRecorder = getActiveRecorder();
    if (outerRecorder?.kind === 'jit') addLayerDependency(outerRecorder, model);
    if (verbose) return runLoop(inputs);
    const cache: RecordingCache<Tensors> = getReplayCache(model, 'predict', getPredictOptions);
    return predictInBatches(inputs, batchSize, (batch) => runModelCall(cache, batch, runLoop));
  });
  patchMethod(prototype, 'dispose', (model, disposeModel) => {
    for (const owner of [model, model.model ?? model]) clearReplayCaches(owner);
    return disposeModel();
  });
}
