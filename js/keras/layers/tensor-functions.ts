// The functions that the layer `Operation` applies, each with its shape function.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor } from '@tensorflow/tfjs-core';
import { applyEinsum, inferEinsumShape } from './einsum';
import { applyIndex, type IndexEntry, inferIndexedShape } from './indexing';
import { broadcastShapes, type Dim, mapDim, multiplyDims, resolveAxes, resolveAxis, type Shape } from './shapes';

/** The attributes of all functions. A config has only those of its own. */
export interface FunctionAttributes {
  axis: number;
  axes: number[];
  keepdims?: boolean;
  shape: number[];
  repeats: number[];
  /** The amounts before and after each axis, in one flat list. */
  paddings: number[];
  mode: 'constant' | 'reflect' | 'symmetric';
  fillValue: number;
  depth: number;
  entries: IndexEntry[];
  equation: string;
}

export interface TensorFunction {
  apply(operands: Tensor[], attributes: FunctionAttributes): Tensor;
  inferShape(shapes: Shape[], attributes: FunctionAttributes): Shape;
}

/** The functions of TF.js under the same names. `isNan` is the exception. */
const ELEMENTWISE_NAMES = `abs acos acosh add asin asinh atan atan2 atanh ceil cos cosh div equal erf exp expm1 floor
  floorDiv greater greaterEqual isFinite isInf less lessEqual log log1p logicalAnd logicalNot logicalOr maximum minimum
  mod mul neg notEqual onesLike pow reciprocal round rsqrt sign sin sinh sqrt square sub tan where zerosLike`;

function createElementwise(apply: (...operands: Tensor[]) => Tensor): TensorFunction {
  return { apply: (operands) => apply(...operands), inferShape: broadcastShapes };
}

/** Returns `compute(operands)`, through which no gradient flows. */
export function detachGradient(operands: Tensor[], compute: (operands: Tensor[]) => Tensor): Tensor {
  const shapes = operands.map((operand) => operand.shape);
  const gradFunc = (): Tensor[] => shapes.map((shape) => tf.zeros(shape));
  return tf.customGrad(() => ({ value: compute(operands), gradFunc }))(...operands);
}

function inferReducedShape(shape: Shape, axes: number | number[], keepsDims = false): Shape {
  const reducedAxes = resolveAxes(axes, shape.length);
  return shape.flatMap((dim, axis) => (!reducedAxes.includes(axis) ? [dim] : keepsDims ? [1] : []));
}

function createReduction(reduce: (x: Tensor, axes: number[], keepsDims?: boolean) => Tensor): TensorFunction {
  return {
    apply: ([x], { axes, keepdims }) => reduce(x, resolveAxes(axes, x.rank), keepdims),
    inferShape: ([shape], { axes, keepdims }) => inferReducedShape(shape, axes, keepdims),
  };
}

function createArgReduction(reduce: (x: Tensor, axis: number) => Tensor): TensorFunction {
  return {
    apply: ([x], { axis }) => reduce(x, axis),
    inferShape: ([shape], { axis }) => inferReducedShape(shape, axis),
  };
}

/** Returns `shape` with `dims` in place of its dimension at `axis`. */
function replaceDim(shape: Shape, axis: number, dims: Shape): Shape {
  const index = resolveAxis(axis, shape.length);
  return [...shape.slice(0, index), ...dims, ...shape.slice(index + 1)];
}

function inferConcatenatedShape(shapes: Shape[], { axis }: FunctionAttributes): Shape {
  const dims = shapes.map((shape) => shape[resolveAxis(axis, shape.length)]);
  const sum = dims.reduce<Dim>((total, dim) => (dim === null ? null : mapDim(total, (size) => size + dim)), 0);
  return replaceDim(broadcastShapes(shapes.map((shape) => replaceDim(shape, axis, [1]))), axis, [sum]);
}

/** Returns `shape`, with the size that its dimension of -1 has for the elements of `inputShape`. */
export function inferReshapedShape(inputShape: Shape, shape: number[]): Shape {
  const fixedSize = multiplyDims(shape.filter((dim) => dim >= 0))!;
  return shape.map((dim) => (dim >= 0 ? dim : mapDim(multiplyDims(inputShape), (size) => size / fixedSize)));
}

