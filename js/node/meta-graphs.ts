// The meta graphs and signatures of a SavedModel, in tfjs-node's data structures.
import type { MetaGraph, ModelTensorInfo, SignatureDefEntry } from '@tensorflow/tfjs';
import { getAddonBackend } from '../addon-backend';
import type { Executor, GraphInfo, SignatureInfo, SignatureTensorInfo } from '../engine/executor';
import { awaitWithLocalErrors } from '../errors';
import { checkArgument } from './arguments';

/** A dimension of a shape. tfjs-node declares a number but returns a protobuf message; this class works as both. */
class Dim {
  /** The property in which most versions of google-protobuf store the fields of a message. */
  readonly array: number[];

  constructor(size: number) {
    this.array = [size];
  }

  getSize(): number {
    return this.array[0];
  }

  valueOf(): number {
    return this.getSize();
  }

  toJSON(): number {
    return this.getSize();
  }

  toString(): string {
    return String(this.getSize());
  }
}

function indexByKey(infos: SignatureTensorInfo[]): Record<string, ModelTensorInfo> {
  const toEntry = ({ key, dtype, tfDtype, name, shape }: SignatureTensorInfo): [string, ModelTensorInfo] => [
    key,
    { dtype, tfDtype, name, shape: Array.from(shape, (size) => new Dim(size) as unknown as number) },
  ];
  return Object.fromEntries(infos.map(toEntry));
}

export function toSignatureDef({ inputs, outputs }: SignatureInfo): SignatureDefEntry {
  return { inputs: indexByKey(inputs), outputs: indexByKey(outputs) };
}

/** Returns the executor on which SavedModels are loaded. */
export function getExecutor(): Executor {
  return getAddonBackend().executor!;
}

export function listMetaGraphs(path: string): Promise<GraphInfo[]> {
  checkArgument(typeof path === 'string', 'SavedModel path', 'a string', path);
  return awaitWithLocalErrors(() => getExecutor().listMetaGraphs(path));
}

/** Returns the tags and the signatures of each meta graph of the SavedModel in the directory `path`. */
export async function getMetaGraphsFromSavedModel(path: string): Promise<MetaGraph[]> {
  return Array.from(await listMetaGraphs(path), ({ tags, signatures }) => ({
    tags: [...tags],
    signatureDefs: Object.fromEntries(signatures.map((signature) => [signature.name, toSignatureDef(signature)])),
  }));
}

/** Returns whether `a` and `b` have the same elements, in any order. */
export function haveSameElements(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((item) => b.includes(item));
}

/** Returns the element of `metaGraphs` whose tag set is `tags`, or throws. */
export function findMetaGraph<T extends { tags: string[] }>(metaGraphs: T[], tags: string[]): T {
  const isStringArray = Array.isArray(tags) && tags.every((tag) => typeof tag === 'string');
  checkArgument(isStringArray, 'SavedModel tags', "an array of strings, such as ['serve']", tags);
  const metaGraph = metaGraphs.find((candidate) => haveSameElements(candidate.tags, tags));
  if (metaGraph !== undefined) return metaGraph;
  const tagSets = metaGraphs.map((candidate) => JSON.stringify(candidate.tags));
  throw new Error(`The SavedModel does not have tags: ${tags.join()}. Its tag sets are ${tagSets.join(', ')}.`);
}

/** Throws unless `signature` is one of `signatureNames`. */
export function checkSignatureExists(signatureNames: string[], signature: string): void {
  if (signatureNames.includes(signature)) return;
  const names = JSON.stringify(signatureNames);
  throw new Error(`The SavedModel does not have signature: ${signature}. Its signatures are ${names}.`);
}

/** Returns the inputs and outputs of `signature` in the element of `metaGraphs` whose tag set is `tags`. */
export function getSignatureDefEntryFromMetaGraphInfo(
  metaGraphs: MetaGraph[],
  tags: string[],
  signature: string,
): SignatureDefEntry {
  const { signatureDefs } = findMetaGraph(metaGraphs, tags);
  checkSignatureExists(Object.keys(signatureDefs), signature);
  return signatureDefs[signature];
}
