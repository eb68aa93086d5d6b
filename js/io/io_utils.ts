// The module `dist/io/io_utils` of tfjs-node, which programs import by path.

/** Returns a copy of `data` as a Buffer. */
export function toBuffer(data: ArrayBuffer): Buffer {
  return Buffer.from(new Uint8Array(data));
}

/** Returns a copy of `buffers`, concatenated, as an ArrayBuffer. */
export function toArrayBuffer(buffers: Buffer | Buffer[]): ArrayBuffer {
  return new Uint8Array(Buffer.concat([buffers].flat())).buffer;
}
