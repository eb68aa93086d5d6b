// Detects dropped submissions. WebGPU drops a submission that uses a buffer whose allocation failed, and reports that
// only asynchronously. So each submission moves a sentinel of value 1 to a new slot, and each read also reads the slot
// where the sentinel is expected: 0 means that an earlier submission did not execute.

export const SENTINEL_VALUE = 1;
/** The slots in each buffer. There are two buffers, since a copy's source and destination must differ. */
const SLOT_COUNT = 1 << 14;

export class SubmissionSentinel {
  private readonly buffers: GPUBuffer[];
  private submissionCount = 0;

  constructor(device: GPUDevice) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    this.buffers = [0, 1].map(() => device.createBuffer({ size: 4 * SLOT_COUNT, usage }));
    device.queue.writeBuffer(this.buffer, 0, Uint32Array.of(SENTINEL_VALUE));
  }

  /** The buffer that holds the sentinel if every submission has executed. */
  get buffer(): GPUBuffer {
    return this.buffers[this.submissionCount % 2];
  }

  /** The offset of the sentinel in that buffer, in bytes. */
  get offset(): number {
    return 4 * (Math.floor(this.submissionCount / 2) % SLOT_COUNT);
  }

  /** Appends the commands that move the sentinel to its next slot to `encoder`. */
  encodeMove(encoder: GPUCommandEncoder): void {
    const { buffer, offset } = this;
    this.submissionCount++;
    encoder.copyBufferToBuffer(buffer, offset, this.buffer, this.offset, 4);
    encoder.clearBuffer(buffer, offset, 4);
  }
}
