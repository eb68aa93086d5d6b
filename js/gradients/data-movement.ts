// The gradients of kernels that select or rearrange elements.
import * as tf from '@tensorflow/tfjs-core';
import type { DepthToSpaceAttrs, GradConfig, NamedAttrMap, Tensor } from '@tensorflow/tfjs-core';
import { runKernel } from '../tfjs-internals/engine';

/** Returns a tensor of `shape` that has the elements of `values` at the flat `offsets`, and zeros elsewhere. */
function scatterFlat(offsets: Tensor, values: Tensor, shape: number[]): Tensor {
  if (values.size === 0) return tf.zeros(shape);
  const size = tf.util.sizeFromShape(shape);
  return tf.reshape(tf.scatterND(tf.reshape(offsets, [-1, 1]), tf.reshape(values, [-1]), [size]), shape);
}

/** Returns the `indices` of a scatter as a matrix with one row for each update. A vector indexes the first axis. */
function toIndexMatrix(indices: Tensor): Tensor {
  const depth = indices.rank > 1 ? indices.shape[indices.rank - 1] : 1;
  return tf.reshape(indices, [indices.size / depth, depth]);
}

function gatherUpdates(dy: Tensor, indices: Tensor, updates: Tensor): Tensor {
  return tf.reshape(tf.gatherND(dy, toIndexMatrix(indices)), updates.shape);
}

function computeGatherNdGradient(dy: Tensor, params: Tensor, indices: Tensor): Tensor {
  if (dy.size === 0) return tf.zeros(params.shape);
  const depth = indices.shape[indices.rank - 1];
  const slices = tf.reshape(dy, [-1, ...params.shape.slice(depth)]);
  return tf.scatterND(tf.reshape(indices, [-1, depth]), slices, params.shape);
}

function computeTopKGradient(dy: Tensor, x: Tensor, indices: Tensor): Tensor {
  if (dy.size === 0) return tf.zeros(x.shape);
  const rowOffsets = tf.reshape(tf.range(0, x.size, x.shape[x.rank - 1], 'int32'), [-1, 1]);
  return scatterFlat(tf.add(tf.reshape(indices, [rowOffsets.size, -1]), rowOffsets), dy, x.shape);
}

function computeStridedSliceGradient(dy: Tensor, x: Tensor, attrs: NamedAttrMap): Tensor {
  const allOffsets = tf.reshape(tf.range(0, x.size, 1, 'int32'), x.shape);
  return scatterFlat(runKernel('StridedSlice', { x: allOffsets }, attrs), dy, x.shape);
}

function computeDepthToSpaceGradient(dy: Tensor, x: Tensor, { blockSize, dataFormat }: DepthToSpaceAttrs): Tensor {
  const [batch, ...dims] = x.shape;
  const blocks =
    dataFormat === 'NCHW'
      ? tf.transpose(tf.reshape(dy, [batch, -1, dims[1], blockSize, dims[2], blockSize]), [0, 3, 5, 1, 2, 4])
      : tf.transpose(tf.reshape(dy, [batch, dims[0], blockSize, dims[1], blockSize, -1]), [0, 1, 3, 2, 4, 5]);
  return tf.reshape(blocks, x.shape);
}

function computeDiagGradient(dy: Tensor, x: Tensor): Tensor {
  return tf.reshape(tf.gather(tf.reshape(dy, [-1]), tf.range(0, dy.size, x.size + 1, 'int32')), x.shape);
}

/** Indices are piecewise constant in anything that they are computed from. */
const zerosFor = (indices: Tensor) => () => tf.zeros(indices.shape);

export const DATA_MOVEMENT_GRADIENTS: GradConfig[] = [
  {
    kernelName: 'GatherNd',
    inputsToSave: ['params', 'indices'],
    gradFunc: (dy, [params, indices]) => ({
      params: () => computeGatherNdGradient(dy as Tensor, params, indices),
      indices: zerosFor(indices),
    }),
  },
  {
    kernelName: 'ScatterNd',
    inputsToSave: ['indices', 'updates'],
    gradFunc: (dy, [indices, updates]) => ({
      updates: () => gatherUpdates(dy as Tensor, indices, updates),
      indices: zerosFor(indices),
    }),
  },
  {
    kernelName: 'TensorScatterUpdate',
    inputsToSave: ['indices', 'updates'],
    gradFunc: (dy, [indices, updates], attrs) => ({
      tensor: () =>
        runKernel('TensorScatterUpdate', { tensor: dy as Tensor, indices, updates: tf.zerosLike(updates) }, attrs),
      updates: () => gatherUpdates(dy as Tensor, indices, updates),
      indices: zerosFor(indices),
    }),
  },
  {
    kernelName: 'TopK',
    inputsToSave: ['x'],
    outputsToSave: [false, true],
    gradFunc: (dys, [x, indices]) => ({ x: () => computeTopKGradient((dys as Tensor[])[0], x, indices) }),
  },
  {
    kernelName: 'StridedSlice',
    inputsToSave: ['x'],
    gradFunc: (dy, [x], attrs) => ({ x: () => computeStridedSliceGradient(dy as Tensor, x, attrs) }),
  },
  {
    kernelName: 'DepthToSpace',
    inputsToSave: ['x'],
    gradFunc: (dy, [x], attrs) => ({
      x: () => computeDepthToSpaceGradient(dy as Tensor, x, attrs as unknown as DepthToSpaceAttrs),
    }),
  },
  {
    kernelName: 'Diag',
    inputsToSave: ['x'],
    gradFunc: (dy, [x]) => ({ x: () => computeDiagGradient(dy as Tensor, x) }),
  },
  { kernelName: 'FlipLeftRight', gradFunc: (dy) => ({ image: () => tf.reverse(dy as Tensor, 2) }) },
];
