// The imports of a wasm module: its memory, the transfer of bytes and errors, a clock and threads.
import { INITIAL_MEMORY_BYTES, STACK_BYTES } from './layout';
import type { ThreadStart } from './worker';

const PAGE_BYTES = 1 << 16;

/** An exported function. It returns NaN on failure, after passing a message to the import `set_error`. */
export type WasmExport = (...args: (number | boolean)[]) => number;

/** Receives a view of the bytes that an export sends, which is valid only during the callback. */
export type OnOutput = (bytes: Uint8Array) => void;

/** What differs between Node and browsers. */
export interface HostPlatform {
  /** Starts a worker that calls `RUN_THREAD` with `start`, or throws. */
  startWorker(start: ThreadStart): void;
  /** Decodes `bytes`, which are not in shared memory. */
  decodeUtf8(bytes: Uint8Array): string;
}

/** Phones limit the address space that a page may reserve, so `maxBytes` is halved until the reservation succeeds. */
function createMemory(maxBytes: number): WebAssembly.Memory {
  const [initial, maximum] = [INITIAL_MEMORY_BYTES / PAGE_BYTES, Math.floor(maxBytes / PAGE_BYTES)];
  try {
    // Any page may create shared memory. Only posting it to a worker requires cross-origin isolation.
    return new WebAssembly.Memory({ initial, maximum, shared: true });
  } catch (error) {
    if (maxBytes < 4 * INITIAL_MEMORY_BYTES) throw error;
    return createMemory(maxBytes / 2);
  }
}

export class Host {
  readonly imports: WebAssembly.Imports;
  readonly memory: WebAssembly.Memory;
  exports: Record<string, WasmExport> = {};

  /** The arrays that the current call receives, in order. */
  private inputs: Uint8Array[] = [];
  private onOutput: OnOutput | undefined;
  private errorMessage = '';

  constructor(
    private readonly module: WebAssembly.Module,
    maxBytes: number,
    private readonly platform: HostPlatform,
  ) {
    this.memory = createMemory(maxBytes);
    const host = {
      copy_in: (address: number, sizeBytes: number) => this.view(address, sizeBytes).set(this.inputs.shift()!),
      copy_out: (address: number, sizeBytes: number) => this.onOutput!(this.view(address, sizeBytes)),
      set_error: (address: number, sizeBytes: number) => {
        this.errorMessage = platform.decodeUtf8(this.view(address, sizeBytes).slice());
      },
      now: () => performance.now(),
      start_thread: (entryAddress: number) => this.startThread(entryAddress),
    };
    // A session on the CPU calls none of the GPU imports of the module `models`.
    this.imports = { env: { memory: this.memory }, host, gpu: new Proxy({}, { get: () => () => 0 }) };
  }

  /** Returns a view of the module's memory. An `address` or `sizeBytes` above 2 GB arrives as a negative number. */
  view(address: number, sizeBytes: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address >>> 0, sizeBytes >>> 0);
  }

  /** Makes `bytes` the next array that the current call receives. */
  queueInput(bytes: Uint8Array): void {
    this.inputs.unshift(bytes);
  }

  /** Initializes `instance`, which was created with `imports`. */
  attach(instance: WebAssembly.Instance): this {
    this.exports = instance.exports as Record<string, WasmExport>;
    this.exports.initialize();
    return this;
  }

  /** Returns the `result` of an export, or throws its error. */
  checkResult(result: number): number {
    if (Number.isNaN(result)) throw new Error(this.errorMessage);
    return result;
  }

  /** Returns the checked result of `call`, an export that receives `inputs` in order and sends bytes to `onOutput`. */
  callWithTransfers(call: () => number, inputs: Uint8Array[], onOutput: OnOutput): number {
    [this.inputs, this.onOutput] = [inputs, onOutput];
    try {
      return this.checkResult(call());
    } finally {
      [this.inputs, this.onOutput] = [[], undefined];
    }
  }

  /** Like `callWithTransfers`, for an export that either receives or overwrites the contents of `array`. */
  callWithArray(call: () => number, array: ArrayBufferView): number {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    return this.callWithTransfers(call, [bytes], (output) => bytes.set(output));
  }

  private startThread(entryAddress: number): boolean {
    const tlsBytes = (this.exports.__tls_size as unknown as WebAssembly.Global).value as number;
    const address = this.exports.allocate_thread_memory(STACK_BYTES + tlsBytes);
    if (Number.isNaN(address)) return false;
    try {
      // The stack grows down from the start of the thread-local storage.
      const stackTop = address + STACK_BYTES;
      this.platform.startWorker({ module: this.module, memory: this.memory, stackTop, entryAddress });
      return true;
    } catch {
      // An exception must not unwind through the engine, which continues with fewer threads.
      return false;
    }
  }
}
