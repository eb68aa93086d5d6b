// Recurrent layers with Keras 3's masks, initial states and GRU. Their inputs are the sequence and any initial states.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor } from '@tensorflow/tfjs-core';
import { KERAS_CLASS_PREFIX } from '../../tfjs-internals/layers';
import { type Activation, createActivation } from './activations';
import { ExtensionLayer, type LayerCall, type SerializedObject } from './base';
import { addBias } from './einsum';
import type { Shape } from './shapes';

interface DirectionConfig {
  units: number;
  activation: string;
  recurrentActivation?: string;
  resetAfter?: boolean;
  dropout?: number;
  recurrentDropout?: number;
  returnSequences?: boolean;
  returnState?: boolean;
  goBackwards?: boolean;
  stateful?: boolean;
  zeroOutputForMask?: boolean;
}

/** The settings of one direction, with Keras's name of its class and the prefix of the names of its weights. */
interface Direction extends DirectionConfig {
  className: string;
  weightPrefix: string;
}

interface Cell {
  activation: Activation;
  recurrentActivation: Activation;
  resetAfter: boolean;
  /** Returns the product of `state`, after dropout, with the recurrent kernels of `gateCount` gates from `firstGate`. */
  project(state: Tensor, firstGate?: number, gateCount?: number): Tensor;
}

/** Returns the next states, of which the first is the output. `x` is the input after the kernel and the bias. */
type StepFunction = (cell: Cell, x: Tensor, states: Tensor[]) => Tensor[];

const STEP_FUNCTIONS: Record<string, StepFunction> = {
  SimpleRNN: (cell, x, [hidden]) => [cell.activation.apply(tf.add(x, cell.project(hidden)))],
  LSTM(cell, x, [hidden, carry]) {
    const [input, forget, candidate, output] = tf.split(tf.add(x, cell.project(hidden)), 4, 1);
    const applyGate = (gate: Tensor, value: Tensor): Tensor => tf.mul(cell.recurrentActivation.apply(gate), value);
    const nextCarry = tf.add(applyGate(forget, carry), applyGate(input, cell.activation.apply(candidate)));
    return [applyGate(output, cell.activation.apply(nextCarry)), nextCarry];
  },
  GRU(cell, x, [hidden]) {
    const inputs = tf.split(x, 3, 1);
    const terms = cell.resetAfter ? tf.split(cell.project(hidden), 3, 1) : tf.split(cell.project(hidden, 0, 2), 2, 1);
    const [update, reset] = [0, 1].map((gate) => cell.recurrentActivation.apply(tf.add(inputs[gate], terms[gate])));
    const resetTerm = cell.resetAfter ? tf.mul(reset, terms[2]) : cell.project(tf.mul(reset, hidden), 2, 1);
    const candidate = cell.activation.apply(tf.add(inputs[2], resetTerm));
    return [tf.add(tf.mul(update, hidden), tf.mul(tf.sub(1, update), candidate))];
  },
};

const countStates = ({ className }: Direction): number => (className === 'LSTM' ? 2 : 1);

function inferDirectionShapes(direction: Direction, [batchSize, stepCount]: Shape): Shape[] {
  const stateShape = [batchSize, direction.units];
  const outputShape = direction.returnSequences ? [batchSize, stepCount, direction.units] : stateShape;
  return [outputShape, ...Array<Shape>(direction.returnState ? countStates(direction) : 0).fill(stateShape)];
}

abstract class RecurrentLayer<Config> extends ExtensionLayer<Config> {
  private readonly directions = this.listDirections();
  /** Replay inspects the activations in a list of this name: two for each direction. */
  private readonly activation = this.directions
    .flatMap((direction) => [direction.activation, direction.recurrentActivation])
    .map((name) => createActivation(name));
  /** The kept states of each direction, after a call of a stateful layer. */
  private keptStates: Tensor[][] = [];

  protected abstract listDirections(): Direction[];

  override get stateful(): boolean {
    return this.directions.some((direction) => direction.stateful);
  }

  override resetStates(): void {
    tf.dispose(this.keptStates);
    this.keptStates = [];
  }

  protected override disposeWeights(): number {
    this.resetStates();
    return super.disposeWeights();
  }

  /** Returns the cell of the direction `index`, and the input of each time step after its kernel and its bias. */
  private prepareCell(index: number, sequence: Tensor, isTraining: boolean): [Cell, Tensor[]] {
    const { units, weightPrefix, dropout, recurrentDropout, resetAfter = false } = this.directions[index];
    const [batchSize, stepCount, featureCount] = sequence.shape as [number, number, number];
    const [kernel, recurrentKernel] = ['kernel', 'recurrent_kernel'].map((name) => this.getWeight(weightPrefix + name));
    const bias = this.findWeight(`${weightPrefix}bias`);
    const [inputBias, recurrentBias] = bias && resetAfter ? tf.unstack(bias) : [bias];
    const inputFactors = this.drawDropoutMask([batchSize, 1, featureCount], dropout, isTraining);
    const stateFactors = this.drawDropoutMask([batchSize, units], recurrentDropout, isTraining);
    const rows = tf.reshape(inputFactors ? tf.mul(sequence, inputFactors) : sequence, [-1, featureCount]);
    const projected = tf.reshape(addBias(tf.matMul(rows, kernel), inputBias), [batchSize, stepCount, -1]);
    const project: Cell['project'] = (state, firstGate, gateCount = 1) => {
      const columns =
        firstGate === undefined
          ? recurrentKernel
          : tf.slice(recurrentKernel, [0, firstGate * units], [-1, gateCount * units]);
      return addBias(tf.matMul(stateFactors ? tf.mul(state, stateFactors) : state, columns), recurrentBias);
    };
    const [activation, recurrentActivation] = this.activation.slice(2 * index);
    return [{ activation, recurrentActivation, resetAfter, project }, tf.unstack(projected, 1)];
  }

