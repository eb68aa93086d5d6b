// Creates WebGL2 contexts, and resets the state that an application may have changed.

export const GL = globalThis.WebGL2RenderingContext;

/** The texture units that the shaders use. */
const TEXTURE_UNIT_COUNT = 7;

/**
 * Returns a new context, or null. Some browsers have WebGL2 only on a `<canvas>`. A worker has no `document`, and so
 * only `OffscreenCanvas`.
 */
export function createContext(): WebGL2RenderingContext | null {
  const options = { antialias: false, depth: false, powerPreference: 'high-performance' } as const;
  let gl: WebGL2RenderingContext | null = null;
  if (typeof OffscreenCanvas !== 'undefined') gl = new OffscreenCanvas(1, 1).getContext('webgl2', options);
  if (typeof document !== 'undefined')
    gl ??= document.createElement('canvas').getContext('webgl2', options) as WebGL2RenderingContext | null;
  return gl;
}

/** Returns whether reading a new buffer, which holds zeros, returns other bytes, as a privacy setting may cause. */
export function isReadbackRandomized(gl: WebGL2RenderingContext): boolean {
  const [buffer, bytes] = [gl.createBuffer(), new Uint8Array(64)];
  gl.bindBuffer(GL.COPY_READ_BUFFER, buffer);
  gl.bufferData(GL.COPY_READ_BUFFER, bytes, GL.STREAM_COPY);
  gl.getBufferSubData(GL.COPY_READ_BUFFER, 0, bytes);
  gl.deleteBuffer(buffer);
  return bytes.some((byte) => byte !== 0);
}

/** Restores the defaults of the state that affects a draw to a texture. */
export function resetDrawState(gl: WebGL2RenderingContext, emptyVertexArray: WebGLVertexArrayObject): void {
  for (const capability of [GL.BLEND, GL.CULL_FACE, GL.SCISSOR_TEST, GL.RASTERIZER_DISCARD]) gl.disable(capability);
  gl.colorMask(true, true, true, true);
  gl.bindVertexArray(emptyVertexArray);
  for (let unit = 0; unit < TEXTURE_UNIT_COUNT; unit++) gl.bindSampler(unit, null);
}

/** Restores the defaults of the state that affects uploads and reads of pixels. */
export function resetTransferState(gl: WebGL2RenderingContext): void {
  const parameters = [
    ...[GL.UNPACK_FLIP_Y_WEBGL, GL.UNPACK_PREMULTIPLY_ALPHA_WEBGL, GL.UNPACK_ROW_LENGTH, GL.UNPACK_IMAGE_HEIGHT],
    ...[GL.UNPACK_SKIP_PIXELS, GL.UNPACK_SKIP_ROWS, GL.UNPACK_SKIP_IMAGES],
    ...[GL.PACK_ROW_LENGTH, GL.PACK_SKIP_PIXELS, GL.PACK_SKIP_ROWS],
  ];
  for (const parameter of parameters) gl.pixelStorei(parameter, 0);
  gl.bindBuffer(GL.PIXEL_UNPACK_BUFFER, null);
}