/** Unlike `tile`, `gather` has a gradient at any rank. */
function tileAxis(x: Tensor, count: number, axis: number): Tensor {
  if (count === 1) return x;
  return tf.gather(x, tf.mod(tf.range(0, x.shape[axis] * count, 1, 'int32'), tf.scalar(x.shape[axis], 'int32')), axis);
}

function applyPadding([x]: Tensor[], { paddings, mode, fillValue }: FunctionAttributes): Tensor {
  const pairs = x.shape.map((_, axis): [number, number] => [paddings[2 * axis], paddings[2 * axis + 1]]);
  return mode === 'constant' ? tf.pad(x, pairs, fillValue) : tf.mirrorPad(x, pairs, mode);
}

/** The gradient of `gather` requires indices of rank 1. */
function takeSlices([x, indices]: Tensor[], { axis }: FunctionAttributes): Tensor {
  return tf.reshape(
    tf.gather(x, tf.reshape(indices, [-1]), axis),
    replaceDim(x.shape, axis, indices.shape) as number[],
  );
}

const TENSOR_FUNCTIONS = new Map<string, TensorFunction>([
  ...ELEMENTWISE_NAMES.split(/\s+/).map((name) => [name, createElementwise(tf[name as 'abs'])] as const),
  ...(['sum', 'prod', 'mean', 'max', 'min', 'all', 'any'] as const).map(
    (name) => [name, createReduction(tf[name])] as const,
  ),
  ...Object.entries<TensorFunction>({
    isNan: createElementwise(tf.isNaN),
    identity: createElementwise((x) => x),
    stopGradient: createElementwise((x) => detachGradient([x], () => tf.clone(x))),
    argMax: createArgReduction(tf.argMax),
    argMin: createArgReduction(tf.argMin),
    cumsum: { apply: ([x], { axis }) => tf.cumsum(x, axis), inferShape: broadcastShapes },
    concat: { apply: (operands, { axis }) => tf.concat(operands, axis), inferShape: inferConcatenatedShape },
    reshape: {
      apply: ([x], { shape }) => tf.reshape(x, shape),
      inferShape: ([inputShape], { shape }) => inferReshapedShape(inputShape, shape),
    },
    transpose: {
      apply: ([x], { axes }) => tf.transpose(x, axes),
      inferShape: ([shape], { axes }) => axes.map((axis) => shape[axis]),
    },
    tile: {
      apply: ([x], { repeats }) => repeats.reduce(tileAxis, x),
      inferShape: ([shape], { repeats }) => shape.map((dim, axis) => mapDim(dim, (size) => size * repeats[axis])),
    },
    pad: {
      apply: applyPadding,
      inferShape: ([shape], { paddings }) =>
        shape.map((dim, axis) => mapDim(dim, (size) => size + paddings[2 * axis] + paddings[2 * axis + 1])),
    },
    take: { apply: takeSlices, inferShape: ([shape, indices], { axis }) => replaceDim(shape, axis, indices) },
    oneHot: {
      apply: ([x], { depth }) => tf.cast(tf.equal(tf.expandDims(x, -1), tf.range(0, depth, 1, 'int32')), 'float32'),
      inferShape: ([shape], { depth }) => [...shape, depth],
    },
    getItem: {
      apply: ([x], { entries }) => applyIndex(x, entries),
      inferShape: ([shape], { entries }) => inferIndexedShape(shape, entries),
    },
    einsum: {
      apply: (operands, { equation }) => applyEinsum(equation, operands),
      inferShape: (shapes, { equation }) => inferEinsumShape(equation, shapes),
    },
  }),
]);

export function getTensorFunction(name: string): TensorFunction {
  const tensorFunction = TENSOR_FUNCTIONS.get(name);
  if (tensorFunction === undefined) throw new Error(`the operation ${name} is not supported`);
  return tensorFunction;
}
