// The models of a native session. It imports nothing from TF.js, because `tenrec-onnxruntime` uses it too.
import type { TensorHandle } from '../engine/binding';
import type { Handle, NumericArray } from '../engine/calls';
import { checkTableHash, type NativeSession } from '../engine/session';
import { ENGINE_DTYPES, ModelCalls, TABLE_HASH } from './calls';

export type EngineDType = (typeof ENGINE_DTYPES)[number];

/** The declaration of an input or an output. A property is null if the model does not declare it. */
export interface TensorSpec {
  name: string;
  dtype: EngineDType | null;
  /** A dimension of any size is its symbolic name, which may be empty. */
  shape: (number | string)[] | null;
}

export interface ModelSummary {
  /** The name of a variant of `tenrec_model::Format`. */
  format: string;
  /** Whether a run changes variables or tables. */
  isStateful: boolean;
  inputs: TensorSpec[];
  outputs: TensorSpec[];
}

/** A file with weights of an ONNX model. */
export interface ExternalFile {
  name: string;
  contents: Uint8Array;
}

/** A model file in memory is copied in chunks of this size, which the importer frees as it decodes them. */
const FILE_CHUNK_BYTES = 4 << 20;

export class ModelSession extends ModelCalls {
  constructor(readonly native: NativeSession) {
    super();
    checkTableHash(this.getTableHash(), TABLE_HASH);
  }

  /**
   * Loads `file`, which is the contents of a model file or, in the addon, its path. If the model names a file of
   * external data that is not in `externalFiles`, it resolves to that name. A path without `externalFiles` reads them
   * from its directory.
   */
  loadModel(file: string | Uint8Array, externalFiles: ExternalFile[]): Promise<CompiledModel | string> {
    for (const { name, contents } of externalFiles) {
      this.writeText(name);
      this.addExternalFile(contents);
    }
    for (let offset = 0; typeof file !== 'string' && offset < file.length; offset += FILE_CHUNK_BYTES) {
      this.addFileChunk(file.subarray(offset, offset + FILE_CHUNK_BYTES));
    }
    this.writeText(typeof file === 'string' ? file : null);
    return this.runTask(this.createLoadTask(), (response) => {
      if (response[0] >= 0) return new CompiledModel(this, response[0]);
      return Array.from(response.subarray(2, 2 + response[1]), (codeUnit) => String.fromCharCode(codeUnit)).join('');
    });
  }

  /** Runs `task`, on another thread if the binding has one, and resolves to the result of `decodeResponse`. */
  async runTask<T>(task: Handle, decodeResponse: (response: Float64Array) => T): Promise<T> {
    const { binding } = this.native;
    return decodeResponse(this.finishTask(binding.runTask === undefined ? task : await binding.runTask(task)));
  }

  /** Writes a request that consists of `text`. */
  private writeText(text: string | null): void {
    this.native.request.begin(1);
    this.native.request.writeAttribute('name', text);
  }

  protected override call(index: number, array?: NumericArray, a?: number, b?: number, c?: number): number {
    return this.native.call(index, array, a, b, c);
  }

  protected override getResponse(length: number): Float64Array {
    return this.native.getResponse(length);
  }

  protected override getText(length: number): string {
    return this.native.getText(length);
  }
}

/** Decodes a `response` of a count and, for each output, its new handle, dtype, rank and dimensions. */
function decodeOutputs(response: Float64Array): TensorHandle<EngineDType>[] {
  let offset = 0;
  const readInteger = (): number => response[offset++] | 0;
  return Array.from({ length: readInteger() }, () => ({
    handle: readInteger(),
    dtype: ENGINE_DTYPES[readInteger()],
    shape: Array.from({ length: readInteger() }, readInteger),
  }));
}

const finalizer = new FinalizationRegistry<[ModelSession, Handle]>(([session, handle]) => session.freeModel(handle));

/** A model of a session. It is freed when it is disposed or garbage-collected. The caller owns the outputs of a run. */
export class CompiledModel {
  readonly summary: ModelSummary;
  private isDisposed = false;

  constructor(
    readonly session: ModelSession,
    private readonly handle: Handle,
  ) {
    finalizer.register(this, [session, handle], this);
    this.summary = JSON.parse(session.describeModel(handle)) as ModelSummary;
  }

  /** Returns its handle, or throws if it is disposed. */
  getHandle(): Handle {
    if (this.isDisposed) throw new Error('the model is disposed');
    return this.handle;
  }

  /** Returns lazy outputs with TF.js's dtypes. It computes only what control flow and data-dependent shapes need. */
  run(inputs: TensorHandle[]): TensorHandle[] {
    this.writeInputs(inputs);
    return decodeOutputs(this.session.runModel(this.getHandle())) as TensorHandle[];
  }

  /** Computes the outputs, in the addon on another thread. They have TF.js's dtypes unless `usesTfjsDtypes` is false. */
  runAsync(inputs: TensorHandle[]): Promise<TensorHandle[]>;
  runAsync(inputs: TensorHandle<EngineDType>[], usesTfjsDtypes: false): Promise<TensorHandle<EngineDType>[]>;
  runAsync(inputs: TensorHandle<EngineDType>[], usesTfjsDtypes = true): Promise<TensorHandle<EngineDType>[]> {
    this.writeInputs(inputs);
    return this.session.runTask(this.session.createRunTask(this.getHandle(), usesTfjsDtypes), decodeOutputs);
  }

  dispose(): void {
    if (finalizer.unregister(this)) this.session.freeModel(this.handle);
    this.isDisposed = true;
  }

  private writeInputs(inputs: TensorHandle<EngineDType>[]): void {
    const { request } = this.session.native;
    request.begin(inputs.length);
    for (const { handle, shape } of inputs) request.writeTensor(handle, shape);
  }
}
