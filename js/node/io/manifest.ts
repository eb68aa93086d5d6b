import { inspect } from 'node:util';
import type { io } from '@tensorflow/tfjs';
import { checkArgument, checkOneOf } from '../arguments';

const ELEMENT_BYTES: Record<string, number> = {
  float32: 4,
  int32: 4,
  bool: 1,
  complex64: 8,
  float16: 2,
  uint16: 2,
  uint8: 1,
};
/** The size of the little-endian length that precedes each string. */
const STRING_PREFIX_BYTES = 4;

/** Throws unless a parsed `weightsManifest` has the fields that loading reads. */
export function checkManifest(manifest: unknown): asserts manifest is io.WeightsManifestConfig {
  checkArgument(Array.isArray(manifest), 'weightsManifest', 'an array of groups', manifest);
  for (const group of manifest as io.WeightsManifestConfig) {
    checkArgument(
      isArrayOf(group?.paths, (path) => typeof path === 'string'),
      "a group's paths",
      'an array of file names',
      group?.paths,
    );
    checkWeightSpecs(group.weights);
  }
}

/** Throws unless each element of `weights` has a valid shape and a supported dtype. */
export function checkWeightSpecs(weights: io.WeightsManifestEntry[]): void {
  checkArgument(Array.isArray(weights), 'weight specs', 'an array', weights);
  const isDim = (dim: number) => Number.isInteger(dim) && dim >= 0;
  for (const weight of weights) {
    const name = `weight ${inspect(weight?.name)}`;
    checkArgument(
      isArrayOf(weight?.shape, isDim),
      `the shape of ${name}`,
      'an array of non-negative integers',
      weight?.shape,
    );
    checkOneOf(`the dtype of ${name}`, getStoredDtype(weight), [...Object.keys(ELEMENT_BYTES), 'string']);
  }
}

function isArrayOf<T>(list: T[] | undefined, isValid: (item: T) => boolean): boolean {
  return Array.isArray(list) && list.every(isValid);
}

function getStoredDtype(weight: io.WeightsManifestEntry): string {
  return weight.quantization?.dtype ?? weight.dtype;
}

/**
 * Returns the byte length that `weights` specify. The lengths of strings are read from `shards`, so the result is a
 * lower bound if `shards` end before a length prefix.
 */
export function computeByteLength(weights: io.WeightsManifestEntry[], shards: Buffer[]): number {
  let concatenated: Buffer | undefined;
  let length = 0;
  for (const weight of weights) {
    const elementCount = weight.shape.reduce((product, dim) => product * dim, 1);
    if (getStoredDtype(weight) !== 'string') {
      length += elementCount * ELEMENT_BYTES[getStoredDtype(weight)];
      continue;
    }
    concatenated ??= Buffer.concat(shards);
    for (let i = 0; i < elementCount; i++) {
      if (length + STRING_PREFIX_BYTES > concatenated.length) return length + STRING_PREFIX_BYTES;
      length += STRING_PREFIX_BYTES + concatenated.readUInt32LE(length);
    }
  }
  return length;
}

export function sumByteLengths(shards: Buffer[]): number {
  return shards.reduce((sum, shard) => sum + shard.length, 0);
}
