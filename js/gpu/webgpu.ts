// The driver for WebGPU.
import { CanvasReader, isCanvasReadbackAltered } from './canvas-reader';
import { CommandQueue, type Pipeline } from './command-queue';
import { DeviceStatus } from './device-status';
import type { Bindings, DeviceLimits, Dispatch, Driver, ReadRegion, TextureSize } from './driver';
import { getStagingSize, ResourcePool } from './resource-pool';
import { SENTINEL_VALUE, SubmissionSentinel } from './submission-sentinel';

interface WebGpuResources {
  buffer: GPUBuffer;
  uniformBuffer: GPUBuffer;
  bindGroup: GPUBindGroup;
  pipeline: Pipeline;
}

/** The fields of `GPUAdapterInfo` that browsers may have. */
type AdapterInfo = Partial<{ vendor: string; architecture: string; isFallbackAdapter: boolean }>;

/** What is requested if the adapter has it. */
const OPTIONAL_FEATURES = ['subgroups', 'timestamp-query'] as GPUFeatureName[];
const RAISED_LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxComputeWorkgroupStorageSize',
  'maxComputeInvocationsPerWorkgroup',
  'maxComputeWorkgroupSizeX',
] as const;

/** Browsers require these directives, and naga rejects them, so the generated shaders lack them. */
const SUBGROUP_DIRECTIVES = 'enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n';

function getDeviceLimits({ limits, features }: GPUDevice, info: AdapterInfo): DeviceLimits {
  return {
    maxVec4Count: Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize) / 16,
    isSoftware: info.isFallbackAdapter === true || info.architecture === 'swiftshader',
    hasSubgroups: features.has('subgroups'),
    workgroupMemoryBytes: limits.maxComputeWorkgroupStorageSize,
    maxWorkgroupInvocations: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    maxDrawBuffers: 0,
  };
}

function encodePass(encoder: GPUCommandEncoder, dispatches: Dispatch<WebGpuResources>[], descriptor?: object): void {
  const pass = encoder.beginComputePass(descriptor);
  for (const { pipeline, bindGroup, gridWidth, gridHeight } of dispatches) {
    pass.setPipeline(pipeline.compiled!);
    pass.setBindGroup(0, bindGroup);
    pass.dispatchWorkgroups(gridWidth, gridHeight);
  }
  pass.end();
}

export class WebGpuDriver implements Driver<WebGpuResources> {
  readonly name: string;
  readonly limits: DeviceLimits;
  readonly status = new DeviceStatus();
  canReadSync = !isCanvasReadbackAltered();
  readonly canReadAsync = true;
  readonly queue: CommandQueue;
  private readonly sentinel: SubmissionSentinel;
  private readonly bufferPool = new ResourcePool<GPUBuffer>((buffer) => buffer.destroy());
  /** The application's buffers that tensors read in place, each with its number of handles. */
  private readonly borrowCounts = new Map<GPUBuffer, number>();
  private canvasReader: CanvasReader | undefined;
  /** Indexed by the number of input buffers. */
  private readonly bindGroupLayouts: GPUBindGroupLayout[] = [];
  /** The message of the device's first error. It may be the application's, so it only explains a dropped submission. */
  private firstErrorMessage: string | undefined;

  /** Opens a driver on the application's `device`, or else on a new device of the high-performance adapter. */
  static async open(device?: GPUDevice): Promise<WebGpuDriver> {
    if (device !== undefined) return new WebGpuDriver(device, (device as { adapterInfo?: AdapterInfo }).adapterInfo);
    const adapter = await (navigator.gpu as GPU | undefined)?.requestAdapter({ powerPreference: 'high-performance' });
    if (!adapter) throw new Error("there is no WebGPU adapter here; 'tenrec-webgl' may have one");
    const requiredFeatures = OPTIONAL_FEATURES.filter((feature) => adapter.features.has(feature));
    const requiredLimits = Object.fromEntries(RAISED_LIMITS.map((name) => [name, adapter.limits[name]]));
    const { info } = adapter as { info?: AdapterInfo };
    return new WebGpuDriver(await adapter.requestDevice({ requiredFeatures, requiredLimits }), info);
  }

