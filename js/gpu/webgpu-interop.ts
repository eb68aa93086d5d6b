// Copies between tensors and the buffers and videos of an application on WebGPU.
import type { WebGPUData } from '@tensorflow/tfjs-core';
import type { ElementLayout, ExportTarget, ImportSource, Interop } from './driver';
import type { WebGpuDriver } from './webgpu';

/** The width and the height of a workgroup of the shader below, in pixels. */
const TILE_SIZE = 8;

/** Writes the first `channel_count` channels of each pixel of `frame` as integers from 0 to 255. */
const UNPACK_SHADER_SOURCE = `
override channel_count: u32;
@group(0) @binding(0) var frame: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> samples: array<u32>;

@compute @workgroup_size(${TILE_SIZE}, ${TILE_SIZE})
fn main(@builtin(global_invocation_id) pixel: vec3<u32>) {
  let size = textureDimensions(frame);
  if (any(pixel.xy >= size)) { return; }
  let color = vec4<u32>(round(255.0 * textureLoad(frame, pixel.xy, 0)));
  for (var channel = 0u; channel < channel_count; channel++) {
    samples[(pixel.y * size.x + pixel.x) * channel_count + channel] = color[channel];
  }
}`;

function checkSourceBuffer(buffer: unknown, length: number): asserts buffer is GPUBuffer {
  if (!(buffer instanceof GPUBuffer)) throw new Error("tensor: expected a GPUBuffer; a texture needs 'tenrec-webgl'");
  const { size, usage, mapState } = buffer;
  if (size < 4 * length) throw new Error(`tensor: expected a GPUBuffer of at least ${4 * length} bytes, got ${size}`);
  if (!(usage & GPUBufferUsage.STORAGE && usage & GPUBufferUsage.COPY_SRC))
    throw new Error(`tensor: expected a GPUBuffer whose usage has STORAGE and COPY_SRC, got 0x${usage.toString(16)}`);
  if (mapState === 'mapped') throw new Error('tensor: expected an unmapped GPUBuffer, got a mapped one');
}

export class WebGpuInterop implements Interop<GPUBuffer> {
  /** Indexed by the number of channels. */
  private readonly unpackPipelines: GPUComputePipeline[] = [];
  /** Holds the latest video frame. */
  private frameTexture: GPUTexture | undefined;

  constructor(private readonly driver: WebGpuDriver) {}

  exposeDevice(backend: { device: object }): void {
    const { device } = this.driver;
    Object.assign(backend, { device: Object.assign(device, backend.device), queue: device.queue });
  }

  /** Submits the commands at once, because the application's next submission must follow them. */
  private submitCommands(encode: (encoder: GPUCommandEncoder) => void): void {
    this.driver.status.throwIfFailed();
    this.driver.queue.appendCommands(encode);
    this.driver.queue.flush();
  }

  private copyElements(source: GPUBuffer, destination: GPUBuffer, length: number): void {
    this.submitCommands((encoder) => encoder.copyBufferToBuffer(source, 0, destination, 0, 4 * length));
  }

  createImportSource({ buffer, zeroCopy }: WebGPUData, { length }: ElementLayout): ImportSource<GPUBuffer> {
    checkSourceBuffer(buffer, length);
    const { driver } = this;
    // A shader binds the whole buffer, and loads whole vec4s.
    const isBindable = 16 * Math.ceil(length / 4) <= buffer.size && buffer.size <= 16 * driver.limits.maxVec4Count;
    return {
      copyTo: (region) => this.copyElements(buffer, region.buffer, length),
      ...(zeroCopy === true && isBindable && length > 0 && { borrow: () => driver.borrowBuffer(buffer) }),
    };
  }

  copyBorrowedBuffer(buffer: GPUBuffer, length: number): GPUBuffer {
    const copy = this.driver.createBuffer({ width: Math.ceil(length / 4), height: 1, layers: 1 });
    this.copyElements(buffer, copy, length);
    return copy;
  }

  createExportTarget({ length }: ElementLayout): ExportTarget<GPUBuffer> {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = this.driver.acquireBuffer(4 * length, usage);
    return {
      fields: { buffer },
      copyFrom: (region) => this.copyElements(region.buffer, buffer, length),
      release: () => this.driver.releaseBuffer(buffer),
    };
  }

  private getFrameTexture(width: number, height: number): GPUTexture {
    if (this.frameTexture?.width === width && this.frameTexture.height === height) return this.frameTexture;
    const { device } = this.driver;
    const maxSize = device.limits.maxTextureDimension2D;
    if (Math.max(width, height) > maxSize)
      throw new Error(`expected at most ${maxSize} pixels, got ${width}x${height}`);
    this.frameTexture?.destroy();
    const usage = GPUTextureUsage.COPY_DST | GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.TEXTURE_BINDING;
    return (this.frameTexture = device.createTexture({ size: [width, height], format: 'rgba8unorm', usage }));
  }

  createVideoSource(video: HTMLVideoElement, channelCount: number): ImportSource<GPUBuffer> {
    const { device } = this.driver;
    const { videoWidth: width, videoHeight: height } = video;
    const texture = this.getFrameTexture(width, height);
    device.queue.copyExternalImageToTexture({ source: video }, { texture }, [width, height]);
    const pipeline = (this.unpackPipelines[channelCount] ??= device.createComputePipeline({
      layout: 'auto',
      compute: {
        module: device.createShaderModule({ code: UNPACK_SHADER_SOURCE }),
        entryPoint: 'main',
        constants: { channel_count: channelCount },
      },
    }));
    const encodeUnpack = (encoder: GPUCommandEncoder, buffer: GPUBuffer) => {
      const entries = [texture.createView(), { buffer }].map((resource, binding) => ({ binding, resource }));
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
      pass.dispatchWorkgroups(Math.ceil(width / TILE_SIZE), Math.ceil(height / TILE_SIZE));
      pass.end();
    };
    return { copyTo: ({ buffer }) => this.submitCommands((encoder) => encodeUnpack(encoder, buffer)) };
  }
}
