// The layers that apply one tensor function: `Reshape`, and `Operation` for a `keras.ops` call or a step of a mask.
import { SymbolicTensor } from '@tensorflow/tfjs';
import { reshape, type Tensor, tensor } from '@tensorflow/tfjs-core';
import { castIfNeeded, ExtensionLayer, type LayerCall } from './base';
import type { Shape } from './shapes';
import { detachGradient, type FunctionAttributes, getTensorFunction, inferReshapedShape } from './tensor-functions';

type LayerDType = 'bool' | 'int32' | 'float32';
type LayerValues = Tensor | Tensor[] | SymbolicTensor | SymbolicTensor[];

/** A constant if it has `values`, and otherwise the next input. It is cast to `dtype`. */
interface Operand {
  dtype?: LayerDType;
  shape?: number[];
  values?: number[];
}

interface OperationConfig extends FunctionAttributes {
  operation: string;
  operands: Operand[];
  /** By default, the dtype of the first input. */
  outputDtype?: LayerDType;
  /** A setting of the next layer that affects only training and is not implemented. */
  untrainableSetting?: { name: string };
}

/** Unlike TF.js's class, it infers the size of a dimension of -1, which the next layer may need. */
export class Reshape extends ExtensionLayer<{ targetShape: number[] }> {
  protected override inferShapes([[batchSize, ...dims]]: Shape[]): Shape[] {
    return [[batchSize, ...inferReshapedShape(dims, this.settings.targetShape)]];
  }

  protected compute({ inputs: [x] }: LayerCall): Tensor {
    return reshape(x, this.inferShapes([x.shape])[0] as number[]);
  }
}

export class Operation extends ExtensionLayer<OperationConfig> {
  /** TF.js declares every symbolic output as float32, and would cast the actual output to that. */
  override apply(inputs: LayerValues, kwargs?: Record<string, unknown>): LayerValues {
    const output = super.apply(inputs, kwargs);
    if (!(output instanceof SymbolicTensor)) return output;
    return Object.assign(output, { dtype: this.settings.outputDtype ?? [inputs].flat()[0].dtype });
  }

  /** Returns the operands, given the `inputs` and a function that creates a constant. */
  private listOperands<T>(inputs: T[], createConstant: (operand: Required<Operand>) => T): T[] {
    const remainingInputs = [...inputs];
    return this.settings.operands.map((operand) =>
      operand.values ? createConstant(operand as Required<Operand>) : remainingInputs.shift()!,
    );
  }

  protected override inferShapes(inputShapes: Shape[]): Shape[] {
    const shapes = this.listOperands(inputShapes, ({ shape }) => shape);
    return [getTensorFunction(this.settings.operation).inferShape(shapes, this.settings)];
  }

  protected override convertInputs(inputs: Tensor[]): Tensor[] {
    return inputs;
  }

  protected compute({ inputs, isTraining }: LayerCall): Tensor {
    const { operation, operands, outputDtype = 'float32', untrainableSetting } = this.settings;
    if (isTraining && untrainableSetting) throw new Error(`Training is not supported with ${untrainableSetting.name}`);
    const evaluate = (): Tensor => {
      const tensors = this.listOperands(inputs, ({ values, shape, dtype }) => tensor(values, shape, dtype));
      const converted = tensors.map((operand, index) => castIfNeeded(operand, operands[index].dtype ?? operand.dtype));
      return getTensorFunction(operation).apply(converted, this.settings);
    };
    // TF.js has no gradients of the kernels that compute integers or booleans from each other.
    return isTraining && outputDtype !== 'float32' ? detachGradient(inputs, evaluate) : evaluate();
  }
}
