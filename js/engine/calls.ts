// Generated from crates/tenrec-bridge/src/calls.rs, which says how to update it. Do not edit.

/** The index by which JavaScript refers to a tensor, a recording, a model or a task of a session. */
export type Handle = number;

export type NumericArray = Float32Array | Int32Array | Uint8Array;

/** Identifies this version of the table of calls. */
export const TABLE_HASH = 3451662231;
/** The header offset of the call's index, which the call replaces with its result. */
export const CALL_OFFSET = 0;
/** The header offset of the call's scalar arguments, of which there are at most three. */
export const ARGUMENTS_OFFSET = 1;
/** The header offset of a flag that is set to 1 when `releaseMemory` may free memory. JavaScript clears it. */
export const RELEASE_FLAG_OFFSET = 4;
/** The header offset of the length of the release queue. */
export const FREE_COUNT_OFFSET = 5;
/** The header offset of the release queue: the tensor handles that the next call frees first. */
export const RELEASE_QUEUE_OFFSET = 6;
/** The number of elements in the header. */
export const HEADER_LENGTH = 128;
/** The tag of an attribute that is null or undefined. */
export const TAG_MISSING = 0;
/** The tag of a boolean attribute. It is followed by 0 or 1. */
export const TAG_BOOL = 1;
/** The tag of a numeric attribute. It is followed by the number. */
export const TAG_NUMBER = 2;
/** The tag of a string attribute. It is followed by a length and that many UTF-16 code units. */
export const TAG_STRING = 3;
/** The tag of a list attribute. It is followed by a length and that many attributes. */
export const TAG_LIST = 4;

/** The calls of a native session. A request or a response is a list of numbers in the argument buffer's payload. */
export abstract class SessionCalls {
  /** Decodes a response of `length` UTF-16 code units to rows of cells. */
  protected abstract getTable(length: number): string[][];
  /** Makes the call `index` with the scalar arguments `a`, `b` and `c`, and returns its encoded result. */
  protected abstract call(index: number, array?: NumericArray, a?: number, b?: number, c?: number): number;
  /** Returns an array that starts with the response of `length` numbers. It is valid until the next call. */
  protected abstract getResponse(length: number): Float64Array;

  /** Returns the `TABLE_HASH` of the native code. This call stays first, so that every version has it. */
  getTableHash(): number {
    return this.call(0);
  }

  /** Writes the latest response again, after the argument buffer has been enlarged for it. */
  resendResponse(): Float64Array {
    return this.getResponse(this.call(1));
  }

  /** Returns one row: the SIMD level, the thread count, and whether the engine has a background thread. */
  getDeviceInfo(): string[][] {
    return this.getTable(this.call(2));
  }

  /**
   * Returns a row for each kernel: its name, its input names and its attribute names (each separated by spaces),
   * whether it is variadic, and whether it returns a list.
   */
  listKernels(): string[][] {
    return this.getTable(this.call(3));
  }

  /**
   * Runs the kernel in row `kernelIndex` of `listKernels`. The request is the number of inputs, the inputs and the
   * attributes. The response is the outputs.
   */
  runKernel(kernelIndex: number): Float64Array {
    return this.getResponse(this.call(4, undefined, kernelIndex));
  }

  /** Creates a flat tensor from the first `length` numbers of the payload. */
  writeNumbers(dtypeIndex: number, length: number): Handle {
    return this.call(5, undefined, dtypeIndex, length) | 0;
  }

  /** Creates a flat tensor from the `length` elements of `source`, which are of its dtype or, for int32, bytes. */
  writeArray(dtypeIndex: number, length: number, source: NumericArray): Handle {
    return this.call(6, source, dtypeIndex, length) | 0;
  }

  /** Creates a flat tensor from the concatenated strings in `source`. The request is a count and their byte lengths. */
  writeStrings(source: NumericArray): Handle {
    return this.call(7, source) | 0;
  }

  /** Like `readArray`, but copies the elements to the start of the payload. */
  readNumbers(tensor: Handle, maxMs: number): boolean {
    return this.call(8, undefined, tensor, maxMs) !== 0;
  }

  /**
   * Copies the numeric `tensor` to `destination` and returns true. Returns false instead if that would wait for a
   * GPU or take an estimated `maxMs` milliseconds or more, unless `maxMs` is infinite.
   */
  readArray(tensor: Handle, maxMs: number, destination: NumericArray): boolean {
    return this.call(9, destination, tensor, maxMs) !== 0;
  }

  /** The response is the byte length of each string of `tensor`. */
  getStringLengths(tensor: Handle): Float64Array {
    return this.getResponse(this.call(10, undefined, tensor));
  }

  /** Copies the concatenated strings of `tensor` to `destination`. */
  readStrings(tensor: Handle, destination: NumericArray): void {
    this.call(11, destination, tensor);
  }

  /** Throws if `tensor` depends on an index that is out of range. It skips a tensor of a recording in progress. */
  checkIndices(tensor: Handle): void {
    this.call(12, undefined, tensor);
  }

  /** Computes every pending tensor, and waits for a GPU to finish. */
  finish(): void {
    this.call(13);
  }

  /**
   * Starts computing tensors on the background thread, if they take long enough. The request is a count and their
   * handles.
   */
  evaluateInBackground(): void {
    this.call(14);
  }

  /** Frees the handles in the release queue, as every call does first. */
  flushReleaseQueue(): void {
    this.call(15);
  }

  /** Starts computing the unread tensors that keep large disposed tensors allocated. */
  releaseMemory(): void {
    this.call(16);
  }

  /** The response is the cached, the allocated and the peak allocated bytes. */
  getMemoryStats(): Float64Array {
    return this.getResponse(this.call(17));
  }

  /** Lowers the peak of `getMemoryStats` to the bytes that are allocated now. */
  resetPeakMemory(): void {
    this.call(18);
  }

  /** Returns a placeholder for `tensor` as the next parameter of the recording in progress, or of a new recording. */
  recordParameter(tensor: Handle, isWeight: boolean): Handle {
    return this.call(19, undefined, tensor, +isWeight) | 0;
  }

  /**
   * Ends the recording in progress and returns it, or null if it was aborted. The request is a count and the outputs.
   */
  finishRecording(): Handle | null {
    const handle = this.call(20) | 0;
    return handle < 0 ? null : handle;
  }

  /** Discards the recording in progress. */
  abortRecording(): void {
    this.call(21);
  }

  /** Replays `recording`. The request is a count and the handles of the arguments. The response is the outputs. */
  replay(recording: Handle): Float64Array {
    return this.getResponse(this.call(22, undefined, recording));
  }

  /** Returns the approximate bytes that freeing `recording` would release: its plans and its own constants. */
  getRecordingBytes(recording: Handle): number {
    return this.call(23, undefined, recording);
  }

  /** Frees `recording`. */
  freeRecording(recording: Handle): void {
    this.call(24, undefined, recording);
  }

  /** Computes every pending tensor, and starts measuring each step. */
  startProfile(): void {
    this.call(25);
  }

  /**
   * Computes every pending tensor. Returns a row for each step since `startProfile`: its name, its milliseconds,
   * its GFLOP/s and its GB/s.
   */
  finishProfile(): string[][] {
    return this.getTable(this.call(26));
  }
}
