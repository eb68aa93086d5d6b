// The trace of the guarded functions of a recording.
//
// A guarded function is code of the program that a model calls, such as a custom layer or a loss. It may depend on any
// JavaScript state, so every replay calls it again, on placeholders, and compares its kernels with the trace. A tensor
// that it creates from JavaScript values, or takes from outside, is a free tensor: an input of the recording.
import type { DataType, NamedAttrMap, Tensor } from '@tensorflow/tfjs-core';
import * as internals from '../../tfjs-internals/engine';
import type { TapeNode } from '../../tfjs-internals/engine';
import type { Override } from '../../tfjs-internals/patch';
import { computeAttributeKey } from '../attribute-key';
import { isVariable, type StructureBuilder } from '../structure';

export type GuardedFunction = (this: unknown, ...args: unknown[]) => unknown;

/** Receives what a model does outside its deterministic built-in code. */
export interface ModelHooks {
  /** Runs in place of `fn.apply(thisArg, args)`. */
  callGuarded(fn: GuardedFunction, thisArg: unknown, args: unknown[]): unknown;
  /** Runs in place of `sampler()`, which draws the random numbers of a built-in layer. */
  sample(sampler: () => Tensor): Tensor;
}

/** Returns the overrides that route one call of a model through `hooks`. */
export type HookInstaller = (hooks: ModelHooks) => Override[];

/** A tensor that a guarded function receives or that a kernel returns. `index` is its `TensorIndex` entry. */
export interface TracedTensor {
  index: number;
  shape: number[];
  dtype: DataType;
}

/** A kernel call, or a node that `customGrad` adds to the gradient tape. */
export interface TracedStep {
  key: string;
  outputs: TracedTensor[];
  returnsList: boolean;
}

export interface TracedCall {
  fn: GuardedFunction;
  thisArg: unknown;
  /** The structure key of the arguments, which the function must not change. */
  argumentsKey: string;
  argumentTensors: TracedTensor[];
  buildArguments: StructureBuilder<unknown[]>;
  steps: TracedStep[];
  resultKey: string;
  resultIndices: number[];
  buildResult: StructureBuilder<unknown>;
}

export interface Trace {
  /** The guarded calls and the samplers of random numbers, in the order in which the model reaches them. */
  events: (TracedCall | (() => Tensor))[];
  /** Whether the calls are part of the forward pass of a training step. */
  isTraining: boolean;
  installHooks: HookInstaller;
  /** During a replay, the samples and the free tensors in order of appearance. The recording reads them from here. */
  inputs: Tensor[];
}

/** Numbers the tensors of a trace in order of appearance, and computes the keys by which steps are compared. */
export class TensorIndex {
  private readonly indicesById = new Map<number, number>();
  private count = 0;

  /** `onFreeTensor` is called at the first use of a tensor that is neither indexed nor a variable. */
  constructor(private readonly onFreeTensor: (tensor: Tensor, index: number) => void) {}

  find(tensor: Tensor): number | undefined {
    return this.indicesById.get(tensor.id);
  }

  /** Gives `tensor` the index `index`, by default the next unused one, and returns it. */
  add(tensor: Tensor, index = this.count): number {
    this.indicesById.set(tensor.id, index);
    this.count = Math.max(this.count, index + 1);
    return index;
  }

  computeKernelKey(kernelName: string, inputs: TapeNode['inputs'], attrs?: NamedAttrMap): string | null {
    const attributeKey = computeAttributeKey(attrs);
    return attributeKey === null ? null : kernelName + this.computeInputsKey(inputs) + attributeKey;
  }

  computeTapeNodeKey({ kernelName, inputs, outputs, saved }: TapeNode): string {
    return `@${kernelName}${this.computeInputsKey(inputs)}>${[...outputs, ...saved].map((item) => this.find(item)).join()}`;
  }

  /** The key includes the tape's state, which decides whether the step is differentiated. */
  private computeInputsKey(inputs: TapeNode['inputs']): string {
    let key = `/${internals.getGradientDepth()}${internals.isInKernel() ? '!' : ''}`;
    for (const name of Object.keys(inputs)) key += ` ${name}${this.computeTensorKey(inputs[name])}`;
    return key;
  }

  private computeTensorKey(tensor: Tensor | undefined): string {
    if (tensor == null) return '-';
    if (tensor.isDisposed !== false) return '?';
    const index = this.find(tensor);
    if (index !== undefined) return `#${index}`;
    if (isVariable(tensor)) return `$${tensor.id}`;
    this.onFreeTensor(tensor, this.add(tensor));
    return `(${tensor.dtype}${tensor.shape.join()})`;
  }
}
