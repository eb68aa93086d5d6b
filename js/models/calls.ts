// Generated from crates/tenrec-bridge/src/models/calls.rs, which says how to update it. Do not edit.
import type { Handle, NumericArray } from '../engine/calls';

/** Identifies this version of the table of calls. */
export const TABLE_HASH = 1671570519;
/** The engine's dtypes, by index. */
export const ENGINE_DTYPES = [
  'float32',
  'int32',
  'bool',
  'complex64',
  'string',
  'int8',
  'uint8',
  'int16',
  'uint16',
  'uint32',
  'int64',
  'uint64',
  'float16',
  'float64',
] as const;

/** The calls of a native session that has the model importers. */
export abstract class ModelCalls {
  /** Decodes a response of `length` UTF-16 code units. */
  protected abstract getText(length: number): string;
  /** Makes the call `index` with the scalar arguments `a`, `b` and `c`, and returns its encoded result. */
  protected abstract call(index: number, array?: NumericArray, a?: number, b?: number, c?: number): number;
  /** Returns an array that starts with the response of `length` numbers. It is valid until the next call. */
  protected abstract getResponse(length: number): Float64Array;

  /** Returns the `TABLE_HASH` of the native code. This call stays first, so that every version has it. */
  getTableHash(): number {
    return this.call(256);
  }

  /**
   * Copies `contents` as a file of external data for the next `createLoadTask`. The request is 1 and the file's name
   * as an attribute.
   */
  addExternalFile(contents: NumericArray): void {
    this.call(257, contents);
  }

  /** Appends a copy of `contents` to the model file of the next `createLoadTask`. */
  addFileChunk(contents: NumericArray): void {
    this.call(258, contents);
  }

  /**
   * Returns a task that loads a model. The request is 1 and its path as an attribute, which is missing for the file
   * of `addFileChunk`. The task's response is the model's handle or, if the model names an external file that was
   * not added, -1 and the length and the UTF-16 code units of that name.
   */
  createLoadTask(): Handle {
    return this.call(259) | 0;
  }

  /** Returns the format, the inputs and the outputs of `model`, as JSON. */
  describeModel(model: Handle): string {
    return this.getText(this.call(260, undefined, model));
  }

  /**
   * Runs `model`. The request is a count and the inputs. The response is the outputs, which have TF.js's dtypes and
   * are computed only as far as control flow and data-dependent shapes require.
   */
  runModel(model: Handle): Float64Array {
    return this.getResponse(this.call(261, undefined, model));
  }

  /**
   * Like `runModel`, but returns a task that also computes the outputs. They keep the model's own dtypes unless
   * `usesTfjsDtypes`.
   */
  createRunTask(model: Handle, usesTfjsDtypes: boolean): Handle {
    return this.call(262, undefined, model, +usesTfjsDtypes) | 0;
  }

  /** Runs `task`, unless another thread has, and frees it. The response is that of the task. */
  finishTask(task: Handle): Float64Array {
    return this.getResponse(this.call(263, undefined, task));
  }

  /** Frees `model` once its running tasks have ended. */
  freeModel(model: Handle): void {
    this.call(264, undefined, model);
  }
}
