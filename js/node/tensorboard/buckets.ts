import type { TypedArray } from '@tensorflow/tfjs';

/**
 * Returns `[leftEdge, rightEdge, count]` for each of `bucketCount` equal intervals over the finite elements of
 * `values`. There is no bucket if no element is finite, and one if all finite elements are equal.
 */
export function computeHistogram(values: TypedArray, bucketCount: number): number[][] {
  // Weights have millions of values, for which array methods are several times slower.
  let [min, max, finiteCount] = [Infinity, -Infinity, 0];
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (!Number.isFinite(value)) continue;
    if (value < min) min = value;
    if (value > max) max = value;
    finiteCount++;
  }
  if (finiteCount === 0) return [];
  if (min === max) return [[min - 0.5, max + 0.5, finiteCount]];
  const [width, counts] = [(max - min) / bucketCount, new Uint32Array(bucketCount)];
  for (let index = 0; index < values.length; index++) {
    if (Number.isFinite(values[index])) counts[Math.min(Math.floor((values[index] - min) / width), bucketCount - 1)]++;
  }
  return Array.from(counts, (count, i) => [min + i * width, min + (i + 1) * width, count]);
}
