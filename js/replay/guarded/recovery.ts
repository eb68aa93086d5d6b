// Finishes a call eagerly after a guarded function has diverged from its trace, without running any guarded function
// twice or drawing any random number twice. It takes two passes through TF.js's code for the model:
//
// 1. At the point of divergence, `computeValues` runs the model up to the diverging function, with the logged kernels in
//    place of the guarded functions. That gives the placeholders real values and puts them on the gradient tape.
// 2. When the function has returned, `finish` runs the whole call, with the results of the first pass in place of the
//    guarded functions that have run. Gradients reach the variables through the tapes of both passes.
//
// A guarded function is the program's own code inside a model, such as a custom layer or a loss: see `trace.ts`.
import { clone, keep, type NamedAttrMap, type Tensor } from '@tensorflow/tfjs-core';
import * as internals from '../../tfjs-internals/engine';
import type { TapeNode } from '../../tfjs-internals/engine';
import { withOverrides } from '../../tfjs-internals/patch';
import type { StateSnapshot } from '../snapshot';
import { collectTensors, isPlainObject } from '../structure';
import type { ModelHooks, TensorIndex, Trace, TracedCall, TracedTensor } from './trace';

interface LoggedKernel {
  kernelName: string;
  inputs: TapeNode['inputs'];
  attrs?: NamedAttrMap;
  isOnTape: boolean;
  outputs: TracedTensor[];
}

/** What one guarded function has done on placeholders. */
export interface CallLog {
  call: TracedCall;
  args: unknown[];
  steps: (LoggedKernel | { node: TapeNode })[];
  result: unknown;
}

/** What has run on placeholders. The last of `calls` is the one that diverged. */
export interface Progress {
  calls: CallLog[];
  samples: Tensor[];
  /** The tensors that the functions create from JavaScript values or take from outside, by index in the trace. */
  freeTensors: Tensor[];
  tensors: TensorIndex;
}

/** The call that was being replayed. */
export interface ResumableCall {
  runEagerly(): unknown;
  /** The state of the model at the start of the call. */
  snapshot: StateSnapshot;
}

/** Thrown to leave TF.js's code at the end of the first pass. */
const END_OF_PASS = new Error('end of the first pass');

export class Recovery {
  /** The real tensors, by index in the trace. */
  private readonly values: Tensor[];
  /** The tensors that were kept during the first pass, by TF.js or by this class. */
  private readonly keptTensors: Tensor[] = [];

  constructor(
    private readonly trace: Trace,
    private readonly progress: Progress,
    private readonly call: ResumableCall,
    readonly reason: string,
  ) {
    this.values = [...progress.freeTensors];
  }

  /** Runs the first pass, and returns the real tensors by index in the trace. */
  computeValues(): Tensor[] {
    const { calls } = this.progress;
    let callIndex = 0;
    const hooks = this.createHooks((_fn, _thisArg, args) => {
      const log = calls[callIndex++];
      this.runLoggedSteps(log, args);
      if (callIndex === calls.length) throw END_OF_PASS;
      return this.buildResult(log);
    });
    const collectKept = internals.interceptEngineMethod('keep', (keepTensor, tensor) => {
      this.keptTensors.push(tensor);
      return keepTensor(tensor);
    });
    // The logged nodes return to the tape in order with those of the real kernels.
    if (this.trace.isTraining) internals.getActiveTape().length = 0;
    const reapplyChanges = this.call.snapshot.revertChanges();
    try {
      const runPass = () =>
        withOverrides([collectKept, ...this.trace.installHooks(hooks)], () => this.call.runEagerly());
      const [gradientDepth, kernelDepth] = [this.trace.isTraining ? 1 : 0, 0];
      internals.runAtDepth(gradientDepth, kernelDepth, runPass);
    } catch (error) {
      if (error !== END_OF_PASS) throw error;
    } finally {
      reapplyChanges();
    }
    return this.values;
  }

  /** Runs the second pass, and returns the result of the call. `tape` is the gradient tape of the first pass. */
  finish(tape: TapeNode[]): unknown {
    const { calls } = this.progress;
    let callIndex = 0;
    let reapplyChanges: (() => void) | null = this.call.snapshot.revertChanges();
    const hooks = this.createHooks((fn, thisArg, args) => {
      if (reapplyChanges === null) return fn.apply(thisArg, args);
      const log = calls[callIndex++];
      if (callIndex < calls.length) return this.buildResult(log);
      reapplyChanges();
      reapplyChanges = null;
      if (this.trace.isTraining) internals.setActiveTape([...tape, ...internals.getActiveTape()]);
      copyOptionChanges(log.args, args);
      return log.result;
    });
    // The first pass has made the assignments that precede the diverging function.
    const skipAssignments = internals.interceptAssignments((_, assign, value) => {
      if (reapplyChanges === null) assign(value);
    });
    try {
      return withOverrides([skipAssignments, ...this.trace.installHooks(hooks)], () => this.call.runEagerly());
    } finally {
      reapplyChanges?.();
    }
  }

  dispose(): void {
    for (const tensor of this.keptTensors) tensor.dispose();
  }

  /** Returns hooks that repeat the samples that have been drawn, and then draw new ones. */
  private createHooks(callGuarded: ModelHooks['callGuarded']): ModelHooks {
    const samples = [...this.progress.samples];
    return { callGuarded, sample: (sampler) => (samples.length > 0 ? clone(samples.shift()!) : sampler()) };
  }

  /** The model may dispose a result, so it gets clones. */
  private buildResult({ call }: CallLog): unknown {
    let position = 0;
    return call.buildResult(() => clone(this.values[call.resultIndices[position++]]));
  }

  private runLoggedSteps({ call, steps }: CallLog, args: unknown[]): void {
    const { values } = this;
    collectTensors(args).forEach((tensor, position) => {
      values[call.argumentTensors[position].index] ??= keep(clone(tensor));
    });
    for (const step of steps) {
      if ('node' in step) {
        internals.getActiveTape().push(step.node);
        continue;
      }
      const inputs = Object.assign(Array.isArray(step.inputs) ? [] : {}, step.inputs);
      for (const [name, input] of Object.entries(step.inputs)) {
        const index = input == null ? undefined : this.progress.tensors.find(input);
        if (index !== undefined) inputs[name] = values[index];
      }
      const run = () => internals.runKernel(step.kernelName, inputs, step.attrs);
      const outputs = [step.isOnTape ? run() : internals.runWithoutTape(run)].flat();
      step.outputs.forEach(({ index }, position) => (values[index] = keep(outputs[position])));
    }
  }
}

/** Copies to `args` the properties that the diverging function set in its option objects, which later layers share. */
function copyOptionChanges(changedArgs: unknown[], args: unknown[]): void {
  changedArgs.forEach((changed, index) => {
    if (typeof changed === 'object' && changed !== null && isPlainObject(changed)) Object.assign(args[index]!, changed);
  });
}
