// Copies the data of ONNX Runtime's tensors to and from a session.
import type { Tensor } from 'onnxruntime-common';
import type { TensorHandle } from '../engine/binding';
import type { Handle } from '../engine/calls';
import type { NativeSession } from '../engine/session';
import { readStrings, writeStrings } from '../engine/transfer';
import { ENGINE_DTYPES } from '../models/calls';
import type { EngineDType } from '../models/session';

/** The properties of a `Tensor` in host memory, as plain data that can be posted to a worker. */
export type HostTensor = Pick<Tensor, 'type' | 'data' | 'dims'>;

interface ArrayType {
  new (buffer: ArrayBuffer): Exclude<Tensor.DataType, string[]>;
  readonly BYTES_PER_ELEMENT: number;
}

/** The numeric types that ONNX Runtime and the engine share. `Tensor` converts float16 to a `Float16Array`. */
const ARRAY_TYPES: Partial<Record<string, ArrayType>> = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** Any finite limit makes `readArray` decline to wait for a GPU. The outputs that it copies are already computed. */
const MAX_BLOCKING_READ_MS = 1;

function getArrayType(type: string): ArrayType {
  const ArrayType = ARRAY_TYPES[type];
  if (ArrayType !== undefined) return ArrayType;
  throw new TypeError(`expected a tensor type among ${Object.keys(ARRAY_TYPES).join(', ')} and string, got ${type}`);
}

export const viewBytes = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

/** Validates `tensor`, which may belong to another copy of onnxruntime-common. The result shares its data. */
export function toHostTensor(tensor: Tensor): HostTensor {
  const { type, data, dims } = tensor;
  if (!Array.isArray(dims)) throw new TypeError(`expected a Tensor, got type ${typeof tensor} without dims`);
  if (type !== 'string') {
    getArrayType(type);
    if (!ArrayBuffer.isView(data)) throw new TypeError(`expected a typed array as the data of a ${type} tensor`);
  }
  return { type, data, dims };
}

/** Returns the buffers of the numeric `tensors`, for the transfer list of `postMessage`. */
export function listBuffers(tensors: HostTensor[]): ArrayBuffer[] {
  return tensors.flatMap(({ data }) => (Array.isArray(data) ? [] : [data.buffer as ArrayBuffer]));
}

/** Returns a tensor of `session` with a copy of `tensor`. */
export function writeTensor(session: NativeSession, tensor: HostTensor): TensorHandle<EngineDType> {
  return { handle: writeElements(session, tensor), shape: tensor.dims as number[], dtype: tensor.type as EngineDType };
}

function writeElements(session: NativeSession, { type, data }: HostTensor): Handle {
  if (type !== 'string') {
    const dtypeIndex = ENGINE_DTYPES.indexOf(type as EngineDType);
    return session.writeArray(dtypeIndex, data.length, viewBytes(data as ArrayBufferView));
  }
  const encoder = new TextEncoder();
  const strings = (data as string[]).map((string) => encoder.encode(string));
  return writeStrings(session, strings);
}

/** Resolves to a copy of the tensor `output` of `session`. The caller may free `output` at once. */
export async function readTensor(session: NativeSession, output: TensorHandle<EngineDType>): Promise<HostTensor> {
  const { handle, shape: dims, dtype } = output;
  const elementCount = dims.reduce((product, dim) => product * dim, 1);
  if (dtype === 'string') {
    const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
    return {
      type: dtype,
      data: readStrings(session, handle, elementCount).map((bytes) => decoder.decode(bytes)),
      dims,
    };
  }
  const [ArrayType, { binding }] = [getArrayType(dtype), session];
  const data = new ArrayType(binding.allocate(elementCount * ArrayType.BYTES_PER_ELEMENT) as ArrayBuffer);
  const [bytes, maxMs] = [viewBytes(data), binding.readAsync === undefined ? Infinity : MAX_BLOCKING_READ_MS];
  if (!session.readArray(handle, maxMs, bytes)) await binding.readAsync!(handle, bytes);
  return { type: dtype as Tensor.Type, data, dims };
}