  private constructor(
    readonly device: GPUDevice,
    info: AdapterInfo = {},
  ) {
    this.name = `${info.vendor} ${info.architecture} (WebGPU)`;
    this.limits = getDeviceLimits(device, info);
    this.sentinel = new SubmissionSentinel(device);
    this.queue = new CommandQueue(device, this.sentinel);
    device.addEventListener('uncapturederror', (event) => {
      this.firstErrorMessage ??= event.error.message;
    });
    void device.lost.then(({ message }) => this.status.recordFailure(`the device was lost. ${message}`));
  }

  private recordDroppedSubmission(): Error {
    return this.status.recordFailure(this.firstErrorMessage ?? 'the device was lost or is out of memory');
  }

  createBuffer({ width, height }: TextureSize): GPUBuffer {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    return this.device.createBuffer({ size: 16 * width * height, usage });
  }

  /** Makes the application's `buffer` usable as an input, until `destroyBuffer` is called for it. */
  borrowBuffer(buffer: GPUBuffer): GPUBuffer {
    this.borrowCounts.set(buffer, (this.borrowCounts.get(buffer) ?? 0) + 1);
    return buffer;
  }

  destroyBuffer(buffer: GPUBuffer): void {
    const borrowCount = this.borrowCounts.get(buffer);
    if (borrowCount === undefined) this.queue.runInOrder(() => buffer.destroy());
    else if (borrowCount > 1) this.borrowCounts.set(buffer, borrowCount - 1);
    else this.borrowCounts.delete(buffer);
  }

  /** Returns an idle or a new buffer of `size` bytes, for `releaseBuffer` to keep for reuse. */
  acquireBuffer(size: number, usage: number): GPUBuffer {
    return this.bufferPool.takeResource(`${size} ${usage}`) ?? this.device.createBuffer({ size, usage });
  }

  releaseBuffer(buffer: GPUBuffer): void {
    this.bufferPool.releaseResource(`${buffer.size} ${buffer.usage}`, buffer, buffer.size);
  }

  getStagingBytes(): number {
    return this.bufferPool.sizeBytes;
  }

  writeBuffer(buffer: GPUBuffer, elements: Uint32Array): void {
    this.queue.writeBuffer(buffer, 0, elements);
  }

  /** Blocks until it has the first `length` elements of `buffer`. Returns null if the browser does not allow that. */
  private tryReadSync(buffer: GPUBuffer, length: number): Uint32Array | null {
    this.status.throwIfFailed();
    this.queue.flush();
    if (!this.canReadSync) return null;
    const elements = (this.canvasReader ??= new CanvasReader(this.device, this.sentinel)).readElements(buffer, length);
    if (elements !== null) return elements;
    this.canReadSync = !isCanvasReadbackAltered();
    if (this.canReadSync) throw this.recordDroppedSubmission();
    return null;
  }

  readBufferSync({ buffer, length }: ReadRegion<GPUBuffer>): Uint32Array {
    const elements = this.tryReadSync(buffer, length);
    if (elements !== null) return elements;
    throw new Error(
      'cannot read from WebGPU synchronously, because a privacy setting of the browser alters canvas pixels. ' +
        'Use await data() instead of dataSync().',
    );
  }

  async readBuffer({ buffer, length }: ReadRegion<GPUBuffer>): Promise<Uint32Array> {
    this.status.throwIfFailed();
    const { device, queue, sentinel } = this;
    // The sentinel follows the elements, or has a staging buffer of its own if they fill the largest buffer.
    const sizes = 4 * length + 4 <= device.limits.maxBufferSize ? [4 * length + 4] : [4 * length, 4];
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const stagingBuffers = sizes.map((size) => this.acquireBuffer(getStagingSize(size), usage));
    const [sentinelStaging, sentinelOffset] = [stagingBuffers.at(-1)!, sizes.at(-1)! - 4];
    // If the copies are dropped, a reused buffer must not show the sentinel of an earlier read.
    device.queue.writeBuffer(sentinelStaging, sentinelOffset, Uint32Array.of(0));
    queue.appendCommands((encoder) => {
      encoder.copyBufferToBuffer(buffer, 0, stagingBuffers[0], 0, 4 * length);
      encoder.copyBufferToBuffer(sentinel.buffer, sentinel.offset, sentinelStaging, sentinelOffset, 4);
    });
    const isSubmitted = new Promise<void>((resolve) => queue.runInOrder(resolve));
    queue.flushWhenCompiled();
    await isSubmitted;
    const contents = await Promise.all(stagingBuffers.map((staging, index) => this.readStaging(staging, sizes[index])));
    if (contents.at(-1)!.at(-1) !== SENTINEL_VALUE) throw this.recordDroppedSubmission();
    return contents[0].subarray(0, length);
  }

