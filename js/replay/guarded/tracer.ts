// Builds the trace of a model's guarded functions while the model is recorded.
//
// A guarded function is the program's own code inside a model, such as a custom layer or a loss: see `trace.ts`.
import type { Tensor } from '@tensorflow/tfjs-core';
import * as internals from '../../tfjs-internals/engine';
import { type Override, withOverrides } from '../../tfjs-internals/patch';
import type { Recorder } from '../recorder';
import { collectTensors, computeStructureKey, createStructureBuilder, isTensor } from '../structure';
import { isPureCustomGradient } from '../tape-key';
import { TensorIndex } from './trace';
import type { GuardedFunction, HookInstaller, ModelHooks, Trace, TracedStep, TracedTensor } from './trace';

/** Returns the function through which a recording reads the input `inputIndex` of `trace`. */
function createInputSource(trace: Trace, inputIndex: number): () => Tensor {
  return () => trace.inputs[inputIndex];
}

export class Tracer implements ModelHooks {
  readonly trace: Trace;
  private readonly tensors = new TensorIndex((tensor) => this.addFreeTensor(tensor));
  private readonly freeTensorSources = new Map<Tensor, () => Tensor>();
  private inputCount = 0;
  /** While a guarded function runs, a lower bound of the `id` of each tensor that it has created. */
  private firstLocalTensorId: number | null = null;

  constructor(
    private readonly recorder: Recorder,
    installHooks: HookInstaller,
    isTraining: boolean,
  ) {
    this.trace = { events: [], isTraining, installHooks, inputs: [] };
  }

  sample(sampler: () => Tensor): Tensor {
    if (this.firstLocalTensorId !== null)
      this.recorder.abort('a function of the program calls a noise layer of the model');
    this.trace.events.push(sampler);
    return this.recorder.addComputedInput(sampler, createInputSource(this.trace, this.inputCount++));
  }

  callGuarded(fn: GuardedFunction, thisArg: unknown, args: unknown[]): unknown {
    const argumentsKey = this.firstLocalTensorId === null ? computeStructureKey(args, []) : undefined;
    // A nested call is part of the trace of the enclosing one.
    if (argumentsKey === undefined) return fn.apply(thisArg, args);
    if (argumentsKey === null) return this.abortAnd('has unsupported arguments', fn.apply(thisArg, args));
    const argumentTensors = collectTensors(args).map((tensor) => this.addTensor(tensor));
    const buildArguments = createStructureBuilder(args);
    const steps: TracedStep[] = [];
    const result = this.traceSteps(steps, () => fn.apply(thisArg, args));
    if (computeStructureKey(args, []) !== argumentsKey) return this.abortAnd('changes its arguments', result);
    const resultTensors: Tensor[] = [];
    const resultKey = computeStructureKey(result, resultTensors);
    const resultIndices = resultTensors.map((tensor) =>
      this.freeTensorSources.has(tensor) ? undefined : this.tensors.find(tensor),
    );
    if (resultKey === null || !resultIndices.every((index) => index !== undefined)) {
      return this.abortAnd('returns a value that no kernel has computed', result);
    }
    const buildResult = createStructureBuilder(result);
    this.trace.events.push({
      fn,
      thisArg,
      argumentsKey,
      argumentTensors,
      buildArguments,
      steps,
      resultKey,
      resultIndices,
      buildResult,
    });
    return result;
  }

  private abortAnd<Result>(behavior: string, result: Result): Result {
    this.recorder.abort(`a function of the program ${behavior}`);
    return result;
  }

  private addTensor(tensor: Tensor): TracedTensor {
    // A placeholder has no mask attached.
    if (internals.hasKerasMask(tensor)) this.abortAnd('receives a tensor with a mask', null);
    return {
      index: this.tensors.find(tensor) ?? this.tensors.add(tensor),
      shape: [...tensor.shape],
      dtype: tensor.dtype,
    };
  }

  private addFreeTensor(tensor: Tensor): void {
    if (tensor.id < this.firstLocalTensorId! && !this.recorder.isExternal(tensor)) {
      this.abortAnd('uses a tensor of the model that it did not receive', null);
    }
    this.freeTensorSources.set(tensor, createInputSource(this.trace, this.inputCount++));
  }

  /** Returns the result of `work`, and appends its kernel calls and tape nodes to `steps`. */
  private traceSteps(steps: TracedStep[], work: () => unknown): unknown {
    this.firstLocalTensorId = internals.reserveTensorId();
    try {
      return this.recorder.runGuardedFunction(this.freeTensorSources, () =>
        withOverrides(this.createOverrides(steps), work),
      );
    } finally {
      this.firstLocalTensorId = null;
    }
  }

  private createOverrides(steps: TracedStep[]): Override[] {
    const gradientDepth = this.trace.isTraining ? 1 : 0;
    // What TF.js does inside `runKernel`, such as cloning for the tape, is not part of the trace.
    let isInRunKernel = false;
    return [
      internals.interceptEngineMethod('runKernel', (runKernel, kernelName, inputs, attrs) => {
        if (isInRunKernel) return runKernel(kernelName, inputs, attrs);
        if (internals.getGradientDepth() !== gradientDepth) this.abortAnd('computes a gradient', null);
        const areTensors = Object.values(inputs).every(
          (input) => input == null || (isTensor(input) && !input.isDisposed),
        );
        const key = areTensors ? this.tensors.computeKernelKey(kernelName, inputs, attrs) : null;
        if (key === null) this.abortAnd(`passes unsupported arguments to ${kernelName}`, null);
        isInRunKernel = true;
        try {
          const result = runKernel(kernelName, inputs, attrs);
          const outputs = [result].flat().map((output) => this.addTensor(output));
          steps.push({ key: key!, outputs, returnsList: Array.isArray(result) });
          return result;
        } catch (error) {
          // The function may catch the error, which a replay would not throw.
          throw this.abortAnd(`runs ${kernelName}, which throws`, error);
        } finally {
          isInRunKernel = false;
        }
      }),
      internals.interceptEngineMethod('addTapeNode', (addTapeNode, ...args) => {
        addTapeNode(...args);
        if (isInRunKernel) return;
        const node = internals.getActiveTape().at(-1)!;
        if (!internals.isInKernel() && !isPureCustomGradient(node)) this.abortAnd('uses customGrad', null);
        steps.push({ key: this.tensors.computeTapeNodeKey(node), outputs: [], returnsList: false });
      }),
    ];
  }
}
