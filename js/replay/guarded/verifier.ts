// Runs the guarded functions of a recording on placeholders, and compares what they do with the trace.
//
// A guarded function is the program's own code inside a model, such as a custom layer or a loss: see `trace.ts`.
import { dispose, env, type NamedAttrMap, type Tensor } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../../engine/backend';
import * as internals from '../../tfjs-internals/engine';
import type { TapeNode } from '../../tfjs-internals/engine';
import { findPropertyOwner, type Override } from '../../tfjs-internals/patch';
import { computeStructureKey, isVariable } from '../structure';
import { Placeholders } from './placeholders';
import { type CallLog, type Progress, Recovery, type ResumableCall } from './recovery';
import { TensorIndex, type Trace, type TracedCall, type TracedStep, type TracedTensor } from './trace';

export class Verifier {
  /** Set at the first difference from the trace, after which the guarded function continues on real tensors. */
  recovery: Recovery | null = null;
  /** The samples and the free tensors, in the order of `Trace.inputs`. The verifier owns them. */
  readonly inputs: Tensor[] = [];
  private readonly tensors = new TensorIndex((tensor, index) => this.addFreeTensor(tensor, index));
  private readonly placeholders = new Placeholders(() => this.diverge('read the data of a tensor'));
  private readonly progress: Progress = { calls: [], samples: [], freeTensors: [], tensors: this.tensors };
  /** The placeholders by their indices in the trace. */
  private readonly placeholdersByIndex: Tensor[] = [];
  /** The tensors that `customGrad` has saved. They are kept until the end of the call. */
  private readonly savedTensors = new Set<Tensor>();
  /** The log of the guarded function that is running, until it diverges. */
  private log: CallLog | null = null;
  /** Set if a free tensor shares the data of a placeholder, so that it cannot be an input. */
  private hasPlaceholderAlias = false;

  constructor(
    private readonly trace: Trace,
    private readonly call: ResumableCall,
  ) {}

  /** Returns the overrides that must be applied during `run`. */
  createOverrides(backend: TenrecBackend): Override[] {
    const overrides = [
      internals.interceptEngineMethod(
        'runKernel',
        (runKernel, kernelName, inputs, attrs) =>
          this.matchKernel(kernelName, inputs, attrs) ?? runKernel(kernelName, inputs, attrs),
      ),
      internals.interceptEngineMethod('addTapeNode', (addTapeNode, ...args) => {
        addTapeNode(...args);
        this.matchTapeNode();
      }),
      internals.interceptEngineMethod('makeVariable', (makeVariable, ...args) => {
        this.diverge('created a variable');
        return makeVariable(...args);
      }),
      internals.interceptAssignments((_, assign, value) => {
        this.diverge('assigned a variable');
        assign(value);
      }),
      // The model may have assigned a variable before this point, so reading one needs the real state too.
      ...internals.interceptTensorReads((tensor) => {
        if (isVariable(tensor) || this.placeholders.stores(tensor)) this.diverge('read the data of a tensor');
      }),
    ];
    // Under IS_TEST, TF.js takes a free tensor that is retained during `customGrad` for a leak.
    if (env().getBool('IS_TEST'))
      overrides.push([findPropertyOwner(backend, 'numDataIds'), 'numDataIds', { value: () => 0 }]);
    return overrides;
  }

  /** Runs the events of the trace in order, until one diverges. `hasStateChanged` runs after each guarded call. */
  run(hasStateChanged: (isLastEvent: boolean) => boolean): void {
    const { events } = this.trace;
    const lastCall = events.findLast((event) => typeof event !== 'function');
    for (const event of events) {
      if (typeof event === 'function') {
        const sample = internals.runWithoutTape(event);
        this.progress.samples.push(sample);
        this.inputs.push(sample);
      } else this.runCall(event, () => hasStateChanged(event === lastCall));
      if (this.recovery !== null) return;
    }
  }

