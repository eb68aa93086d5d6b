// The driver for WebGL2. A buffer is an `RGBA32UI` array texture, which preserves every bit pattern.
import { DeviceStatus } from './device-status';
import type { Bindings, DeviceLimits, Dispatch, Driver, ReadRegion, TextureSize } from './driver';
import { getStagingSize, ResourcePool } from './resource-pool';
import { createContext, GL, isReadbackRandomized, resetDrawState, resetTransferState } from './webgl-context';

export interface ArrayTexture extends TextureSize {
  texture: WebGLTexture;
  /** Created when the texture is first rendered to or read. */
  framebuffer?: WebGLFramebuffer;
}

export interface Pipeline {
  program: WebGLProgram;
  fragmentShader: WebGLShader;
  /** Looking up a sampler blocks on the compiler, so that waits until every shader of a plan has started compiling. */
  areSamplersBound: boolean;
}

interface WebGlResources {
  buffer: ArrayTexture;
  uniformBuffer: WebGLBuffer;
  /** WebGL2 has no bind groups, so each draw binds these again. */
  bindGroup: Bindings<WebGlResources>;
  pipeline: Pipeline;
}

/** Draws one triangle that covers the viewport. */
const VERTEX_SHADER_SOURCE = `#version 300 es
void main() { gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0, 0.0, 1.0); }`;

/** The last element of each read. After the GPU process crashes, reads return zeros until the context loss is reported. */
const READ_SENTINEL = Uint32Array.of(1);
/** Browsers limit the bytes of a texture as well as its dimensions. This width and height give 256 MB, which is safe. */
const MAX_TEXTURE_DIMENSION = 4096;
const CONTEXT_LOST_CAUSE = 'its context was lost';
const READBACK_BLOCKED_CAUSE = 'a privacy setting of the browser randomizes reads from WebGL2';

/** Resolves after about a millisecond. Nested timers wait for at least 4, so a message starts each one. */
function waitForPollInterval(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      setTimeout(resolve, 1);
    };
  });
}

export class WebGlDriver implements Driver<WebGlResources> {
  readonly name: string;
  readonly limits: DeviceLimits;
  readonly status = new DeviceStatus();
  readonly canReadSync: boolean;
  readonly canReadAsync: boolean;
  readonly gl: WebGL2RenderingContext;
  readonly maxTextureSize: number;
  /** The idle float textures of `dataToGPU()`. */
  readonly exportPool = new ResourcePool<WebGLTexture>((texture) => this.gl.deleteTexture(texture));
  private readonly pixelBufferPool = new ResourcePool<WebGLBuffer>((buffer) => this.gl.deleteBuffer(buffer));
  private readonly vertexShader: WebGLShader;
  private readonly emptyVertexArray: WebGLVertexArrayObject;
  /** One texel, which `finish` reads to block on the GPU. */
  private readonly syncTexture: ArrayTexture;
  /** Whether the application has the context, and so may change its state and cause errors. */
  private isShared: boolean;

  /** Opens a driver on the application's `context`, or else on a new one. */
  constructor(context?: WebGL2RenderingContext) {
    const gl = context ?? createContext();
    if (gl === null) throw new Error('there is no WebGL2 here');
    [this.gl, this.isShared] = [gl, context !== undefined];
    const renderer = gl.getExtension('WEBGL_debug_renderer_info')?.UNMASKED_RENDERER_WEBGL ?? GL.RENDERER;
    this.name = `${gl.getParameter(renderer) as string} (WebGL2)`;
    this.maxTextureSize = gl.getParameter(GL.MAX_TEXTURE_SIZE) as number;
    this.limits = {
      maxVec4Count: Math.min(this.maxTextureSize, MAX_TEXTURE_DIMENSION) ** 2,
      isSoftware: /SwiftShader|llvmpipe|Basic Render/.test(this.name),
      hasSubgroups: false,
      workgroupMemoryBytes: 0,
      maxWorkgroupInvocations: 0,
      maxDrawBuffers: this.canDrawLayers(8) ? 8 : 4,
    };
    gl.getExtension('KHR_parallel_shader_compile');
    gl.canvas.addEventListener('webglcontextlost', () => this.status.recordFailure(CONTEXT_LOST_CAUSE));
    this.vertexShader = this.compileShader(GL.VERTEX_SHADER, VERTEX_SHADER_SOURCE);
    this.emptyVertexArray = gl.createVertexArray();
    this.syncTexture = this.createBuffer({ width: 1, height: 1, layers: 1 });
    this.canReadSync = this.canReadAsync = !isReadbackRandomized(gl);
    if (!this.canReadSync) console.warn(`Tenrec computes on the CPU: ${READBACK_BLOCKED_CAUSE}.`);
  }

