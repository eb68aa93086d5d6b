// Observes one call of a function, and produces a recording if a replay would be equivalent to calling it again.
import {
  backend as getActiveBackend,
  clone,
  getGradient,
  Optimizer,
  type Tensor,
  tidy,
  type Variable,
} from '@tensorflow/tfjs-core';
import type { DataId, TensorContainer, TensorInfo } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import { isOwnKernel } from '../engine/register';
import * as internals from '../tfjs-internals/engine';
import { addIterations, type OptimizerInternals } from '../tfjs-internals/optimizers';
import { canOverride, interceptMethod, type Override, withOverrides } from '../tfjs-internals/patch';
import { AssignmentLog } from './assignments';
import type { Attempt, Guard } from './cache';
import { snapshotOptimizer } from './optimizer-snapshot';
import { type GuardedCalls, type ParameterSource, Recording } from './recording';
import { computeStructureKey, createStructureBuilder, isTensor, isVariable } from './structure';

/**
 * What is recorded. Only under `jit` does a replay skip code of the program. The others are a whole call of a model,
 * and the two parts of a training step whose forward pass runs eagerly.
 */
export type RecordingKind = 'jit' | 'model' | 'backward' | 'update';

let activeRecorder: Recorder | null = null;

/** Returns the recorder whose call is running, if there is one. */
export function getActiveRecorder(): Recorder | null {
  return activeRecorder;
}

export class Recorder {
  private readonly initialVariableData = new Map(internals.listVariables().map((item) => [item, item.dataId]));
  /** A tensor with a lower `id` is external: it existed before the call. */
  private readonly firstTensorId = internals.reserveTensorId();
  /** The external tensors that are parameters, with their indices among the call's arguments. */
  private readonly boundArguments = new Map<Tensor, number>();
  /** The other external tensors that the call has used. They are constants of the recording. */
  private readonly capturedTensors = new Set<Tensor>();
  /** The data that kernels read in place of each source's tensor. The recorder owns a reference to each. */
  private readonly placeholders = new Map<ParameterSource, DataId>();
  private readonly sources: ParameterSource[] = [];
  private readonly assignments = new AssignmentLog();
  private readonly steppedOptimizers: OptimizerInternals[] = [];
  private readonly keptTensors: Tensor[] = [];
  private readonly kernelNames = new Set<string>();
  /** The gradient function of each kernel that ran in a forward pass. */
  private readonly gradients = new Map<string, unknown>();
  private readonly snapshots: Guard[] = [];
  private readonly dependencies = new Map<object, () => Guard>();
  private guardedCalls: GuardedCalls | null = null;
  /** Not null while a guarded function runs. */
  private freeTensorSources: Map<Tensor, ParameterSource> | null = null;
  private abortReason: string | null = null;
  /** True during `addComputedInput`. */
  isComputingInput = false;

  constructor(
    private readonly backend: TenrecBackend,
    readonly kind: RecordingKind,
  ) {}

  /** Gives up the recording. The call continues and returns the same result as without a recorder. */
  abort(reason: string): void {
    this.abortReason ??= reason;
  }

  /** Returns a placeholder with the data of `tensor`, which is the tensor at `index` among the call's arguments. */
  addArgument(tensor: Tensor, index: number): Tensor {
    return this.createPlaceholderTensor(tensor, index);
  }

  /** Makes the external `tensors` the call's arguments. Each becomes a parameter if a kernel reads it. */
  bindArguments(tensors: Tensor[]): void {
    tensors.forEach((tensor, index) => this.boundArguments.set(tensor, index));
  }

  /** Returns a placeholder for the result of `compute`, which may use `Math.random`. Each replay calls `source`. */
  addComputedInput(compute: () => Tensor, source = compute): Tensor {
    this.isComputingInput = true;
    try {
      return this.createPlaceholderTensor(compute(), source);
    } finally {
      this.isComputingInput = false;
    }
  }

  /** Returns true if `tensor` existed before the call. */
  isExternal(tensor: Tensor): boolean {
    return tensor.id < this.firstTensorId;
  }

  /** Makes each replay verify the guarded functions of a model first. */
  setGuardedCalls(guardedCalls: GuardedCalls): void {
    this.guardedCalls = guardedCalls;
  }

