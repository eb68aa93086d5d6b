// Einstein summation as Keras defines it. TF.js's has no ellipsis, no broadcasting and at most two operands.
import { add, einsum, reshape, type Tensor } from '@tensorflow/tfjs-core';
import { createActivation } from './activations';
import { ExtensionLayer, type LayerCall } from './base';
import { broadcastDims, type Dim, type Shape } from './shapes';

/** The labels of the axes that an ellipsis stands for. A translated equation has only lowercase letters. */
const ELLIPSIS_LABELS = 'ABCDEFGHIJKLMNOP';

interface Contraction {
  operandLabels: string[];
  outputLabels: string;
  dims: Map<string, Dim>;
}

/** Parses `equation` for operands of `shapes`, and expands each ellipsis. */
function parseEquation(equation: string, shapes: Shape[]): Contraction {
  const [inputs, output] = equation.split('->');
  const terms = inputs.split(',');
  const ellipsisRanks = terms.map((term, index) => shapes[index]?.length - term.replace('...', '').length);
  const isValid = (term: string, index: number) =>
    term.includes('...') ? ellipsisRanks[index] >= 0 : ellipsisRanks[index] === 0;
  if (terms.length !== shapes.length || !terms.every(isValid)) {
    throw new RangeError(`the equation ${equation} does not match operands of shapes ${JSON.stringify(shapes)}`);
  }
  const expand = (term: string, rank: number) =>
    term.replace('...', ELLIPSIS_LABELS.slice(ELLIPSIS_LABELS.length - rank));
  const operandLabels = terms.map((term, index) => expand(term, ellipsisRanks[index]));
  const dims = new Map<string, Dim>();
  operandLabels.forEach((labels, index) =>
    shapes[index].forEach((dim, axis) => {
      const label = labels[axis];
      dims.set(label, dims.has(label) ? broadcastDims([dims.get(label)!, dim]) : dim);
    }),
  );
  const outputLabels = expand(output, Math.max(...ellipsisRanks));
  const hasRepeatedLabel = [...operandLabels, outputLabels].some((labels) => new Set(labels).size < labels.length);
  if (hasRepeatedLabel || ![...outputLabels].every((label) => dims.has(label))) {
    throw new RangeError(`the equation ${equation} repeats a label within a term or has an unknown output label`);
  }
  return { operandLabels, outputLabels, dims };
}

export function inferEinsumShape(equation: string, shapes: Shape[]): Shape {
  const { outputLabels, dims } = parseEquation(equation, shapes);
  return [...outputLabels].map((label) => dims.get(label)!);
}

export function applyEinsum(equation: string, operands: Tensor[]): Tensor {
  const shapes = operands.map((operand) => operand.shape);
  const { operandLabels, outputLabels, dims } = parseEquation(equation, shapes);
  // An axis that broadcasts is removed, and another operand has its label.
  const terms = operands.map((operand, index) => {
    const labels = [...operandLabels[index]].filter((label, axis) => operand.shape[axis] === dims.get(label));
    const shape = labels.map((label) => dims.get(label)!);
    return { labels: labels.join(''), tensor: shape.length === operand.rank ? operand : reshape(operand, shape) };
  });
  while (terms.length > 2) {
    const [a, b] = terms.splice(0, 2);
    const usedLabels = outputLabels + terms.map((term) => term.labels).join('');
    const labels = [...new Set(a.labels + b.labels)].filter((label) => usedLabels.includes(label)).join('');
    terms.unshift({ labels, tensor: einsum(`${a.labels},${b.labels}->${labels}`, a.tensor, b.tensor) });
  }
  return einsum(`${terms.map((term) => term.labels).join()}->${outputLabels}`, ...terms.map((term) => term.tensor));
}

/** Adds `bias` to `x` if there is one. */
export function addBias(x: Tensor, bias: Tensor | undefined): Tensor {
  return bias ? add(x, bias) : x;
}

export class EinsumDense extends ExtensionLayer<{ equation: string; activation: string }> {
  private readonly activation = createActivation(this.settings.activation);

  protected override inferShapes([shape]: Shape[]): Shape[] {
    return [inferEinsumShape(this.settings.equation, [shape, this.getVariable('kernel').shape])];
  }

  protected compute({ inputs: [x] }: LayerCall): Tensor {
    const product = applyEinsum(this.settings.equation, [x, this.getWeight('kernel')]);
    return this.activation.apply(addBias(product, this.findWeight('bias')));
  }
}
