import { resolve } from 'node:path';
import type { InferenceModel, ModelTensorInfo } from '@tensorflow/tfjs';
import type { ModelPredictConfig, NamedTensorMap, SignatureDefEntry, Tensor } from '@tensorflow/tfjs';
import { getAddonBackend } from '../addon-backend';
import type { SavedGraph, SignatureInfo } from '../engine/executor';
import { toLocalError } from '../errors';
import { ModelRunner } from '../models/runner';
import { isTensor } from '../replay/structure';
import { checkArgument } from './arguments';
import {
  checkSignatureExists,
  findMetaGraph,
  getExecutor,
  haveSameElements,
  listMetaGraphs,
  toSignatureDef,
} from './meta-graphs';

type Tensors = Tensor | Tensor[] | NamedTensorMap;

/** The loaded meta graphs, keyed by path and tags. `referenceCount` is the number of models that use `graph`. */
const loadedGraphs = new Map<string, { graph: Promise<SavedGraph>; referenceCount: number }>();

/** One signature of a SavedModel. */
export class TFSavedModel implements InferenceModel {
  private readonly signature: SignatureDefEntry;

  /** @internal */
  constructor(
    private model: ModelRunner | null,
    /** Lists the tensors in the executor's order. The key order of `signature` differs if some keys are integers. */
    private readonly signatureInfo: SignatureInfo,
    private readonly release: () => void,
  ) {
    this.signature = toSignatureDef(signatureInfo);
  }

  get inputs(): ModelTensorInfo[] {
    return listWithNodeNames(this.signature.inputs);
  }

  get outputs(): ModelTensorInfo[] {
    return listWithNodeNames(this.signature.outputs);
  }

  /** Maps each output key to the name of its tensor in the graph. */
  get outputNodeNames(): Record<string, string> {
    return Object.fromEntries(Object.entries(this.signature.outputs).map(([key, { name }]) => [key, name]));
  }

  /**
   * Runs the signature. If `inputs` is a map, returns a map. If it is an array in key order, returns an array in key
   * order. If it is one tensor, returns the only output, or an array if there are several.
   */
  predict(inputs: Tensors, config?: ModelPredictConfig): Tensors;
  predict(inputs: Tensors): Tensors {
    if (isTensor(inputs)) {
      const outputs = this.run([inputs]);
      return outputs.length > 1 ? outputs : outputs[0];
    }
    if (Array.isArray(inputs)) return this.run(inputs);
    const [expectedNames, actualNames] = [Object.keys(this.signature.inputs), Object.keys(inputs ?? {})];
    if (!haveSameElements(expectedNames, actualNames)) {
      throw new Error(
        `The model signatureDef input names are ${expectedNames.join()}, however the provided input names are ${actualNames.join()}.`,
      );
    }
    const outputs = this.run(expectedNames.map((name) => inputs[name]));
    return Object.fromEntries(Object.keys(this.signature.outputs).map((name, index) => [name, outputs[index]]));
  }

  /** Runs the signature on `inputs`, and returns the outputs with the keys `outputs`. */
  execute(inputs: Tensors, outputs: string | string[]): Tensor | Tensor[] {
    const [names, requestedNames] = [Object.keys(this.signature.outputs), [outputs].flat()];
    checkArgument(
      requestedNames.every((name) => names.includes(name)),
      'execute: outputs',
      `keys among ${names.join(', ')}`,
      outputs,
    );
    const predicted = this.predict(inputs);
    const all = isTensor(predicted) ? [predicted] : Object.values(predicted);
    all.filter((_, index) => !requestedNames.includes(names[index])).forEach((tensor) => tensor.dispose());
    const results = requestedNames.map((name) => all[names.indexOf(name)]);
    return Array.isArray(outputs) ? results : results[0];
  }

  dispose(): void {
    if (this.model === null) throw new Error('This SavedModel has already been deleted.');
    this.model.dispose();
    this.model = null;
    this.release();
  }

  private run(inputs: Tensor[]): Tensor[] {
    const { model } = this;
    if (model === null) throw new Error('The TFSavedModel has already been deleted!');
    checkArgument(inputs.every(isTensor), 'predict: inputs', 'tensors', inputs);
    const [inputKeys, outputKeys] = [Object.keys(this.signature.inputs), Object.keys(this.signature.outputs)];
    checkArgument(
      inputs.length === inputKeys.length,
      'predict: inputs',
      `one tensor for each of ${inputKeys.join()}`,
      inputs,
    );
    const ordered = this.signatureInfo.inputs.map(({ key }) => inputs[inputKeys.indexOf(key)]);
    const outputs = model.run(ordered);
    return outputKeys.map((name) => outputs[this.signatureInfo.outputs.findIndex(({ key }) => key === name)]);
  }
}

function listWithNodeNames(infos: Record<string, ModelTensorInfo>): ModelTensorInfo[] {
  return Object.values(infos).map((info) => ({ ...info, name: info.name.replace(/:0$/, '') }));
}

/** Loads `signature` of the SavedModel in the directory `path`. Models with equal `path` and `tags` share variables. */
export async function loadSavedModel(
  path: string,
  tags: string[] = ['serve'],
  signature = 'serving_default',
): Promise<TFSavedModel> {
  const metaGraph = findMetaGraph(await listMetaGraphs(path), tags);
  const signatureNames = metaGraph.signatures.map(({ name }) => name);
  checkSignatureExists(signatureNames, signature);
  const info = metaGraph.signatures[signatureNames.indexOf(signature)];
  const key = JSON.stringify([resolve(path), metaGraph.tags]);
  const shared = loadedGraphs.get(key) ?? { graph: getExecutor().openSavedModel(path, tags), referenceCount: 0 };
  loadedGraphs.set(key, shared);
  shared.referenceCount++;
  let graph: SavedGraph | undefined;
  const release = (): void => {
    if (--shared.referenceCount > 0) return;
    loadedGraphs.delete(key);
    graph?.dispose();
  };
  try {
    graph = await shared.graph;
    return new TFSavedModel(new ModelRunner(getAddonBackend(), graph.compile(signature)), info, release);
  } catch (error) {
    release();
    throw toLocalError(error);
  }
}

/** Returns the number of loaded meta graphs: one for each path and tag set that has an undisposed model. */
export function getNumOfSavedModels(): number {
  return loadedGraphs.size;
}