  /** Returns the context, for the application to use. */
  shareContext(): WebGL2RenderingContext {
    if (!this.isShared) this.checkErrors();
    this.isShared = true;
    return this.gl;
  }

  /**
   * Throws if a call has failed, since WebGL skips that call and no later result can be trusted. On a shared context
   * an invalid call may be the application's, so this clears it and returns its code.
   */
  checkErrors(isContextLost = this.gl.isContextLost()): number {
    const { gl, status } = this;
    const codes: number[] = [];
    for (let code = gl.getError(); code !== GL.NO_ERROR && !codes.includes(code); code = gl.getError())
      codes.push(code);
    if (codes.includes(GL.OUT_OF_MEMORY)) status.recordFailure('it is out of memory');
    if (isContextLost) status.recordFailure(CONTEXT_LOST_CAUSE);
    if (codes.length > 0 && !this.isShared) status.recordFailure(`WebGL error 0x${codes[0].toString(16)}`);
    status.throwIfFailed();
    return codes[0] ?? GL.NO_ERROR;
  }

  /** Prepares the context for an upload or a read of pixels. */
  beginTransfer(): void {
    this.status.throwIfFailed();
    if (this.isShared) resetTransferState(this.gl);
  }

  beginDraws(): void {
    this.status.throwIfFailed();
    if (this.isShared) resetDrawState(this.gl, this.emptyVertexArray);
  }

  /** Unbinds the driver's objects, so that the application's next calls do not modify them. */
  endDraws(): void {
    this.gl.bindFramebuffer(GL.FRAMEBUFFER, null);
    this.gl.bindVertexArray(null);
    this.gl.flush();
  }

  getStagingBytes(): number {
    return this.exportPool.sizeBytes + this.pixelBufferPool.sizeBytes;
  }

  createBuffer(size: TextureSize): ArrayTexture {
    const { gl } = this;
    const texture = gl.createTexture();
    gl.bindTexture(GL.TEXTURE_2D_ARRAY, texture);
    gl.texStorage3D(GL.TEXTURE_2D_ARRAY, 1, GL.RGBA32UI, size.width, size.height, size.layers);
    for (const filter of [GL.TEXTURE_MIN_FILTER, GL.TEXTURE_MAG_FILTER])
      gl.texParameteri(GL.TEXTURE_2D_ARRAY, filter, GL.NEAREST);
    return { ...size, texture };
  }

  destroyBuffer({ texture, framebuffer }: ArrayTexture): void {
    this.gl.deleteFramebuffer(framebuffer ?? null);
    this.gl.deleteTexture(texture);
  }

  writeBuffer({ texture, width }: ArrayTexture, elements: Uint32Array): void {
    const { gl } = this;
    const writeRows = (y: number, height: number, source: Uint32Array) =>
      gl.texSubImage3D(GL.TEXTURE_2D_ARRAY, 0, 0, y, 0, width, height, 1, GL.RGBA_INTEGER, GL.UNSIGNED_INT, source);
    const rowLength = 4 * width;
    const fullRowCount = Math.floor(elements.length / rowLength);
    this.beginTransfer();
    gl.bindTexture(GL.TEXTURE_2D_ARRAY, texture);
    if (fullRowCount > 0) writeRows(0, fullRowCount, elements);
    if (elements.length === rowLength * fullRowCount) return;
    const paddedRow = new Uint32Array(rowLength);
    paddedRow.set(elements.subarray(rowLength * fullRowCount));
    writeRows(fullRowCount, 1, paddedRow);
  }

