// Python's basic indexing, as in `x[:, None, ::-1, 0]`.
import { reshape, reverse, slice, stridedSlice, type Tensor } from '@tensorflow/tfjs-core';
import type { Dim, Shape } from './shapes';

type SliceRange = [start: number | null, stop: number | null, step: number];

/** A new axis, an index, a range, or all axes that the other entries do not select. */
export type IndexEntry = null | number | SliceRange | 'ellipsis';

const FULL_RANGE: SliceRange = [null, null, 1];

/** Returns `entries` with a full range for each axis of a tensor of `rank` that they do not select explicitly. */
function expandEntries(entries: IndexEntry[], rank: number): Exclude<IndexEntry, 'ellipsis'>[] {
  const selectedCount = entries.filter((entry) => entry !== null && entry !== 'ellipsis').length;
  if (selectedCount > rank) throw new RangeError(`expected at most ${rank} indices, got ${selectedCount}`);
  const remainder = Array<SliceRange>(rank - selectedCount).fill(FULL_RANGE);
  const withEllipsis = entries.includes('ellipsis') ? entries : [...entries, 'ellipsis' as const];
  return withEllipsis.flatMap((entry) => (entry === 'ellipsis' ? remainder : [entry]));
}

/** Returns the first index and the number of indices that `entry` selects along an axis of `size`. */
function resolveEntry(entry: number | SliceRange, size: number): { first: number; count: number; step: number } {
  if (typeof entry === 'number') {
    if (entry < -size || entry >= size)
      throw new RangeError(`index ${entry} is out of range for an axis of size ${size}`);
    return { first: entry < 0 ? entry + size : entry, count: 1, step: 1 };
  }
  const [start, stop, step] = entry;
  const [min, max] = step > 0 ? [0, size] : [-1, size - 1];
  const resolveBound = (bound: number | null, fallback: number): number =>
    bound === null ? fallback : Math.max(min, Math.min(bound < 0 ? bound + size : bound, max));
  const [first, end] = [resolveBound(start, step > 0 ? min : max), resolveBound(stop, step > 0 ? max : min)];
  return { first, count: Math.max(0, Math.ceil((end - first) / step)), step };
}

export function inferIndexedShape(shape: Shape, entries: IndexEntry[]): Shape {
  const remainingDims = [...shape];
  return expandEntries(entries, shape.length).flatMap((entry): Dim[] => {
    if (entry === null) return [1];
    const dim = remainingDims.shift() as Dim;
    const count = dim === null ? null : resolveEntry(entry, dim).count;
    return typeof entry === 'number' ? [] : [count];
  });
}

export function applyIndex(x: Tensor, entries: IndexEntry[]): Tensor {
  const selections = expandEntries(entries, x.rank)
    .filter((entry) => entry !== null)
    .map((entry, axis) => resolveEntry(entry, x.shape[axis]));
  const reversedAxes = [...selections.keys()].filter((axis) => selections[axis].step < 0);
  const begin = selections.map(({ first, step }, axis) => (step < 0 ? x.shape[axis] - 1 - first : first));
  const [counts, strides] = [selections.map(({ count }) => count), selections.map(({ step }) => Math.abs(step))];
  let selected = reversedAxes.length > 0 ? reverse(x, reversedAxes) : x;
  if (strides.some((stride) => stride > 1)) {
    const end = begin.map((first, axis) => first + counts[axis] * strides[axis]);
    selected = stridedSlice(selected, begin, end, strides);
  } else if (counts.some((count, axis) => count < x.shape[axis])) selected = slice(selected, begin, counts);
  return reshape(selected, inferIndexedShape(x.shape, entries) as number[]);
}