  dispose(): void {
    dispose(this.inputs);
    for (const tensor of this.savedTensors) tensor.dispose();
    this.recovery?.dispose();
  }

  private runCall(call: TracedCall, hasStateChanged: () => boolean): void {
    let argumentIndex = 0;
    const args = call.buildArguments(() => this.getArgument(call.argumentTensors[argumentIndex++]));
    const log: CallLog = { call, args, steps: [], result: undefined };
    this.progress.calls.push((this.log = log));
    log.result = call.fn.apply(call.thisArg, args);
    if (this.recovery !== null) return;
    if (log.steps.length !== call.steps.length || !this.isExpectedResult(log)) this.diverge('ran other kernels');
    else if (computeStructureKey(args, []) !== call.argumentsKey) this.diverge('changed its arguments');
    else if (this.placeholders.isAnyKept(this.savedTensors)) this.diverge('kept a tensor');
    else if (hasStateChanged()) this.diverge('changed the model');
    this.log = null;
  }

  private isExpectedResult({ call, result }: CallLog): boolean {
    const tensors: Tensor[] = [];
    if (computeStructureKey(result, tensors) !== call.resultKey) return false;
    return tensors.every((tensor, position) => this.tensors.find(tensor) === call.resultIndices[position]);
  }

  private getArgument(traced: TracedTensor): Tensor {
    const existing = this.placeholdersByIndex[traced.index] as Tensor | undefined;
    return existing?.isDisposed === false ? existing : this.createPlaceholder(traced);
  }

  private createPlaceholder(traced: TracedTensor): Tensor {
    const placeholder = this.placeholders.create(traced);
    this.tensors.add(placeholder, traced.index);
    return (this.placeholdersByIndex[traced.index] = placeholder);
  }

  private addFreeTensor(tensor: Tensor, index: number): void {
    this.hasPlaceholderAlias ||= this.placeholders.stores(tensor);
    if (!this.hasPlaceholderAlias) this.inputs.push((this.progress.freeTensors[index] = internals.retainData(tensor)));
  }

  /** Returns the next step of the trace if it has `key`. Otherwise diverges. */
  private matchStep(log: CallLog, key: string | null): TracedStep | null {
    const step = log.call.steps.at(log.steps.length);
    if (step?.key === key && !this.hasPlaceholderAlias) return step;
    this.diverge('ran other kernels');
    return null;
  }

  /** Returns placeholders for the outputs of the kernel, or null if it must really run. */
  private matchKernel(kernelName: string, inputs: TapeNode['inputs'], attrs?: NamedAttrMap): Tensor | Tensor[] | null {
    const { log } = this;
    const step = log && this.matchStep(log, this.tensors.computeKernelKey(kernelName, inputs, attrs));
    if (log === null || step === null) return null;
    // The caller can reuse `inputs`, which is an array for a kernel such as Concat.
    const inputsCopy = Object.assign(Array.isArray(inputs) ? [] : {}, inputs);
    log.steps.push({ kernelName, inputs: inputsCopy, attrs, isOnTape: !internals.isInKernel(), outputs: step.outputs });
    const outputs = step.outputs.map((output) => this.createPlaceholder(output));
    return step.returnsList ? outputs : outputs[0];
  }

  private matchTapeNode(): void {
    const { log } = this;
    if (log === null) return;
    const node = internals.getActiveTape().at(-1)!;
    for (const tensor of node.saved) this.savedTensors.add(tensor);
    const isExpected = log.call.steps.at(log.steps.length)?.key === this.tensors.computeTapeNodeKey(node);
    log.steps.push({ node });
    if (!isExpected) this.diverge('ran other kernels');
  }

  /** Gives the placeholders real values, so that the running function continues eagerly. */
  private diverge(behavior: string): void {
    if (this.log === null) return;
    this.log = null;
    this.recovery = new Recovery(this.trace, this.progress, this.call, `a function of the program ${behavior}`);
    this.placeholders.bind(this.recovery.computeValues());
  }
}