  /** Returns the result of `work`, a guarded function, whose kernels read the keys of `freeTensorSources` as inputs. */
  runGuardedFunction<Result>(freeTensorSources: Map<Tensor, ParameterSource>, work: () => Result): Result {
    this.freeTensorSources = freeTensorSources;
    try {
      return work();
    } finally {
      this.freeTensorSources = null;
    }
  }

  /** True in code that each replay runs again, which may therefore depend on JavaScript state. */
  private get isRepeatedByReplay(): boolean {
    return this.isComputingInput || this.freeTensorSources !== null;
  }

  /** Makes the recording depend on the state of `object`. `takeSnapshot` runs once, when the call has ended. */
  addDependency(object: object, takeSnapshot: () => Guard): void {
    if (!this.dependencies.has(object)) this.dependencies.set(object, takeSnapshot);
  }

  /**
   * Returns the result of `work` and the outcome of recording it, or a reason if `work` was not called because it
   * cannot be observed. Like `tidy`, disposes the tensors that `work` creates and does not return.
   */
  record<Result>(work: () => Result, extraOverrides: Override[]): [Result, Attempt<Recording<Result>>] | string {
    const overrides = [...this.createOverrides(), ...extraOverrides];
    const readOnly = overrides.find((override) => !canOverride(override));
    if (readOnly !== undefined) return `the property ${readOnly[1]} is read-only, so its use cannot be observed`;
    let outcome!: [Result, Attempt<Recording<Result>>];
    try {
      tidy(() => {
        const result = this.observe(overrides, work);
        outcome = [result, this.finish(result)];
        this.backend.native.abortRecording();
        this.checkAssignedValues(outcome[1]);
        return result as TensorContainer;
      });
    } finally {
      this.backend.native.abortRecording();
      this.assignments.dispose();
      for (const dataId of this.placeholders.values()) this.backend.disposeData(dataId);
    }
    return outcome;
  }

  private observe<Result>(overrides: Override[], work: () => Result): Result {
    const { backend } = this;
    const variableData = new Set(this.initialVariableData.values());
    const outerRecorder = activeRecorder;
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    activeRecorder = this;
    backend.substitute = (tensor) => this.resolveKernelInput(tensor as Tensor);
    backend.onRead = (dataId) => {
      if (dataId === null) this.abort('it passes tensors to a SavedModel or an image encoder, or shares GPU memory');
      else if (variableData.has(dataId)) this.abort('it reads the data of a variable');
    };
    try {
      return withOverrides(overrides, work);
    } finally {
      backend.substitute = backend.onRead = null;
      activeRecorder = outerRecorder;
    }
  }

  private createPlaceholder({ dataId }: TensorInfo, source: ParameterSource): DataId {
    const { handle, dtype, elementCount } = this.backend.getEntry(dataId);
    this.sources.push(source);
    const placeholder = this.backend.native.recordParameter(handle, typeof source === 'object');
    return this.backend.registerHandle(placeholder, dtype, elementCount);
  }

  private createPlaceholderTensor(tensor: Tensor, source: ParameterSource): Tensor {
    const { shape, dtype } = tensor;
    return internals.createTensor({ dataId: this.createPlaceholder(tensor, source), shape, dtype });
  }

  /** Returns what supplies `tensor` on a replay, or undefined if it is a constant or is computed by the call. */
  private findSource(tensor: Tensor): ParameterSource | undefined {
    if (this.isComputingInput) return undefined;
    if (this.freeTensorSources !== null && !isVariable(tensor)) return this.freeTensorSources.get(tensor);
    if (!this.isExternal(tensor)) return undefined;
    const argumentIndex = this.boundArguments.get(tensor);
    if (argumentIndex !== undefined) return argumentIndex;
    if (this.kind === 'backward') this.abort('a gradient function uses a tensor that is not on the tape');
    const variable = tensor as Variable;
    if (this.initialVariableData.has(variable)) return this.assignments.has(variable) ? undefined : variable;
    this.capturedTensors.add(tensor);
    return undefined;
  }

