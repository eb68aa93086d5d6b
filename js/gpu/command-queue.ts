// Orders the commands of the WebGPU driver, and holds them back while their pipelines compile.
//
// Only `createComputePipelineAsync` lets a browser compile in parallel and keep rendering, but a synchronous read cannot
// wait for it. So compilation starts in a microtask or at an asynchronous read, and `flush` compiles what is missing.
// Dispatches also wait for that microtask, so that they share one submission with the read of their result.
import type { SubmissionSentinel } from './submission-sentinel';

/** Past these limits on the held commands and on their copied data (64 MB), the queue is flushed. */
const MAX_HELD_COMMANDS = 4096;
const MAX_HELD_BYTES = 64 << 20;

export interface Pipeline {
  descriptor: GPUComputePipelineDescriptor;
  /** It is set before any command that follows the creation of the pipeline is encoded. */
  compiled?: GPUComputePipeline;
  hasStartedCompiling?: boolean;
}

type Encode = (encoder: GPUCommandEncoder) => void;
/** Commands for a submission, or an action that must follow the earlier submissions. */
type Command = { encode: Encode } | { run: () => void };

export class CommandQueue {
  private readonly uncompiled = new Set<Pipeline>();
  private commands: Command[] = [];
  private heldBytes = 0;
  private isResumeQueued = false;

  constructor(
    private readonly device: GPUDevice,
    private readonly sentinel: SubmissionSentinel,
  ) {}

  createPipeline(descriptor: GPUComputePipelineDescriptor): Pipeline {
    const pipeline = { descriptor };
    this.uncompiled.add(pipeline);
    return pipeline;
  }

  private holdCommand(command: Command): void {
    if (this.commands.push(command) > MAX_HELD_COMMANDS) return this.flush();
    if (this.isResumeQueued) return;
    this.isResumeQueued = true;
    void Promise.resolve().then(() => {
      this.isResumeQueued = false;
      this.flushWhenCompiled();
    });
  }

  /** Appends the commands that `encode` records to the next submission. */
  appendCommands(encode: Encode): void {
    this.holdCommand({ encode });
  }

  /** Calls `run` once the earlier commands have been submitted. */
  runInOrder(run: () => void): void {
    if (this.commands.length === 0) run();
    else this.holdCommand({ run });
  }

  /** Writes `elements`, which are valid only during the call, to `buffer`. */
  writeBuffer(buffer: GPUBuffer, offsetBytes: number, elements: Uint32Array): void {
    if (this.heldBytes + elements.byteLength > MAX_HELD_BYTES) this.flush();
    else this.flushIfCompiled();
    const isHeld = this.commands.length > 0;
    const source = (isHeld ? elements.slice() : elements) as Uint32Array<ArrayBuffer>;
    if (isHeld) this.heldBytes += source.byteLength;
    this.runInOrder(() => this.device.queue.writeBuffer(buffer, offsetBytes, source));
  }

  flushIfCompiled(): void {
    if (this.uncompiled.size === 0) this.flush();
  }

  /** Starts compiling the missing pipelines, and submits the held commands as soon as all are ready. */
  flushWhenCompiled(): void {
    for (const pipeline of this.uncompiled) {
      if (pipeline.hasStartedCompiling) continue;
      pipeline.hasStartedCompiling = true;
      void this.compileInBackground(pipeline);
    }
    this.flushIfCompiled();
  }

  private async compileInBackground(pipeline: Pipeline): Promise<void> {
    const { device } = this;
    // After a failure, the synchronous call reports the cause and returns a pipeline that fails its submissions.
    const compileNow = () => device.createComputePipeline(pipeline.descriptor);
    pipeline.compiled = await device.createComputePipelineAsync(pipeline.descriptor).catch(compileNow);
    if (this.uncompiled.delete(pipeline)) this.flushIfCompiled();
  }

  /** Submits the held commands now. */
  flush(): void {
    const { device, commands } = this;
    if (commands.length === 0) return;
    for (const pipeline of this.uncompiled) pipeline.compiled = device.createComputePipeline(pipeline.descriptor);
    this.uncompiled.clear();
    [this.commands, this.heldBytes] = [[], 0];
    let encoder: GPUCommandEncoder | undefined;
    for (const [index, command] of commands.entries()) {
      if ('run' in command) {
        command.run();
        continue;
      }
      command.encode((encoder ??= device.createCommandEncoder()));
      if ('encode' in (commands[index + 1] ?? {})) continue;
      this.sentinel.encodeMove(encoder);
      device.queue.submit([encoder.finish()]);
      encoder = undefined;
    }
  }
}
