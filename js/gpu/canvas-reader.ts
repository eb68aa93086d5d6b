// Reads a WebGPU buffer synchronously, for `dataSync()`. Copying a canvas is the only call that blocks on the GPU.
//
// Each pixel encodes 16 bits in its red and green channels. Its blue channel is a checksum, which detects a blank,
// stale or altered image. The checksum includes the submission sentinel, so it also detects a dropped submission.
import type { SubmissionSentinel } from './submission-sentinel';

const CANVAS_WIDTH = 1024;
/** The maximum number of 32-bit elements in one image. */
const CHUNK_LENGTH = 1 << 20;
/** A short read also checks the pixels that follow its own, so that random bytes cannot pass. */
const MIN_CHECKED_PIXELS = 16;

const SHADER_SOURCE = `
struct Uniforms { first_element: u32, sentinel_index: u32, salt: u32 }
@group(0) @binding(0) var<uniform> uniforms: Uniforms;
@group(0) @binding(1) var<storage> elements: array<u32>;
@group(0) @binding(2) var<storage> sentinel_slots: array<u32>;

// One triangle that covers the viewport.
@vertex fn get_vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
  return vec4(vec2<f32>(vec2(index & 1u, index >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment fn encode_pixel(@builtin(position) center: vec4<f32>) -> @location(0) vec4<f32> {
  let pixel = u32(center.y) * ${CANVAS_WIDTH}u + u32(center.x);
  let payload = elements[uniforms.first_element + (pixel >> 1u)] >> (16u * (pixel & 1u));
  let checksum = payload + 3u * (payload >> 8u) + uniforms.salt * sentinel_slots[uniforms.sentinel_index];
  return unpack4x8unorm((payload & 0xffffu) | (checksum << 16u) | 0xff000000u);
}`;

function create2dContext(width: number, height: number): OffscreenCanvasRenderingContext2D {
  return new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true })!;
}

/** Returns whether a privacy setting makes a canvas return other pixels than were written. It does not use the GPU. */
export function isCanvasReadbackAltered(): boolean {
  const size = 64;
  const [context, image] = [create2dContext(size, size), new ImageData(size, size)];
  image.data.set(image.data.map((_, index) => (index % 4 === 3 ? 255 : index % 251)));
  context.putImageData(image, 0, 0);
  return context.getImageData(0, 0, size, size).data.some((byte, index) => byte !== image.data[index]);
}

export class CanvasReader {
  private readonly canvas = new OffscreenCanvas(CANVAS_WIDTH, 1);
  private readonly gpuContext = this.canvas.getContext('webgpu') as unknown as GPUCanvasContext;
  private readonly context2d = create2dContext(CANVAS_WIDTH, 1);
  private readonly pipeline: GPURenderPipeline;
  private readonly uniformBuffer: GPUBuffer;
  /** From 1 to 255, and different for consecutive images. */
  private salt = 0;

  constructor(
    private readonly device: GPUDevice,
    private readonly sentinel: SubmissionSentinel,
  ) {
    const [module, format] = [device.createShaderModule({ code: SHADER_SOURCE }), 'rgba8unorm' as const];
    this.gpuContext.configure({ device, format, alphaMode: 'opaque' });
    this.pipeline = device.createRenderPipeline({
      layout: 'auto',
      vertex: { module, entryPoint: 'get_vertex' },
      fragment: { module, entryPoint: 'encode_pixel', targets: [{ format }] },
    });
    this.uniformBuffer = device.createBuffer({ size: 16, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
  }

  /** Returns the first `length` elements of `buffer`, or null if the GPU has failed or the pixels are altered. */
  readElements(buffer: GPUBuffer, length: number): Uint32Array | null {
    const payloads = new Uint16Array(2 * length);
    for (let firstElement = 0; firstElement < length; firstElement += CHUNK_LENGTH) {
      const chunk = payloads.subarray(2 * firstElement, 2 * (firstElement + CHUNK_LENGTH));
      if (!this.readChunk(buffer, firstElement, chunk)) return null;
    }
    return new Uint32Array(payloads.buffer);
  }

  /** Fills `chunk` with the elements of `buffer` from `firstElement`, and returns whether the checksums match. */
  private readChunk(buffer: GPUBuffer, firstElement: number, chunk: Uint16Array): boolean {
    const [{ canvas, context2d }, height] = [this, Math.ceil(chunk.length / CANVAS_WIDTH)];
    if (canvas.height !== height) canvas.height = context2d.canvas.height = height;
    this.renderChunk(buffer, firstElement);
    context2d.drawImage(canvas, 0, 0);
    const rgba = context2d.getImageData(0, 0, CANVAS_WIDTH, height).data;
    const pixelCount = Math.max(chunk.length, MIN_CHECKED_PIXELS);
    for (let pixel = 0, offset = 0; pixel < pixelCount; pixel++, offset += 4) {
      if (((rgba[offset] + 3 * rgba[offset + 1] + this.salt) & 255) !== rgba[offset + 2]) return false;
      if (pixel < chunk.length) chunk[pixel] = rgba[offset] | (rgba[offset + 1] << 8);
    }
    return true;
  }

  /** Draws `buffer` from `firstElement` on the canvas. */
  private renderChunk(buffer: GPUBuffer, firstElement: number): void {
    const { device, pipeline, uniformBuffer, sentinel } = this;
    this.salt = (this.salt % 255) + 1;
    device.queue.writeBuffer(uniformBuffer, 0, Uint32Array.of(firstElement, sentinel.offset / 4, this.salt));
    const encoder = device.createCommandEncoder();
    const view = this.gpuContext.getCurrentTexture().createView();
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }] });
    const buffers = [uniformBuffer, buffer, sentinel.buffer];
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.draw(3);
    pass.end();
    device.queue.submit([encoder.finish()]);
  }
}