  /** Returns a copy of the first `sizeBytes` of `staging` once the GPU has written them, and releases it. */
  private async readStaging(staging: GPUBuffer, sizeBytes: number): Promise<Uint32Array> {
    await staging.mapAsync(GPUMapMode.READ, 0, sizeBytes).catch(() => Promise.reject(this.recordDroppedSubmission()));
    const contents = new Uint32Array(staging.getMappedRange(0, sizeBytes).slice(0));
    staging.unmap();
    this.releaseBuffer(staging);
    return contents;
  }

  createUniformBuffer(sizeBytes: number): GPUBuffer {
    return this.device.createBuffer({ size: sizeBytes, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
  }

  destroyUniformBuffer(buffer: GPUBuffer): void {
    this.destroyBuffer(buffer);
  }

  writeUniforms(buffer: GPUBuffer, offsetBytes: number, uniforms: Uint32Array): void {
    this.queue.writeBuffer(buffer, offsetBytes, uniforms);
  }

  private getBindGroupLayout(inputCount: number): GPUBindGroupLayout {
    const createLayout = () => {
      const inputTypes = Array<GPUBufferBindingType>(inputCount).fill('read-only-storage');
      const types: GPUBufferBindingType[] = ['uniform', 'storage', ...inputTypes];
      const entries = types.map((type, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type } }));
      return this.device.createBindGroupLayout({ entries });
    };
    return (this.bindGroupLayouts[inputCount] ??= createLayout());
  }

  createBindGroup({ uniformBuffer, uniformOffset, uniformSize, buffers }: Bindings<WebGpuResources>): GPUBindGroup {
    const uniforms = { buffer: uniformBuffer, offset: uniformOffset, size: uniformSize };
    const resources = [uniforms, ...buffers.map((buffer) => ({ buffer }))];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.device.createBindGroup({ layout: this.getBindGroupLayout(buffers.length - 1), entries });
  }

  createPipeline(source: string, inputCount: number): Pipeline {
    const { device } = this;
    const code = this.limits.hasSubgroups && source.includes('subgroup') ? SUBGROUP_DIRECTIVES + source : source;
    return this.queue.createPipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts: [this.getBindGroupLayout(inputCount)] }),
      compute: { module: device.createShaderModule({ code }), entryPoint: 'main' },
    });
  }

  destroyPipeline(): void {
    // WebGPU frees a pipeline when it is garbage collected.
  }

  submit(dispatches: Dispatch<WebGpuResources>[]): void {
    this.status.throwIfFailed();
    this.queue.flushIfCompiled();
    this.queue.appendCommands((encoder) => encodePass(encoder, dispatches));
    // The application may overwrite a borrowed buffer as soon as this call returns.
    if (this.borrowCounts.size > 0) this.queue.flush();
  }

  timeDispatches(dispatches: Dispatch<WebGpuResources>[]): number[] | undefined {
    const { device } = this;
    if (!device.features.has('timestamp-query') || !this.canReadSync) return undefined;
    const count = 2 * dispatches.length;
    const querySet = device.createQuerySet({ type: 'timestamp', count });
    const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.STORAGE;
    const buffer = device.createBuffer({ size: 8 * count, usage });
    this.queue.appendCommands((encoder) => {
      for (const [index, dispatch] of dispatches.entries()) {
        const timestampWrites = { querySet, beginningOfPassWriteIndex: 2 * index, endOfPassWriteIndex: 2 * index + 1 };
        encodePass(encoder, [dispatch], { timestampWrites });
      }
      encoder.resolveQuerySet(querySet, 0, count, buffer, 0);
    });
    try {
      const elements = this.readBufferSync({ buffer, length: 2 * count, vec4sPerLayer: count / 2 });
      const nanoseconds = new BigUint64Array(elements.buffer);
      return dispatches.map(
        (_, index) => Math.max(Number(nanoseconds[2 * index + 1] - nanoseconds[2 * index]), 0) / 1e9,
      );
    } finally {
      querySet.destroy();
      buffer.destroy();
    }
  }

  finish(): void {
    this.tryReadSync(this.sentinel.buffer, 1);
  }
}
