// Makes the calls of `calls.ts` through a binding's argument buffer.
import type { DataType } from '@tensorflow/tfjs-core';
import type { Binding } from './binding';
import * as calls from './calls';
import { type PayloadOwner, RequestWriter } from './request';

// Local constants, because each access to a CommonJS module's export is a property load.
const { ARGUMENTS_OFFSET, CALL_OFFSET, FREE_COUNT_OFFSET, RELEASE_QUEUE_OFFSET, HEADER_LENGTH } = calls;

/** TF.js's dtypes, in the order of the engine's `DType`. */
export const DTYPES: readonly DataType[] = ['float32', 'int32', 'bool', 'complex64', 'string'];

const INITIAL_PAYLOAD_LENGTH = 1024;

/** Throws unless the `actual` hash of the native code's table of calls is the `expected` one. */
export function checkTableHash(actual: number, expected: number): void {
  if (actual !== expected)
    throw new Error("Tenrec's addon or wasm module is from another version than its JavaScript.");
}

export class NativeSession extends calls.SessionCalls implements PayloadOwner {
  readonly request = new RequestWriter(this);
  payload: Float64Array;
  private buffer: Float64Array;

  constructor(readonly binding: Binding) {
    super();
    this.buffer = binding.resizeArgumentBuffer(HEADER_LENGTH + INITIAL_PAYLOAD_LENGTH);
    this.payload = this.buffer.subarray(HEADER_LENGTH);
    checkTableHash(this.getTableHash(), calls.TABLE_HASH);
  }

  growPayload(minLength: number): void {
    this.buffer = this.binding.resizeArgumentBuffer(HEADER_LENGTH + minLength);
    this.payload = this.buffer.subarray(HEADER_LENGTH);
  }

  /** Adds `tensor` to the release queue, which the next call frees. That saves one call for each disposed tensor. */
  deferFree(tensor: calls.Handle): void {
    const offset = RELEASE_QUEUE_OFFSET + (this.buffer[FREE_COUNT_OFFSET]++ | 0);
    this.buffer[offset] = tensor;
    if (offset === HEADER_LENGTH - 1) this.flushReleaseQueue();
  }

  /** Frees the release queue, and then the disposed tensors that only unread results keep allocated. */
  releaseDisposedMemory(): void {
    if (this.buffer[FREE_COUNT_OFFSET] > 0) this.flushReleaseQueue();
    if (this.buffer[calls.RELEASE_FLAG_OFFSET] === 0) return;
    this.buffer[calls.RELEASE_FLAG_OFFSET] = 0;
    try {
      this.releaseMemory();
    } catch {
      // Only a full wasm memory fails here, and the program's next call reports that.
    }
  }

  override call(index: number, array?: calls.NumericArray, a = 0, b = 0, c = 0): number {
    const { buffer } = this;
    buffer[CALL_OFFSET] = index;
    buffer[ARGUMENTS_OFFSET] = a;
    buffer[ARGUMENTS_OFFSET + 1] = b;
    buffer[ARGUMENTS_OFFSET + 2] = c;
    this.binding.invoke(array);
    return buffer[CALL_OFFSET];
  }

  override getResponse(length: number): Float64Array {
    if (length <= this.payload.length) return this.payload;
    this.growPayload(length);
    return this.resendResponse();
  }

  /** Decodes a response of `length` UTF-16 code units. */
  getText(length: number): string {
    let text = '';
    for (const codeUnit of this.getResponse(length).subarray(0, length)) text += String.fromCharCode(codeUnit);
    return text;
  }

  protected override getTable(length: number): string[][] {
    const lines = this.getText(length).split('\n').slice(0, -1);
    return lines.map((line) => line.split('\t'));
  }
}
