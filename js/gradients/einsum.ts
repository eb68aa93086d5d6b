// The gradient of Einsum.
import { broadcastTo, einsum, type GradConfig, reshape, type Tensor } from '@tensorflow/tfjs-core';

/** Returns the gradient of `operands[operandIndex]`: the contraction of `dy` with the other operands. */
function computeOperandGradient(equation: string, dy: Tensor, operands: Tensor[], operandIndex: number): Tensor {
  const [inputs, outputLabels] = equation.replace(/\s/g, '').split('->');
  const operandLabels = inputs.split(',');
  const isOther = (_: unknown, index: number): boolean => index !== operandIndex;
  const sourceLabels = [outputLabels, ...operandLabels.filter(isOther)].join();
  const labels = [...operandLabels[operandIndex]];
  const { shape } = operands[operandIndex];
  // The forward kernel sums over a label that only this operand has, so the gradient is constant along its axis.
  const isShared = (label: string): boolean => sourceLabels.includes(label);
  const contracted = einsum(`${sourceLabels}->${labels.filter(isShared).join('')}`, dy, ...operands.filter(isOther));
  const keptShape = labels.map((label, axis) => (isShared(label) ? shape[axis] : 1));
  return broadcastTo(reshape(contracted, keptShape), shape);
}

export const EINSUM_GRADIENT: GradConfig = {
  kernelName: 'Einsum',
  saveAllInputs: true,
  gradFunc: (dy, operands, { equation }) =>
    Object.fromEntries(
      operands.map((_, index) => [
        index,
        () => computeOperandGradient(equation as string, dy as Tensor, operands, index),
      ]),
    ),
};
