// Replay of `GraphModel.execute`, `predict` and `executeAsync`.
import { env, type Tensor } from '@tensorflow/tfjs-core';
import type { ExecuteArgs, Graph, GraphModel, GraphNode } from '../tfjs-internals/graph-model';
import { patchMethod } from '../tfjs-internals/patch';
import { executeNatively } from './compiled-graphs';
import { getGraphWatcher } from './graph-changes';
import { inspectGraphModel } from './graph-inspection';
import { getActiveRecorder, type Recorder } from './recorder';
import { type RecordingCache, runCall } from './replay-call';
import { clearReplayCaches, getReplayCache } from './status';

/** The converter's categories in which every op is deterministic, stateless and synchronous. */
const PURE_CATEGORIES = new Set(
  `arithmetic basic_math convolution evaluation image logical matrices normalization reduction slice_join spectral
   transformation`.split(/\s+/),
);
/** The ops with those properties in the other categories. */
const PURE_OPS = new Set(
  `Fill LinSpace OneHot Ones OnesLike Range Zeros ZerosLike Const Placeholder PlaceholderWithDefault Identity IdentityN
   Snapshot StopGradient FakeQuantWithMinMaxVars NoOp Rank Size Shape ShapeN`.split(/\s+/),
);

function isPureNode({ op, category = '' }: GraphNode): boolean {
  return PURE_CATEGORIES.has(category) || (category !== 'custom' && PURE_OPS.has(op));
}

function inspectForReplay(model: GraphModel) {
  return inspectGraphModel(model, ({ nodes }: Graph) => {
    if (model.initializer != null) return 'the model has an initializer graph';
    const node = Object.values(nodes).find((candidate) => !isPureNode(candidate));
    if (node === undefined) return null;
    return `the op ${node.op} is ${node.category === 'custom' ? 'from registerOp' : 'random, stateful or asynchronous'}`;
  });
}

const getExecuteOptions = (model: GraphModel) => ({ inspect: () => inspectForReplay(model) });

function keepsIntermediateTensors(): boolean {
  return 'KEEP_INTERMEDIATE_TENSORS' in env().getFlags() && env().getBool('KEEP_INTERMEDIATE_TENSORS');
}

/** Replays or records `runRecorded` if `model` allows it, and otherwise calls `runEagerly`. */
function runGraph(
  model: GraphModel,
  args: ExecuteArgs,
  runRecorded: (args: ExecuteArgs, recorder: Recorder) => unknown,
  runEagerly: () => unknown,
): unknown {
  const cache: RecordingCache<unknown> = getReplayCache(model, 'execute', getExecuteOptions);
  const outerRecorder = getActiveRecorder();
  if (outerRecorder?.kind === 'jit') outerRecorder.addDependency(model, () => inspectForReplay(model));
  const run = (): unknown => {
    if (!keepsIntermediateTensors()) return runCall(cache, args, { kind: 'model', runRecorded, runEagerly });
    cache.fallBack('the flag KEEP_INTERMEDIATE_TENSORS is set');
    return runEagerly();
  };
  return model.executor === undefined ? run() : getGraphWatcher(model.executor).readGraph(run);
}

/**
 * Returns the result of `execute`, or null after aborting `recorder` if it fails. TF.js's synchronous executor disposes
 * the input of an op that returns its input, such as PlaceholderWithDefault, while the output is still in use.
 */
function tryExecute(recorder: Recorder, execute: () => unknown): unknown {
  try {
    const result = execute();
    const outputs = [result as Tensor].flat();
    if (!outputs.some((output) => output.isDisposed)) return result;
    recorder.abort("TF.js's synchronous executor disposes an output that aliases another tensor");
  } catch (error) {
    recorder.abort(`TF.js's synchronous executor throws: ${(error as Error).message}`);
  }
  return null;
}

/** Patches `prototype`, that of `GraphModel`. */
export function enableGraphModelReplay(prototype: GraphModel): void {
  const { execute } = prototype;
  const loadMethod = 'loadWithWeightMap' in prototype ? 'loadWithWeightMap' : 'loadSync';
  patchMethod(prototype as Required<GraphModel>, loadMethod, (model, load, ...args) => {
    const result = load(...args);
    getGraphWatcher(model.executor, true);
    return result;
  });
  patchMethod(prototype, 'execute', (model, executeEagerly, ...args) =>
    runGraph(
      model,
      args,
      (placeholders) => executeEagerly(...placeholders),
      () => executeEagerly(...args),
    ),
  );
  patchMethod(prototype, 'executeAsync', async (model, executeAsync, ...args) => {
    // For a graph of pure ops, the synchronous executor computes the same results.
    const runRecorded = (placeholders: ExecuteArgs, recorder: Recorder): unknown =>
      tryExecute(recorder, () => execute.apply(model, placeholders));
    const result = runGraph(model, args, runRecorded, () => null);
    if (result !== null) return result;
    const executeOnTfjs = (): Promise<unknown> => executeAsync(...args);
    return await (keepsIntermediateTensors() ? executeOnTfjs() : executeNatively(model, args, executeOnTfjs));
  });
  patchMethod(prototype, 'dispose', (model, disposeModel) => {
    clearReplayCaches(model);
    disposeModel();
  });
}