  /** Runs the direction `index`, and returns its output and, with `returnState`, its final states. */
  protected runDirection(index: number, { inputs, mask, isTraining }: LayerCall, initialStates: Tensor[]): Tensor[] {
    const direction = this.directions[index];
    const [cell, steps] = this.prepareCell(index, inputs[0], isTraining);
    const stepMasks = mask && tf.unstack(tf.expandDims(mask, -1), 1);
    const zeros = tf.zeros([inputs[0].shape[0], direction.units]);
    let states = initialStates.length > 0 ? initialStates : this.keptStates[index];
    states ??= Array<Tensor>(countStates(direction)).fill(zeros);
    const outputs: Tensor[] = [];
    for (const time of direction.goBackwards ? [...steps.keys()].reverse() : steps.keys()) {
      const next = STEP_FUNCTIONS[direction.className](cell, steps[time], states);
      const select = (kept: Tensor, masked: Tensor) => (stepMasks ? tf.where(stepMasks[time], kept, masked) : kept);
      outputs.push(select(next[0], direction.zeroOutputForMask ? zeros : (outputs[outputs.length - 1] ?? zeros)));
      states = states.map((state, stateIndex) => select(next[stateIndex], state));
    }
    if (direction.stateful) {
      tf.dispose(this.keptStates[index]);
      this.keptStates[index] = states.map((state) => tf.keep(tf.clone(state)));
    }
    const output = direction.returnSequences ? tf.stack(outputs, 1) : outputs[outputs.length - 1];
    // TF.js disposes each output of a layer separately.
    return [output, ...(direction.returnState ? states.map((state) => tf.clone(state)) : [])];
  }
}

/** `SimpleRNN`, `GRU` and `LSTM`. */
class Unidirectional extends RecurrentLayer<DirectionConfig> {
  protected listDirections(): Direction[] {
    return [{ ...this.settings, className: this.kerasClassName, weightPrefix: '' }];
  }

  protected override inferShapes([shape]: Shape[]): Shape[] {
    return inferDirectionShapes(this.listDirections()[0], shape);
  }

  protected compute(call: LayerCall): Tensor[] {
    return this.runDirection(0, call, call.inputs.slice(1));
  }
}

const MERGE_FUNCTIONS = {
  concat: (a: Tensor, b: Tensor): Tensor => tf.concat([a, b], -1),
  sum: (a: Tensor, b: Tensor): Tensor => tf.add(a, b),
  mul: (a: Tensor, b: Tensor): Tensor => tf.mul(a, b),
  ave: (a: Tensor, b: Tensor): Tensor => tf.mul(tf.add(a, b), 0.5),
};

interface BidirectionalConfig {
  layer: SerializedObject<DirectionConfig>;
  backwardLayer: SerializedObject<DirectionConfig>;
  mergeMode: keyof typeof MERGE_FUNCTIONS | null;
}

class Bidirectional extends RecurrentLayer<BidirectionalConfig> {
  protected listDirections(): Direction[] {
    return [this.settings.layer, this.settings.backwardLayer].map(({ className, config }, index) => ({
      ...config,
      className: className.slice(KERAS_CLASS_PREFIX.length),
      weightPrefix: index === 0 ? 'forward_layer/' : 'backward_layer/',
    }));
  }

  protected override inferShapes([shape]: Shape[]): Shape[] {
    const [forward, backward] = this.listDirections();
    const [[first, ...firstStates], [second, ...secondStates]] = [forward, backward].map((direction) =>
      inferDirectionShapes(direction, shape),
    );
    const { mergeMode } = this.settings;
    const merged = mergeMode === 'concat' ? [...first.slice(0, -1), forward.units + backward.units] : first;
    return [...(mergeMode === null ? [first, second] : [merged]), ...firstStates, ...secondStates];
  }

  protected compute(call: LayerCall): Tensor[] {
    const [states, { mergeMode, layer }] = [call.inputs.slice(1), this.settings];
    const [forward, ...forwardStates] = this.runDirection(0, call, states.slice(0, states.length / 2));
    const [reversed, ...backwardStates] = this.runDirection(1, call, states.slice(states.length / 2));
    const backward = layer.config.returnSequences ? tf.reverse(reversed, 1) : reversed;
    const outputs = mergeMode === null ? [forward, backward] : [MERGE_FUNCTIONS[mergeMode](forward, backward)];
    return [...outputs, ...forwardStates, ...backwardStates];
  }
}

export const RECURRENT_CLASSES = {
  SimpleRNN: Unidirectional,
  GRU: Unidirectional,
  LSTM: Unidirectional,
  Bidirectional,
};
