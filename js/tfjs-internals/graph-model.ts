// The private structure of tfjs-converter's GraphModel.
import type { Tensor } from '@tensorflow/tfjs-core';
import { probeMethods } from './patch';

export interface GraphNode {
  op: string;
  /** `custom` for an op of `registerOp`, and undefined for an op that TF.js lacks. It is fixed at load time. */
  category?: string;
  attrParams: unknown;
  inputParams: unknown;
  inputNames: string[];
}

export interface Graph {
  nodes: Record<string, GraphNode>;
  functions?: Record<string, Graph>;
}

export type ExecuteArgs = [inputs: unknown, outputs?: unknown];

export interface GraphModel {
  /** Undefined until the model is loaded. */
  executor?: { graph: Graph; weightMap: Record<string, Tensor[]> };
  /** The executor of the graph that fills the model's hash tables. */
  initializer?: unknown;
  artifacts: { modelTopology: unknown; modelInitializer?: unknown; initializerSignature?: unknown };
  signature?: { inputs?: Record<string, { resourceId?: number }> };
  inputNodes: string[];
  outputNodes: string[];
  execute: (this: GraphModel, ...args: ExecuteArgs) => unknown;
  executeAsync: (this: GraphModel, ...args: ExecuteArgs) => Promise<unknown>;
  /** Creates the executor. In 4.x it calls `loadWithWeightMap`, which streamed loading calls too. */
  loadSync: (this: GraphModel, ...args: unknown[]) => unknown;
  loadWithWeightMap?: GraphModel['loadSync'];
  dispose: (this: GraphModel) => void;
}

/** The methods of the model, and of its executor, that `execute` and `executeAsync` call. */
export const GRAPH_MODEL_METHODS = ['normalizeInputs', 'normalizeOutputs'];
export const GRAPH_EXECUTOR_METHODS = ['execute', 'executeAsync', 'mapInputs', 'mapOutputs'];

/** The properties of the executor that define the default inputs and outputs, and their names in the signature. */
export const GRAPH_EXECUTOR_KEYS = ['_inputs', '_outputs', '_signature'];

/** Returns null if `prototype`, that of `GraphModel`, has the expected methods; otherwise the mismatch. */
export function probeGraphModel(prototype: object): string | null {
  return probeMethods('GraphModel', prototype, [
    'execute',
    'executeAsync',
    'loadSync',
    'dispose',
    ...GRAPH_MODEL_METHODS,
  ]);
}
