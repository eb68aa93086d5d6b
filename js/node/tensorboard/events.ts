// TensorBoard's file format: `tensorflow.Event` protocol buffers in TFRecord frames.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { buf as crc32c } from 'crc-32/crc32c';

/** The field numbers of TensorFlow's messages. */
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2, tensor: 8, metadata: 9 };
const METADATA = { pluginData: 1, description: 3 };
const PLUGIN_DATA = { name: 1 };
const TENSOR = { dtype: 1, shape: 2, content: 4 };
const SHAPE = { dim: 2 };
const DIM = { size: 1 };
const DT_FLOAT = 1;

/** The default string encoder of `BinaryWriter` needs a global `TextEncoder`, which Jest's jsdom environment lacks. */
function createWriter(): BinaryWriter {
  return new BinaryWriter((text) => Buffer.from(text));
}

/** Encodes the first record of an event file. */
export function encodeVersionRecord(): Uint8Array {
  return encodeRecord([encodeBytesField(EVENT.fileVersion, 'brain.Event:2')]);
}

export function encodeScalarRecord(name: string, step: number, value: number, description?: string): Uint8Array {
  const field = createWriter().tag(VALUE.simpleValue, WireType.Bit32).float(Math.fround(value)).finish();
  return encodeSummaryRecord(name, step, 'scalars', field, description);
}

/** `buckets` holds the left edge, right edge and count of each bucket. */
export function encodeHistogramRecord(
  name: string,
  step: number,
  buckets: number[][],
  description?: string,
): Uint8Array {
  const dims = [buckets.length, 3].map((size) => encodeMessageField(SHAPE.dim, [encodeIntegerField(DIM.size, size)]));
  const tensor = encodeMessageField(VALUE.tensor, [
    encodeIntegerField(TENSOR.dtype, DT_FLOAT),
    encodeMessageField(TENSOR.shape, dims),
    encodeBytesField(TENSOR.content, new Uint8Array(Float32Array.from(buckets.flat()).buffer)),
  ]);
  return encodeSummaryRecord(name, step, 'histograms', tensor, description);
}

function encodeSummaryRecord(
  name: string,
  step: number,
  plugin: string,
  data: Uint8Array,
  description?: string,
): Uint8Array {
  const metadata = encodeMessageField(VALUE.metadata, [
    encodeMessageField(METADATA.pluginData, [encodeBytesField(PLUGIN_DATA.name, plugin)]),
    encodeBytesField(METADATA.description, description ?? ''),
  ]);
  const value = encodeMessageField(SUMMARY.value, [encodeBytesField(VALUE.tag, name), data, metadata]);
  return encodeRecord([encodeIntegerField(EVENT.step, step), encodeMessageField(EVENT.summary, [value])]);
}

/** Encodes an event with `fields` and the current time as a TFRecord: its length, then its bytes, each with a CRC. */
function encodeRecord(fields: Uint8Array[]): Uint8Array {
  const wallTime = createWriter()
    .tag(EVENT.wallTime, WireType.Bit64)
    .double(Date.now() / 1000)
    .finish();
  const event = Buffer.concat([wallTime, ...fields]);
  const length = createWriter().fixed64(event.length).finish();
  return createWriter()
    .raw(length)
    .fixed32(computeMaskedCrc(length))
    .raw(event)
    .fixed32(computeMaskedCrc(event))
    .finish();
}

function computeMaskedCrc(bytes: Uint8Array): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

function encodeIntegerField(field: number, value: number): Uint8Array {
  return createWriter().tag(field, WireType.Varint).int64(value).finish();
}

function encodeBytesField(field: number, value: string | Uint8Array): Uint8Array {
  return createWriter().tag(field, WireType.LengthDelimited).bytes(Buffer.from(value)).finish();
}

function encodeMessageField(field: number, fields: Uint8Array[]): Uint8Array {
  return encodeBytesField(field, Buffer.concat(fields));
}