  private resolveKernelInput(tensor: Tensor): DataId {
    const source = this.findSource(tensor);
    if (source === undefined) return tensor.dataId;
    if (!this.placeholders.has(source)) this.placeholders.set(source, this.createPlaceholder(tensor, source));
    return this.placeholders.get(source)!;
  }

  private onKernel(kernelName: string): void {
    if (getActiveBackend() !== this.backend) this.abort('it changes the backend');
    if (!isOwnKernel(kernelName)) this.abort(`it runs the kernel ${kernelName}, which is not Tenrec's own`);
    this.kernelNames.add(kernelName);
    if (!internals.isInForwardPass()) return;
    this.gradients.set(kernelName, getGradient(kernelName)?.gradFunc);
    if (this.kind !== 'jit' && !internals.hasBuiltInGradient(kernelName)) {
      this.abort(`the gradient of ${kernelName} is not built-in`);
    }
  }

  /** Returns `value`, or a clone if it is external: sharing its data would bypass `resolveKernelInput`. */
  private cloneIfExternal(value: Tensor): Tensor {
    return isTensor(value) && this.isExternal(value) ? clone(value) : value;
  }

  private createOverrides(): Override[] {
    return [
      // TF.js seeds its random ops from `Math.random`, and their results would otherwise look like constants.
      interceptMethod(Math, 'random', (_, random) => {
        if (!this.isRepeatedByReplay) this.abort('it calls Math.random, as an unseeded random op does');
        return random();
      }),
      // Under IS_TEST, TF.js takes a placeholder that is created during a kernel for a leak.
      interceptMethod(this.backend, 'numDataIds', (_, countDataIds) => countDataIds() - this.placeholders.size),
      internals.interceptEngineMethod('runKernel', (runKernel, kernelName, inputs, attrs) => {
        this.onKernel(kernelName);
        return runKernel(kernelName, inputs, attrs);
      }),
      internals.interceptEngineMethod('keep', (keep, tensor) => {
        this.keptTensors.push(tensor);
        return keep(tensor);
      }),
      ...internals.interceptTensorReads((tensor) => this.onTensorRead(tensor)),
      ...this.createVariableOverrides(),
      ...this.createOptimizerOverrides(),
    ];
  }

  private onTensorRead(tensor: Tensor): void {
    // A guarded function reads its free tensors again on each replay.
    if (this.freeTensorSources !== null && !isVariable(tensor)) return;
    if (this.findSource(tensor) !== undefined) this.abort('it reads the data of a variable or an argument');
  }

  private createVariableOverrides(): Override[] {
    const onVariableWrite = (): void => {
      if (this.freeTensorSources !== null) this.abort('a function of the program creates or assigns a variable');
    };
    return [
      internals.interceptEngineMethod('makeVariable', (makeVariable, initialValue, ...rest) => {
        onVariableWrite();
        return makeVariable(this.cloneIfExternal(initialValue), ...rest);
      }),
      internals.interceptAssignments((variable, assign, value) => {
        onVariableWrite();
        const localValue = this.cloneIfExternal(value);
        if (this.initialVariableData.has(variable)) this.assignments.add(variable);
        assign(localValue);
      }),
    ];
  }

  private createOptimizerOverrides(): Override[] {
    const onIterationsRead = (): void => {
      if (!this.isRepeatedByReplay) this.abort('it reads optimizer.iterations');
    };
    function getIterations(this: OptimizerInternals): number {
      onIterationsRead();
      return this.iterations_ ?? 0;
    }
    return [
      interceptMethod(Optimizer.prototype as unknown as OptimizerInternals, 'incrementIterations', (optimizer) => {
        addIterations(optimizer, 1);
        this.steppedOptimizers.push(optimizer);
        // A jitted function may itself assign the hyperparameters, so there they cannot be inputs.
        this.snapshots.push(snapshotOptimizer(optimizer, this.kind !== 'jit'));
      }),
      [Optimizer.prototype, 'iterations', { get: getIterations }],
    ];
  }

