// Runs `executeAsync` of a GraphModel that cannot be replayed, such as one with control flow, on the native executor.
import type { DataId, Tensor } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import type { Executor } from '../engine/executor';
import { isOwnKernel } from '../engine/register';
import { fromHandles, toHandles } from '../engine/tensor-handles';
import type { CompiledModel } from '../models/session';
import type { ExecuteArgs, GraphModel, GraphNode } from '../tfjs-internals/graph-model';
import type { Attempt, Replayable, ReplayCache } from './cache';
import { findUnsupportedNode, inspectGraphModel } from './graph-inspection';
import { getReplayBackend } from './replay-call';
import { getReplayCache } from './status';
import { isTensor, isVariable } from './structure';

/** The ops that the native executor runs differently: TF.js has its own random numbers, and misreads some inputs. */
const TFJS_ONLY_OPS = /^(Print|Random.*|TruncatedNormal|Multinomial|I?RFFT|MatrixBandPart)$/;

/** A graph that is compiled for one list of inputs and outputs, with the current data of its weights. */
class CompiledGraph implements Replayable {
  private readonly variableData: [Tensor, DataId][];

  constructor(
    private readonly backend: TenrecBackend,
    readonly program: CompiledModel,
    weights: Tensor[],
    /** The size of the graph's JSON, which approximates that of the compiled program. */
    private readonly jsonBytes: number,
  ) {
    this.variableData = weights.filter(isVariable).map((variable) => [variable, variable.dataId]);
  }

  getSizeBytes(): number {
    return this.jsonBytes;
  }

  isCurrent(backend: TenrecBackend): boolean {
    return backend === this.backend && this.variableData.every(([variable, dataId]) => variable.dataId === dataId);
  }

  dispose(): void {
    this.program.dispose();
  }
}

function isNativeNode({ op, category }: GraphNode): boolean {
  return category === undefined ? op === 'Placeholder' : category !== 'custom' && !TFJS_ONLY_OPS.test(op);
}

const getCompileOptions = (model: GraphModel) => ({
  inspect: () =>
    inspectGraphModel(model, (graph, isEdited) => {
      // The native executor compiles the model's file.
      if (isEdited) return 'the program has edited the loaded graph';
      const node = findUnsupportedNode(graph, isNativeNode);
      return node === undefined ? null : `the op ${node.op} runs only on TF.js's executor`;
    }),
});

/** Returns the `inputs` of `executeAsync` by name, without those that refer to the model's own hash tables. */
function getNamedInputs(model: GraphModel, inputs: unknown): [string, unknown][] {
  const isPassedByCaller = (name: string): boolean => model.signature?.inputs?.[name]?.resourceId == null;
  if (!isTensor(inputs) && !Array.isArray(inputs)) {
    return Object.entries(inputs ?? {}).filter(([name]) => isPassedByCaller(name));
  }
  const [names, tensors] = [model.inputNodes.filter(isPassedByCaller), [inputs as unknown].flat()];
  return names.length === tensors.length ? names.map((name, index) => [name, tensors[index]]) : [];
}

function compileGraph(
  backend: TenrecBackend,
  executor: Executor,
  model: GraphModel,
  [inputNames, outputNames]: string[][],
): Attempt<CompiledGraph> {
  const { modelTopology, modelInitializer, initializerSignature } = model.artifacts;
  const { weightMap } = model.executor!;
  try {
    const json = JSON.stringify({ modelTopology, signature: model.signature, modelInitializer, initializerSignature });
    const weights = Object.values(weightMap).map(([weight]) => weight);
    const program = executor.compileGraph(
      json,
      Object.keys(weightMap),
      toHandles(backend, weights),
      inputNames,
      outputNames,
    );
    if (!program.summary.isStateful) return { item: new CompiledGraph(backend, program, weights, json.length) };
    program.dispose();
    return { reason: "the graph changes hash tables, of which TF.js's executor has its own copies", retry: 'never' };
  } catch (error) {
    return { reason: `the native executor rejects the graph: ${(error as Error).message}`, retry: 'never' };
  }
}

/** Starts the graph on the native executor. Returns null, with the reason in `cache`, if that cannot run it. */
function startGraph(cache: ReplayCache<CompiledGraph>, model: GraphModel, [inputs, outputs]: ExecuteArgs) {
  const fallBack = (reason: string): null => (cache.fallBack(reason), null);
  const backend = getReplayBackend(cache);
  if (backend === null) return null;
  const { executor, kernelSchemas } = backend;
  if (executor === null) return fallBack('this backend has no native executor');
  if (model.executor === undefined) return fallBack('the model is not loaded');
  const replacedKernel = kernelSchemas.find(({ name }) => !isOwnKernel(name))?.name;
  if (replacedKernel !== undefined) return fallBack(`the kernel ${replacedKernel} is not Tenrec's own`);
  const namedInputs = getNamedInputs(model, inputs);
  const tensors = namedInputs.map(([, tensor]) => tensor) as Tensor[];
  const names = [namedInputs.map(([name]) => name), [(outputs || model.outputNodes) as string].flat()];
  if (names.some(({ length }) => length === 0) || !tensors.every((tensor) => isTensor(tensor) && !tensor.isDisposed)) {
    return fallBack('the inputs or the outputs are empty or invalid');
  }
  const key = JSON.stringify(names);
  let graph = cache.lookUp(key, backend);
  if (graph === 'record') {
    const attempt = compileGraph(backend, executor, model, names);
    cache.store(key, attempt);
    graph = 'item' in attempt ? attempt.item : 'eager';
  }
  return graph === 'eager'
    ? null
    : graph.program.runAsync(toHandles(backend, tensors)).then((handles) => fromHandles(backend, handles));
}

/** The models for which a failure of the native executor has been logged. */
const warnedModels = new WeakSet<GraphModel>();

/** Resolves to the result of `model.executeAsync(...args)`. Calls `executeOnTfjs` if the native executor cannot run. */
export async function executeNatively(
  model: GraphModel,
  args: ExecuteArgs,
  executeOnTfjs: () => Promise<unknown>,
): Promise<unknown> {
  const cache: ReplayCache<CompiledGraph> = getReplayCache(model, 'nativeExecutor', getCompileOptions);
  const running = startGraph(cache, model, args);
  if (running === null) return executeOnTfjs();
  try {
    const outputs = await running;
    return outputs.length > 1 ? outputs : outputs[0];
  } catch (error) {
    const reason = `the native executor failed: ${(error as Error).message}`;
    cache.fallBack(reason);
    // For invalid inputs this rejects with TF.js's own error, which programs may match.
    const result = await executeOnTfjs();
    if (!warnedModels.has(model)) console.warn(`Tenrec: executeAsync ran on TF.js's executor, because ${reason}`);
    warnedModels.add(model);
    return result;
  }
}
