// The interface of the addon's model executor, which runs whole graphs, control flow included.
import type { DataType } from '@tensorflow/tfjs-core';
import type { CompiledModel, ModelSession } from '../models/session';
import type { TensorHandle } from './binding';
import type { Handle } from './calls';

/** A meta graph of a SavedModel, with the variables that its signatures share. */
export interface SavedGraph<Model = CompiledModel> {
  compile(signature: string): Model;
  dispose(): void;
}

/** An input or an output of a signature. An unknown dimension is -1. */
export interface SignatureTensorInfo {
  key: string;
  name: string;
  dtype: DataType;
  tfDtype: string;
  shape: number[];
}

export interface SignatureInfo {
  name: string;
  inputs: SignatureTensorInfo[];
  outputs: SignatureTensorInfo[];
}

export interface GraphInfo {
  tags: string[];
  signatures: SignatureInfo[];
}

/** The calls for TensorFlow's graphs, which only the addon has. */
export interface GraphCalls<Model> {
  /** Compiles `json`, the text of a `model.json`. `inputs` and `outputs` are signature keys or tensor names. */
  compileGraph(
    json: string,
    weightNames: string[],
    weights: TensorHandle[],
    inputs: string[],
    outputs: string[],
  ): Model;
  /** Decodes the weights in `data`. `specs` is the JSON of their entries in the weight manifest. */
  decodeWeights(specs: string, data: Uint8Array): TensorHandle[];
  openSavedModel(path: string, tags: string[]): Promise<SavedGraph<Model>>;
  listMetaGraphs(path: string): Promise<GraphInfo[]>;
}

/** The model methods of the addon's class `NodeSession`. */
export interface AddonModelCalls extends GraphCalls<Handle> {
  /** Returns a model of this session that shares the weights and the variables of `model`, which belongs to `owner`. */
  shareModel(owner: AddonModelCalls, model: Handle): Handle;
}

export interface Executor extends GraphCalls<CompiledModel> {
  readonly addonSession: AddonModelCalls;
  readonly models: ModelSession;
}
