// Copies elements between JavaScript's arrays and a session's tensors.
import type { backend_util, DataType } from '@tensorflow/tfjs-core';
import type { Handle, NumericArray } from './calls';
import { DTYPES, type NativeSession } from './session';
import type { DataEntry } from './store';

export type Values = backend_util.BackendValues;
type NumericType = Exclude<DataType, 'string'>;

/**
 * Arrays of at most this length pass through the argument buffer. V8 stores typed arrays of up to 64 bytes on its
 * heap, and passing one to native code would move it.
 */
const MAX_INLINE_LENGTH = 16;

const ARRAY_TYPES: Record<NumericType, ArrayType> = {
  float32: Float32Array,
  int32: Int32Array,
  bool: Uint8Array,
  complex64: Float32Array,
};

interface ArrayType {
  new (source: number | ArrayBufferLike | ArrayLike<number>): NumericArray;
  readonly BYTES_PER_ELEMENT: number;
}

/** Returns the handle of a new flat tensor with a copy of `values`. */
export function writeValues(session: NativeSession, values: Values, dtype: DataType): Handle {
  if (dtype === 'string') return writeStrings(session, values as Uint8Array[]);
  const [numbers, dtypeIndex] = [values as NumericArray, DTYPES.indexOf(dtype)];
  const { length } = numbers;
  if (dtypeIndex < 0) throw new Error(`Unknown dtype ${dtype}`);
  if (length <= MAX_INLINE_LENGTH) {
    for (let index = 0; index < length; index++) session.payload[index] = numbers[index];
    return session.writeNumbers(dtypeIndex, length);
  }
  const source = isNativeLayout(numbers, dtype) ? numbers : new ARRAY_TYPES[dtype](numbers);
  return session.writeArray(dtypeIndex, length, source);
}

/** Returns whether `writeArray` accepts `numbers` for `dtype` without a conversion. */
function isNativeLayout(numbers: ArrayLike<number>, dtype: NumericType): boolean {
  if (numbers instanceof ARRAY_TYPES[dtype]) return true;
  // Unlike `instanceof`, the tag also identifies the arrays of other realms.
  const tag: string = (numbers as NumericArray)[Symbol.toStringTag];
  return tag === ARRAY_TYPES[dtype].name || (dtype === 'int32' && /^Uint8(Clamped)?Array$/.test(tag));
}

/** Returns the handle of a new flat tensor with a copy of `sparseStrings`. */
export function writeStrings(session: NativeSession, sparseStrings: Uint8Array[]): Handle {
  // TF.js passes holes for the elements of a TensorBuffer that were never set.
  const strings = Array.from(sparseStrings, (string) => string ?? []);
  const lengths = strings.map(({ length }) => length);
  const bytes = new Uint8Array(lengths.reduce((sum, length) => sum + length, 0));
  let offset = 0;
  for (const string of strings) {
    bytes.set(string, offset);
    offset += string.length;
  }
  session.request.writeList(lengths);
  return session.writeStrings(bytes);
}

/**
 * Returns a copy of the elements of `entry`. If computing them would block the thread for more than an estimated
 * `maxMs` milliseconds, it returns a promise instead. A finite `maxMs` requires a binding with `readAsync`.
 */
export function readValues(session: NativeSession, entry: DataEntry, maxMs: number): Values | Promise<Values> {
  const { handle, dtype, elementCount } = entry;
  if (dtype === 'string') return readStrings(session, handle, elementCount);
  const [ArrayType, length] = [ARRAY_TYPES[dtype], dtype === 'complex64' ? 2 * elementCount : elementCount];
  const isInline = length <= MAX_INLINE_LENGTH;
  if (isInline && session.readNumbers(handle, maxMs)) {
    const values = new ArrayType(length);
    for (let index = 0; index < length; index++) values[index] = session.payload[index];
    return values;
  }
  const values = new ArrayType(session.binding.allocate(length * ArrayType.BYTES_PER_ELEMENT));
  if (!isInline && session.readArray(handle, maxMs, values)) return values;
  return session.binding.readAsync!(handle, values).then(() => values);
}

/** Returns copies of the `count` elements of the string tensor `handle`. */
export function readStrings(session: NativeSession, handle: Handle, count: number): Uint8Array[] {
  const lengths = session.getStringLengths(handle).slice(0, count);
  const bytes = new Uint8Array(lengths.reduce((sum, length) => sum + length, 0));
  session.readStrings(handle, bytes);
  let offset = 0;
  return Array.from(lengths, (length) => bytes.slice(offset, (offset += length)));
}
