// The schemas of the native kernels, and the two kernels that need no native call.
import type { NamedAttrMap, TensorInfo } from '@tensorflow/tfjs-core';
import type { NativeSession } from './session';

/** A kernel's parameters, from the Rust registry. */
export interface KernelSchema {
  /** Its index in the registry. */
  index: number;
  name: string;
  inputNames: string[];
  attributeNames: string[];
  /** Whether its inputs are an array or, if it has named inputs, whether the first of them is. */
  isVariadic: boolean;
  returnsList: boolean;
}

export type KernelInputs = Record<string, TensorInfo | TensorInfo[] | undefined> | TensorInfo[];

/** A higher rank is left to the native kernel, which enforces the engine's limit. */
const MAX_VIEW_RANK = 8;

const splitNames = (names: string): string[] => (names === '' ? [] : names.split(' '));

export function listKernelSchemas(session: NativeSession): KernelSchema[] {
  return session.listKernels().map(([name, inputs, attributes, isVariadic, returnsList], index) => ({
    index,
    name,
    inputNames: splitNames(inputs),
    attributeNames: splitNames(attributes),
    isVariadic: isVariadic === 'true',
    returnsList: returnsList === 'true',
  }));
}

/** Returns `inputs` in the order of the native kernel, which takes the array of a variadic kernel last. */
export function listInputs({ inputNames, isVariadic }: KernelSchema, inputs: KernelInputs): (TensorInfo | undefined)[] {
  const inputsByName = inputs as Record<string, TensorInfo | undefined>;
  if (isVariadic && inputNames.length === 0) return Object.values(inputsByName);
  const tensors = inputNames.map((name) => inputsByName[name]);
  return isVariadic ? [...tensors.slice(1), ...Object.values<TensorInfo>((tensors[0] ?? {}) as never)] : tensors;
}

/**
 * Returns `shape` with a dimension of -1 inferred, if it describes `elementCount` elements. Returns null for any other
 * value, for a high rank and for an empty tensor, which the native kernel handles or rejects.
 */
export function resolveShape(shape: unknown, elementCount: number): number[] | null {
  if (!Array.isArray(shape) || shape.length > MAX_VIEW_RANK || elementCount === 0) return null;
  const dims = shape.slice() as number[];
  let [product, inferredAxis] = [1, -1];
  for (let axis = 0; axis < dims.length; axis++) {
    if (dims[axis] === -1 && inferredAxis < 0) inferredAxis = axis;
    else if (Number.isInteger(dims[axis]) && dims[axis] > 0) product *= dims[axis];
    else return null;
  }
  if (inferredAxis < 0) return product === elementCount ? dims : null;
  dims[inferredAxis] = (elementCount / product) | 0;
  return elementCount % product === 0 ? dims : null;
}

/** Returns the requested shape of a kernel whose output is its input `x` with that shape. */
export type GetViewShape = (x: TensorInfo, attrs: NamedAttrMap | undefined) => unknown;

/** The kernels that only share their input's data. Under a gradient tape, TF.js clones every saved tensor. */
export const VIEW_KERNELS = new Map<string, GetViewShape>([
  ['Identity', (x) => x.shape],
  ['Reshape', (_, attrs) => attrs?.shape],
]);
