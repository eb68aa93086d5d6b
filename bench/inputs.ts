import type * as tfjs from '@tensorflow/tfjs';

/** The TF.js API, as loaded with the backend under test. */
export type Tf = typeof tfjs;

/** A deterministic description of a tensor, so that every process generates the same values. */
export interface InputSpec {
  shape: number[];
  dtype: tfjs.DataType;
  /** The value at a flat index, given a uniform random number in [0, 1). */
  value: (index: number, random: number) => number;
  /** Whether the tensor is created once, like a model's weights, instead of on each call. */
  resident?: boolean;
}

export function floatSpec(shape: number[], low = -1, high = 1): InputSpec {
  return { shape, dtype: 'float32', value: (_, random) => low + random * (high - low) };
}

/** Integers from 0 up to but excluding `limit`. */
export function intSpec(shape: number[], limit: number): InputSpec {
  return { shape, dtype: 'int32', value: (_, random) => Math.floor(random * limit) };
}

export function boolSpec(shape: number[]): InputSpec {
  return { ...intSpec(shape, 2), dtype: 'bool' };
}

export function indexedSpec(shape: number[], value: (index: number) => number): InputSpec {
  return { shape, dtype: 'int32', value };
}

export function weightSpec(shape: number[], low = -0.1, high = 0.1): InputSpec {
  return { ...floatSpec(shape, low, high), resident: true };
}

/** Generates the values now, and returns a function that creates a new tensor from them. */
export function createTensorFactory(tf: Tf, spec: InputSpec, seed: number): () => tfjs.Tensor {
  const { shape, dtype } = spec;
  const numbers = new Float64Array(tf.util.sizeFromShape(shape));
  let state = seed + 1;
  for (let i = 0; i < numbers.length; i++) {
    // The Park-Miller generator; its products fit a double exactly.
    state = (state * 48271 + 12345) % 2147483647;
    numbers[i] = spec.value(i, state / 2147483647);
  }
  if (dtype === 'string') {
    const strings = Array.from(numbers, (number) => `item ${number} of a list`);
    return () => tf.tensor(strings, shape);
  }
  const values = new { float32: Float32Array, complex64: Float32Array, int32: Int32Array, bool: Uint8Array }[dtype](
    numbers,
  );
  if (dtype === 'complex64') return () => tf.complex(tf.tensor(values, shape), tf.tensor(values, shape));
  return () => tf.tensor(values, shape, dtype);
}