  /** Returns why the finished call cannot be replayed, or null. `outputs` are the tensors of its result. */
  private findUnrepeatableEffect(outputs: Tensor[]): string | null {
    if (this.keptTensors.some((tensor) => !tensor.isDisposed)) return 'it keeps a tensor, as a stateful layer does';
    const createdTensors = new Set(internals.listScopeTensors());
    if (outputs.some((tensor) => tensor.kept || !createdTensors.has(tensor))) {
      return 'it returns a tensor that it did not create';
    }
    for (const [variable, dataId] of this.initialVariableData) {
      if (variable.dataId !== dataId && !this.assignments.has(variable)) return 'it bypasses Variable.assign';
    }
    return null;
  }

  private finish<Result>(result: Result): Attempt<Recording<Result>> {
    const { backend, initialVariableData } = this;
    const tensors: Tensor[] = [];
    if (computeStructureKey(result, tensors) === null) {
      this.abort('its result holds a disposed tensor, a function or a class instance');
    }
    // A replay calls the guarded functions again, so it stays correct if they behave differently later.
    const retry = this.guardedCalls === null ? 'never' : 'rarely';
    if (this.abortReason !== null) return { reason: this.abortReason, retry };
    const variables = internals.listVariables();
    // The first call of an optimizer or a layer creates its variables, and later calls do not.
    if (variables.length !== initialVariableData.size || !variables.every((item) => initialVariableData.has(item))) {
      return { reason: 'it creates or disposes variables', retry: 'soon' };
    }
    const effect = this.findUnrepeatableEffect(tensors);
    if (effect !== null) return { reason: effect, retry };
    const distinctTensors = [...new Set(tensors)];
    const assignedVariables = this.assignments.variables;
    const outputs = [...distinctTensors, ...assignedVariables];
    const handles = outputs.map(({ dataId }) => backend.getEntry(dataId).handle);
    backend.native.request.begin(outputs.length);
    outputs.forEach(({ shape }, index) => backend.native.request.writeTensor(handles[index], shape));
    const handle = backend.native.finishRecording();
    if (handle === null) {
      return { reason: 'it reads computed data, has string inputs or outputs, or is too long', retry };
    }
    const item = new Recording(backend, handle, {
      sources: this.sources,
      outputIndices: tensors.map((tensor) => distinctTensors.indexOf(tensor)),
      buildResult: createStructureBuilder(result),
      assignedVariables,
      steppedOptimizers: this.steppedOptimizers,
      guards: this.createGuards(),
      guardedCalls: this.guardedCalls,
      assignsInBackground: this.kind === 'update',
    });
    return { item };
  }

  private createGuards(): (() => boolean)[] {
    const variables = this.sources.filter(isVariable);
    const snapshots = [...this.snapshots, ...Array.from(this.dependencies.values(), (takeSnapshot) => takeSnapshot())];
    const tensors = [...new Set([...this.capturedTensors, ...variables, ...this.assignments.variables])];
    return createGuards(tensors, snapshots, [...this.kernelNames], [...this.gradients], variables);
  }

  /** Throws if an assigned value depends on an index out of range, after rolling back the effects of the call. */
  private checkAssignedValues(attempt: Attempt<Recording<unknown>>): void {
    try {
      for (const { dataId } of this.assignments.variables) this.backend.checkIndices(dataId);
    } catch (error) {
      this.assignments.rollBack();
      for (const optimizer of this.steppedOptimizers) addIterations(optimizer, -1);
      if ('item' in attempt) attempt.item.dispose();
      throw error;
    }
  }
}

/** Returns the guards of a recording. They are created outside `Recorder` so that they do not keep it alive. */
function createGuards(
  tensors: Tensor[],
  snapshots: Guard[],
  kernelNames: string[],
  gradients: [kernelName: string, gradient: unknown][],
  variables: Variable[],
): (() => boolean)[] {
  const guards = [
    () => !tensors.some((tensor) => tensor.isDisposed),
    () => snapshots.every((snapshot) => snapshot.isCurrent()),
    () => kernelNames.every(isOwnKernel),
  ];
  if (gradients.length === 0) return guards;
  const trainableFlags = variables.map((variable) => variable.trainable);
  return [
    ...guards,
    () => gradients.every(([kernelName, gradient]) => getGradient(kernelName)?.gradFunc === gradient),
    () => variables.every((variable, index) => variable.trainable === trainableFlags[index]),
  ];
}
