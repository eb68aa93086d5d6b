// A recorded call, and its replay.
import { dispose, type Tensor, type TensorInfo, tidy, type Variable } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import type { Handle } from '../engine/calls';
import type { NativeSession } from '../engine/session';
import { createTensor } from '../tfjs-internals/engine';
import { addIterations, type OptimizerInternals } from '../tfjs-internals/optimizers';
import type { Replayable } from './cache';
import type { Trace } from './guarded/trace';
import type { StateSnapshot } from './snapshot';
import type { StructureBuilder } from './structure';

/**
 * What supplies a parameter of the native recording: the index of a tensor among the call's arguments, a variable, or
 * a function that each replay calls inside a `tidy`.
 */
export type ParameterSource = number | Variable | (() => Tensor);

/** The trace of a model's guarded functions, and the state of the rest of the model. */
export interface GuardedCalls {
  trace: Trace;
  snapshot: StateSnapshot;
}

/** The JavaScript side of a recording. */
export interface RecordingSignature<Result> {
  sources: ParameterSource[];
  /** For each tensor of the result, its index among the native outputs. */
  outputIndices: number[];
  buildResult: StructureBuilder<Result>;
  /** The variables that are assigned the last native outputs. */
  assignedVariables: Variable[];
  /** The optimizer of each step that the call took. */
  steppedOptimizers: OptimizerInternals[];
  /** Each returns false once the recording no longer equals the function. */
  guards: (() => boolean)[];
  guardedCalls: GuardedCalls | null;
  /** Whether the program is expected to run much JavaScript before it reads the assigned variables. */
  assignsInBackground: boolean;
}

/** A single divergence, such as for an occasional log, keeps the recording. This many in a row replace it. */
const MAX_DIVERGENCES = 2;

const finalizer = new FinalizationRegistry<[NativeSession, Handle]>(([session, handle]) =>
  session.freeRecording(handle),
);

export class Recording<Result> implements Replayable {
  readonly guardedCalls: GuardedCalls | null;
  /** The number of consecutive calls in which a guarded function has diverged from the trace. */
  divergenceCount = 0;
  /** Whether a replay changes variables or optimizers. */
  private readonly hasEffects: boolean;
  private readonly hasComputedSources: boolean;

  constructor(
    private readonly backend: TenrecBackend,
    private readonly handle: Handle,
    private readonly signature: RecordingSignature<Result>,
  ) {
    this.guardedCalls = signature.guardedCalls;
    this.hasEffects = signature.assignedVariables.length > 0 || signature.steppedOptimizers.length > 0;
    this.hasComputedSources = signature.sources.some((source) => typeof source === 'function');
    finalizer.register(this, [backend.native, handle], this);
  }

  /** Whether an additional replay is unobservable. */
  get isPure(): boolean {
    return !this.hasEffects && !this.hasComputedSources;
  }

  getSizeBytes(): number {
    return this.backend.native.getRecordingBytes(this.handle);
  }

  isCurrent(backend: TenrecBackend): boolean {
    if (this.divergenceCount >= MAX_DIVERGENCES) return false;
    return backend === this.backend && this.signature.guards.every((guard) => guard());
  }

  /** Returns the result for the argument tensors `inputs`, and repeats the assignments and the optimizer steps. */
  replay(inputs: Tensor[]): Result {
    const { backend, signature } = this;
    const { assignedVariables, outputIndices } = signature;
    let infos: TensorInfo[] = [];
    if (this.hasComputedSources) tidy(() => void (infos = this.runNative(inputs)));
    else infos = this.runNative(inputs);
    const outputs = infos.map((info) => createTensor(info));
    if (this.hasEffects) this.checkIndices(outputs);
    for (const optimizer of signature.steppedOptimizers) addIterations(optimizer, 1);
    outputs.splice(outputs.length - assignedVariables.length).forEach((value, index) => {
      assignedVariables[index].assign(value);
      value.dispose();
    });
    if (assignedVariables.length === 0) {
      for (const { dataId } of outputs) backend.backgroundQueue?.add(backend.getEntry(dataId));
    } else if (!signature.assignsInBackground) backend.backgroundQueue?.clear();
    let tensorIndex = 0;
    return signature.buildResult(() => outputs[outputIndices[tensorIndex++]]);
  }

  dispose(): void {
    finalizer.unregister(this);
    this.backend.native.freeRecording(this.handle);
  }

  private runNative(inputs: Tensor[]): TensorInfo[] {
    const { backend } = this;
    const handles = this.signature.sources.map((source) => {
      const tensor = typeof source === 'number' ? inputs[source] : typeof source === 'function' ? source() : source;
      return backend.getEntry(tensor.dataId).handle;
    });
    backend.native.request.writeList(handles);
    return backend.decodeOutputs(backend.native.replay(this.handle), []);
  }

  /** Throws for an index out of range before any variable is assigned, and then disposes `outputs`. */
  private checkIndices(outputs: Tensor[]): void {
    try {
      const assignedValues = outputs.slice(outputs.length - this.signature.assignedVariables.length);
      for (const { dataId } of assignedValues) this.backend.checkIndices(dataId);
    } catch (error) {
      dispose(outputs);
      throw error;
    }
  }
}