  /** Whether a draw can write that many `layers`. A tile-based GPU also limits the total bytes of a pixel. */
  private canDrawLayers(layers: number): boolean {
    if ((this.gl.getParameter(GL.MAX_DRAW_BUFFERS) as number) < layers) return false;
    const buffer = this.createBuffer({ width: 1, height: 1, layers });
    this.bindFramebuffer(buffer);
    const status = this.gl.checkFramebufferStatus(GL.FRAMEBUFFER);
    this.destroyBuffer(buffer);
    return status === GL.FRAMEBUFFER_COMPLETE;
  }

  /** Binds a framebuffer that has each layer of `buffer` as a color attachment. */
  bindFramebuffer(buffer: ArrayTexture): void {
    const { gl } = this;
    if (buffer.framebuffer !== undefined) return gl.bindFramebuffer(GL.FRAMEBUFFER, buffer.framebuffer);
    gl.bindFramebuffer(GL.FRAMEBUFFER, (buffer.framebuffer = gl.createFramebuffer()));
    const attachments = Array.from({ length: buffer.layers }, (_, layer) => GL.COLOR_ATTACHMENT0 + layer);
    for (const [layer, attachment] of attachments.entries())
      gl.framebufferTextureLayer(GL.FRAMEBUFFER, attachment, buffer.texture, 0, layer);
    gl.drawBuffers(attachments);
  }

  /** Binds and returns an idle or a new pixel buffer of `sizeBytes`. */
  private bindPixelBuffer(sizeBytes: number): WebGLBuffer {
    const { gl } = this;
    const idleBuffer = this.pixelBufferPool.takeResource(String(sizeBytes));
    const buffer = idleBuffer ?? gl.createBuffer();
    gl.bindBuffer(GL.PIXEL_PACK_BUFFER, buffer);
    if (idleBuffer === undefined) gl.bufferData(GL.PIXEL_PACK_BUFFER, sizeBytes, GL.STREAM_COPY);
    return buffer;
  }

  /** Starts copying a region to a pixel buffer, and returns a function that blocks until it has the elements. */
  private startRead({ buffer, length, vec4sPerLayer }: ReadRegion<ArrayTexture>): () => Uint32Array {
    const { gl } = this;
    if (!this.canReadSync) throw new Error(`cannot read a result from the GPU: ${READBACK_BLOCKED_CAUSE}`);
    this.beginTransfer();
    const rowCount = Math.ceil(vec4sPerLayer / buffer.width);
    const elements = new Uint32Array(4 * (vec4sPerLayer * buffer.layers + buffer.width) + READ_SENTINEL.length);
    const stagingBytes = getStagingSize(elements.byteLength);
    const pixelBuffer = this.bindPixelBuffer(stagingBytes);
    gl.bufferSubData(GL.PIXEL_PACK_BUFFER, elements.byteLength - READ_SENTINEL.byteLength, READ_SENTINEL);
    this.bindFramebuffer(buffer);
    // Each layer overwrites the unused end of the previous layer's last row.
    for (let layer = 0; layer < buffer.layers; layer++) {
      gl.readBuffer(GL.COLOR_ATTACHMENT0 + layer);
      gl.readPixels(0, 0, buffer.width, rowCount, GL.RGBA_INTEGER, GL.UNSIGNED_INT, 16 * layer * vec4sPerLayer);
    }
    gl.bindBuffer(GL.PIXEL_PACK_BUFFER, null);
    gl.bindFramebuffer(GL.FRAMEBUFFER, null);
    return () => {
      gl.bindBuffer(GL.PIXEL_PACK_BUFFER, pixelBuffer);
      gl.getBufferSubData(GL.PIXEL_PACK_BUFFER, 0, elements);
      gl.bindBuffer(GL.PIXEL_PACK_BUFFER, null);
      this.pixelBufferPool.releaseResource(String(stagingBytes), pixelBuffer, stagingBytes);
      this.checkErrors(elements[elements.length - 1] !== READ_SENTINEL[0]);
      return elements.subarray(0, length);
    };
  }

  readBufferSync(region: ReadRegion<ArrayTexture>): Uint32Array {
    return this.startRead(region)();
  }

