// Derives the cache key of a backward pass from its gradient tape.
import type { NamedAttrMap, Tensor } from '@tensorflow/tfjs-core';
import { hasBuiltInGradient, type TapeNode } from '../tfjs-internals/engine';
import { computeAttributeKey } from './attribute-key';

/** What the gradient function of a tape node captures besides its saved tensors. */
export type NodeDetails =
  | { kind: 'kernel'; attrs?: NamedAttrMap }
  | { kind: 'clone' }
  /** `kernels` are the names and attributes of the kernels that the forward function of `customGrad` ran. */
  | { kind: 'customGrad'; kernels: unknown[] };

/** The scopes of TF.js's ops whose `customGrad` depends only on its inputs and on the attributes of its kernels. */
const PURE_CUSTOM_GRADIENT_SCOPES = new Set(
  ['fusedMatMul', 'fusedConv2d', 'fusedDepthwiseConv2d', 'logSoftmax', 'logSigmoid', 'softmaxCrossEntropy'].map(
    (opName) => `${opName}__op`,
  ),
);

/** Returns true if `node`, which `customGrad` has added, belongs to an op of TF.js. */
export function isPureCustomGradient(node: TapeNode): boolean {
  return PURE_CUSTOM_GRADIENT_SCOPES.has(node.kernelName);
}

/** Returns the indices of the nodes of `tape` that are on a path from one of `xs` to `y`, in tape order. */
function findDifferentiatedNodes(tape: TapeNode[], xs: Tensor[], y: Tensor): number[] {
  const descendantIds = new Set(xs.map(({ id }) => id));
  const reachable: [index: number, inputs: (Tensor | undefined)[]][] = [];
  for (let index = 0; index < tape.length; index++) {
    const inputs = Object.values(tape[index].inputs);
    if (!inputs.some((input) => input != null && descendantIds.has(input.id))) continue;
    for (const output of tape[index].outputs) descendantIds.add(output.id);
    reachable.push([index, inputs]);
  }
  const ancestorIds = new Set([y.id]);
  const indices: number[] = [];
  for (const [index, inputs] of reachable.reverse()) {
    if (!tape[index].outputs.some(({ id }) => ancestorIds.has(id))) continue;
    for (const input of inputs) if (input != null) ancestorIds.add(input.id);
    indices.push(index);
  }
  return indices.reverse();
}

class TapeKeyBuilder {
  key = '';
  /** The tensors that the gradient functions can read. */
  readonly inputs: Tensor[] = [];
  /** Why the backward pass cannot be replayed; null if it can. */
  reason: string | null = null;
  /** Numbers the tensors, by `id`, in order of appearance, so that the key encodes the edges of the graph. */
  private readonly tensorIndices = new Map<number, number>();

  addTensor(tensor: Tensor | undefined): void {
    const index = tensor == null ? -1 : this.tensorIndices.get(tensor.id);
    if (index !== undefined) {
      this.key += `#${index}`;
      return;
    }
    this.tensorIndices.set(tensor!.id, this.tensorIndices.size);
    this.key += `(${tensor!.dtype}`;
    for (const dim of tensor!.shape) this.key += `,${dim}`;
  }

  addAttribute(value: unknown): void {
    const attributeKey = computeAttributeKey(value);
    if (attributeKey === null) this.reason ??= 'an attribute of a kernel is a function or a tensor';
    else this.key += attributeKey;
  }

  addNode(node: TapeNode, details: NodeDetails): void {
    const { kernelName, inputs, outputs, saved } = node;
    this.key += details.kind === 'clone' ? ';' : `;${kernelName}`;
    for (const input of Object.values(inputs)) {
      this.addTensor(input);
      // The closure of a `customGrad` can capture its inputs instead of saving them.
      if (details.kind === 'customGrad') this.inputs.push(input!);
    }
    this.key += `>${saved.length}`;
    for (const output of outputs) this.addTensor(output);
    this.inputs.push(...saved);
    if (details.kind === 'kernel') {
      if (!hasBuiltInGradient(kernelName)) this.reason ??= `the gradient of ${kernelName} is not built-in`;
      this.addAttribute(details.attrs);
    } else if (details.kind === 'customGrad') {
      if (!isPureCustomGradient(node)) this.reason ??= 'it has a customGrad of the program';
      this.addAttribute(details.kernels);
    }
  }
}

/**
 * Returns a key that is equal for two tapes only if their backward passes run the same kernels, with the tensors that
 * those kernels read. `details` has one element for each node of `tape`; the other parameters are those of
 * `Engine.gradients`, with `y` as the result of the forward pass.
 */
export function computeTapeKey(
  tape: TapeNode[],
  details: NodeDetails[],
  { xs, y, dy }: { xs: Tensor[]; y: Tensor; dy?: Tensor },
): Pick<TapeKeyBuilder, 'key' | 'inputs' | 'reason'> {
  const builder = new TapeKeyBuilder();
  for (const x of xs) builder.addTensor(x);
  for (const index of findDifferentiatedNodes(tape, xs, y)) builder.addNode(tape[index], details[index]);
  builder.key += '=';
  builder.addTensor(y);
  builder.addTensor(dy);
  if (dy != null) builder.inputs.push(dy);
  return builder;
}
