// Nested arguments and results: their cache keys, and copies of them around other tensors.
import type { Tensor, Variable } from '@tensorflow/tfjs-core';

/** The maximum nesting depth of a recorded value. The limit also ends the traversal of a cycle. */
const MAX_DEPTH = 16;

/** Unlike `instanceof`, also recognizes the tensors of another copy of tfjs-core. */
export function isTensor(value: unknown): value is Tensor {
  return typeof value === 'object' && value !== null && 'dataId' in value && 'shape' in value && 'dataSync' in value;
}

export function isVariable(value: unknown): value is Variable {
  return isTensor(value) && 'assign' in value;
}

/** Returns true for an object literal of any realm. */
export function isPlainObject(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/**
 * Returns a key that is equal for values that differ only in the data of their tensors, and appends those tensors to
 * `tensors`. A variable is part of the key instead, because a recording reads and assigns the variable itself.
 * Returns null if `value` holds anything but live tensors, arrays, plain objects and primitives.
 */
export function computeStructureKey(value: unknown, tensors: Tensor[], depth = 0): string | null {
  if (typeof value === 'function' || typeof value === 'symbol' || depth > MAX_DEPTH) return null;
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : typeof value + String(value);
  if (isVariable(value)) return `variable(${value.id})`;
  if (isTensor(value)) {
    tensors.push(value);
    return value.isDisposed ? null : `${value.dtype}(${value.shape.join()})`;
  }
  const isArray = Array.isArray(value);
  if (!isArray && !isPlainObject(value)) return null;
  let key = '';
  for (const name of isArray ? value.keys() : Object.keys(value)) {
    const itemKey = computeStructureKey((value as Record<string, unknown>)[name], tensors, depth + 1);
    if (itemKey === null) return null;
    key += isArray ? `${itemKey},` : `${JSON.stringify(name)}:${itemKey},`;
  }
  return isArray ? `[${key}]` : `{${key}}`;
}

/** Returns the tensors of `value`, without its variables. `value` must have a structure key. */
export function collectTensors(value: unknown): Tensor[] {
  const tensors: Tensor[] = [];
  computeStructureKey(value, tensors);
  return tensors;
}

/** Builds a copy of a value, and calls `nextTensor` for each of its tensors in the order of `collectTensors`. */
export type StructureBuilder<T> = (nextTensor: () => Tensor) => T;

/** Returns the builder of copies of `value`, which must have a structure key. */
export function createStructureBuilder<T>(value: T): StructureBuilder<T> {
  if (typeof value !== 'object' || value === null || isVariable(value)) return () => value;
  if (isTensor(value)) return (nextTensor) => nextTensor() as T;
  if (Array.isArray(value)) {
    const builders = Array.from(value, createStructureBuilder);
    return (nextTensor) => builders.map((build) => build(nextTensor) as unknown) as T;
  }
  const builders = Object.entries(value).map(([key, item]) => [key, createStructureBuilder<unknown>(item)] as const);
  return (nextTensor) => Object.fromEntries(builders.map(([key, build]) => [key, build(nextTensor)])) as T;
}

type Container = Record<string, unknown>;

/**
 * Starts to track `copy`, which a `StructureBuilder` built from `original`. The returned function applies to `original`
 * each mutation and disposal that `copy` has had since, and returns true if there was any.
 */
export function trackMutations(copy: object, original: object): () => boolean {
  const originals = new Map([[copy, original]]);
  const initialEntries = new Map<object, unknown[]>();
  for (const [part, originalPart] of originals) {
    if (isTensor(part)) continue;
    initialEntries.set(part, Object.entries(part).flat());
    for (const [key, item] of Object.entries(part as Container)) {
      const originalItem = (originalPart as Container)[key];
      if (typeof item === 'object' && item !== originalItem) originals.set(item!, originalItem as object);
    }
  }
  const propagateMutation = ([part, originalPart]: [object, object]): boolean => {
    if (isTensor(part)) {
      if (part.isDisposed) (originalPart as Tensor).dispose();
      return part.isDisposed;
    }
    const [before, after] = [initialEntries.get(part)!, Object.entries(part).flat()];
    if (before.length === after.length && before.every((item, index) => Object.is(item, after[index]))) return false;
    // `Reflect` leaves a frozen original unchanged, as a direct mutation of it would.
    for (const key of Object.keys(originalPart)) Reflect.deleteProperty(originalPart, key);
    for (const [key, item] of Object.entries(part as Container)) {
      Reflect.set(originalPart, key, originals.get(item as object) ?? item);
    }
    if (Array.isArray(part)) Reflect.set(originalPart, 'length', part.length);
    return true;
  };
  return () => [...originals].map(propagateMutation).includes(true);
}
