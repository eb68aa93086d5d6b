import type { ResultValues } from './case';

/** The maximum relative L2 error between results that count as equal. */
export const TOLERANCE = 1e-3;

/** Limits the size of the messages between processes. */
const MAX_SAMPLES = 1 << 17;

/** Returns the length of `values`, followed by evenly spaced elements. A string counts as the sum of its bytes. */
export function sampleValues(values: ResultValues): Float64Array {
  // An odd stride does not alias with an even channel count.
  const stride = Math.ceil(values.length / MAX_SAMPLES) | 1;
  const samples = [values.length];
  for (let i = 0; i < values.length; i += stride) {
    const value = values[i];
    samples.push(typeof value === 'string' ? Buffer.from(value).reduce((sum, byte) => sum + byte, 0) : value);
  }
  return Float64Array.from(samples);
}

function computeRelativeError(actual: Float64Array, expected: Float64Array): number {
  if (actual[0] !== expected[0]) return Infinity;
  let [error, norm] = [0, 0];
  for (let i = 1; i < expected.length; i++) {
    if (!Object.is(actual[i], expected[i])) error += (actual[i] - expected[i]) ** 2;
    if (Number.isFinite(expected[i])) norm += expected[i] ** 2;
  }
  return Number.isNaN(error) ? Infinity : Math.sqrt(error / (norm + 1e-12));
}

/** Returns the maximum relative L2 error over the results of two calls, each from `sampleValues`. */
export function computeMaxRelativeError(actual: Float64Array[], expected: Float64Array[]): number {
  if (actual.length !== expected.length) return Infinity;
  return Math.max(...actual.map((values, i) => computeRelativeError(values, expected[i])));
}
