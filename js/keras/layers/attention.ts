// Attention layers. Their inputs are the query, the value and any key, and their mask is that of the scores.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor } from '@tensorflow/tfjs-core';
import { applyMaskedSoftmax } from './activations';
import { ExtensionLayer, type LayerCall } from './base';
import { addBias, applyEinsum, inferEinsumShape } from './einsum';
import { repeatSlices, type Shape } from './shapes';

interface AttentionConfig {
  returnAttentionScores?: boolean;
  useCausalMask?: boolean;
  /** A query attends to the keys at a smaller distance than this. */
  slidingWindow?: number;
  dropout?: number;
}

abstract class AttentionLayer<Config> extends ExtensionLayer<Config & AttentionConfig> {
  /** Combines the mask of `call` with those of `useCausalMask` and `slidingWindow`. */
  protected createScoreMask({ inputs: [query, value], mask }: LayerCall): Tensor | undefined {
    const { useCausalMask, slidingWindow } = this.settings;
    if (!useCausalMask && slidingWindow === undefined) return mask;
    const listPositions = (x: Tensor): Tensor => tf.range(0, x.shape[1]!);
    const distances = tf.sub(tf.expandDims(listPositions(query), 1), listPositions(value));
    const masks = mask ? [mask] : [];
    if (useCausalMask) masks.push(tf.greaterEqual(distances, 0));
    if (slidingWindow !== undefined) masks.push(tf.less(tf.abs(distances), slidingWindow));
    return masks.reduce((a, b) => tf.logicalAnd(a, b));
  }

  protected dropScores(scores: Tensor, isTraining: boolean): Tensor {
    const factors = this.drawDropoutMask(scores.shape, this.settings.dropout, isTraining);
    return factors ? tf.mul(scores, factors) : scores;
  }

  protected selectOutputs<T>(output: T, scores: T): T[] {
    return this.settings.returnAttentionScores ? [output, scores] : [output];
  }
}

interface MultiHeadConfig {
  scoreEquation: string;
  combineEquation: string;
  /** The number of last axes of the scores that the softmax is over. */
  attentionRank: number;
  zeroesMaskedScores?: boolean;
  useGate?: boolean;
}

/** Also grouped-query attention, whose key and value have fewer heads than its query. */
class MultiHeadAttention extends AttentionLayer<MultiHeadConfig> {
  /** Returns the shape of the projection `role` of an input of `shape`, with the number of heads of the query. */
  private inferProjectedShape(role: string, shape: Shape): Shape {
    const projected = inferEinsumShape('...d,dhk->...hk', [shape, this.getVariable(`${role}_kernel`).shape]);
    return [...projected.slice(0, -2), this.getVariable('query_kernel').shape[1], projected[projected.length - 1]];
  }

  protected override inferShapes([query, value, key = value]: Shape[]): Shape[] {
    const operands = [this.inferProjectedShape('query', query), this.inferProjectedShape('key', key)];
    const scores = inferEinsumShape(this.settings.scoreEquation, operands);
    const heads = inferEinsumShape(this.settings.combineEquation, [scores, this.inferProjectedShape('value', value)]);
    return this.selectOutputs([...heads.slice(0, -2), ...this.getVariable('output_kernel').shape.slice(2)], scores);
  }

  /** Contracts the last `contractedRank` axes of `x` with the first axes of the kernel of the projection `role`. */
  private project(role: string, x: Tensor, contractedRank = 1): Tensor {
    const kernel = this.getWeight(`${role}_kernel`);
    const depth = tf.util.sizeFromShape(x.shape.slice(-contractedRank));
    const product = tf.matMul(tf.reshape(x, [-1, depth]), tf.reshape(kernel, [depth, -1]));
    const shape = [...x.shape.slice(0, -contractedRank), ...kernel.shape.slice(contractedRank)];
    return addBias(tf.reshape(product, shape), this.findWeight(`${role}_bias`));
  }

  protected compute(call: LayerCall): Tensor[] {
    const { scoreEquation, combineEquation, attentionRank, zeroesMaskedScores = false, useGate } = this.settings;
    const [query, value, key = value] = call.inputs;
    const [, headCount, keyDim] = this.getWeight('query_kernel').shape;
    const projectHeads = (role: string, x: Tensor): Tensor => {
      const projected = this.project(role, x);
      return repeatSlices(projected, projected.rank - 2, headCount / projected.shape[projected.rank - 2]);
    };
    const scaledQuery = tf.mul(this.project('query', query), 1 / Math.sqrt(keyDim));
    const logits = applyEinsum(scoreEquation, [scaledQuery, projectHeads('key', key)]);
    const axes = [...logits.shape.keys()].slice(-attentionRank);
    const scores = applyMaskedSoftmax(logits, axes, this.createScoreMask(call), zeroesMaskedScores);
    let heads = applyEinsum(combineEquation, [this.dropScores(scores, call.isTraining), projectHeads('value', value)]);
    if (useGate) heads = tf.mul(heads, tf.sigmoid(this.project('gate', query)));
    return this.selectOutputs(this.project('output', heads, 2), scores);
  }
}

/** `Attention` and `AdditiveAttention`. */
class SingleHeadAttention extends AttentionLayer<{ scoreMode?: 'dot' | 'concat' }> {
  protected override inferShapes([query, value]: Shape[]): Shape[] {
    return this.selectOutputs([query[0], query[1], value[2]], [query[0], query[1], value[1]]);
  }

  private computeLogits(query: Tensor, key: Tensor): Tensor {
    const scale = this.findWeight('scale');
    const applyScale = (x: Tensor): Tensor => (scale ? tf.mul(x, scale) : x);
    const isAdditive = this.kerasClassName === 'AdditiveAttention';
    if (!isAdditive && this.settings.scoreMode !== 'concat') return applyScale(tf.matMul(query, key, false, true));
    const pairSums = tf.add(tf.expandDims(query, -2), tf.expandDims(key, -3));
    if (isAdditive) return tf.sum(applyScale(tf.tanh(pairSums)), -1);
    return tf.mul(tf.sum(tf.tanh(applyScale(pairSums)), -1), this.getWeight('concat_score_weight'));
  }

  protected compute(call: LayerCall): Tensor[] {
    const [query, value, key = value] = call.inputs;
    const weights = applyMaskedSoftmax(this.computeLogits(query, key), [-1], this.createScoreMask(call), true);
    const scores = this.dropScores(weights, call.isTraining);
    return this.selectOutputs(tf.matMul(scores, value), scores);
  }
}

export const ATTENTION_CLASSES = {
  MultiHeadAttention,
  Attention: SingleHeadAttention,
  AdditiveAttention: SingleHeadAttention,
};