  async readBuffer(region: ReadRegion<ArrayTexture>): Promise<Uint32Array> {
    const { gl } = this;
    const finishRead = this.startRead(region);
    const fence = gl.fenceSync(GL.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    while (fence !== null && gl.clientWaitSync(fence, 0, 0) === GL.TIMEOUT_EXPIRED) await waitForPollInterval();
    gl.deleteSync(fence);
    return finishRead();
  }

  createUniformBuffer(sizeBytes: number): WebGLBuffer {
    const { gl } = this;
    const buffer = gl.createBuffer();
    gl.bindBuffer(GL.UNIFORM_BUFFER, buffer);
    gl.bufferData(GL.UNIFORM_BUFFER, sizeBytes, GL.DYNAMIC_DRAW);
    return buffer;
  }

  destroyUniformBuffer(buffer: WebGLBuffer): void {
    this.gl.deleteBuffer(buffer);
  }

  writeUniforms(buffer: WebGLBuffer, offsetBytes: number, uniforms: Uint32Array): void {
    this.gl.bindBuffer(GL.UNIFORM_BUFFER, buffer);
    this.gl.bufferSubData(GL.UNIFORM_BUFFER, offsetBytes, uniforms);
  }

  createBindGroup(bindings: Bindings<WebGlResources>): Bindings<WebGlResources> {
    return bindings;
  }

  private compileShader(type: number, source: string): WebGLShader {
    const shader = this.gl.createShader(type);
    if (shader === null) this.checkErrors();
    this.gl.shaderSource(shader!, source);
    this.gl.compileShader(shader!);
    return shader!;
  }

  createPipeline(source: string): Pipeline {
    const { gl } = this;
    const [fragmentShader, program] = [this.compileShader(GL.FRAGMENT_SHADER, source), gl.createProgram()];
    for (const shader of [this.vertexShader, fragmentShader]) gl.attachShader(program, shader);
    gl.linkProgram(program);
    return { program, fragmentShader, areSamplersBound: false };
  }

  destroyPipeline({ program, fragmentShader }: Pipeline): void {
    this.gl.deleteProgram(program);
    this.gl.deleteShader(fragmentShader);
  }

  /** Makes `pipeline` current. On first use, checks that it linked and binds input `n` to texture unit `n`. */
  usePipeline(pipeline: Pipeline, inputCount: number): void {
    const { gl } = this;
    const { program } = pipeline;
    gl.useProgram(program);
    if (pipeline.areSamplersBound) return;
    if (!gl.getProgramParameter(program, GL.LINK_STATUS)) {
      if (gl.isContextLost()) this.checkErrors();
      const shaderLogs = gl.getAttachedShaders(program)!.map((shader) => gl.getShaderInfoLog(shader));
      const log = [...shaderLogs, gl.getProgramInfoLog(program)].join('');
      throw this.status.recordFailure(`it cannot compile a shader: ${log}`);
    }
    for (let unit = 0; unit < inputCount; unit++)
      gl.uniform1i(gl.getUniformLocation(program, `_group_0_binding_${unit + 2}_fs`), unit);
    pipeline.areSamplersBound = true;
  }

  submit(dispatches: Dispatch<WebGlResources>[]): void {
    const { gl } = this;
    this.beginDraws();
    for (const { pipeline, bindGroup, gridWidth, gridHeight } of dispatches) {
      const { uniformBuffer, uniformOffset, uniformSize, buffers } = bindGroup;
      this.usePipeline(pipeline, buffers.length - 1);
      this.bindFramebuffer(buffers[0]);
      for (let unit = 0; unit < buffers.length - 1; unit++) {
        gl.activeTexture(GL.TEXTURE0 + unit);
        gl.bindTexture(GL.TEXTURE_2D_ARRAY, buffers[unit + 1].texture);
      }
      gl.bindBufferRange(GL.UNIFORM_BUFFER, 0, uniformBuffer, uniformOffset, uniformSize);
      gl.viewport(0, 0, gridWidth, gridHeight);
      gl.drawArrays(GL.TRIANGLES, 0, 3);
    }
    this.endDraws();
  }

  finish(): void {
    if (this.canReadSync) this.readBufferSync({ buffer: this.syncTexture, length: 4, vec4sPerLayer: 1 });
  }
}
