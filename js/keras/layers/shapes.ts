// Symbolic shapes, in which null is a dimension of any size, and the rearrangements that several layers share.
import { floorDiv, gather, range, reshape, scalar, type Tensor, transpose } from '@tensorflow/tfjs-core';

export type Dim = number | null;
export type Shape = Dim[];

/** Returns `axis`, which may count from the end, as an index into a shape of `rank`. */
export function resolveAxis(axis: number, rank: number): number {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  throw new RangeError(`expected an axis of a tensor of rank ${rank}, got ${axis}`);
}

/** Returns one axis or a list of axes as ascending indices into a shape of `rank`. */
export function resolveAxes(axes: number | number[], rank: number): number[] {
  const resolved = [axes].flat().map((axis) => resolveAxis(axis, rank));
  return resolved.sort((a, b) => a - b);
}

/** Returns `compute(dim)`, or null if `dim` is unknown. */
export function mapDim(dim: Dim, compute: (size: number) => number): Dim {
  return dim === null ? null : compute(dim);
}

/** Returns the product of `dims`, or null if any is unknown. */
export function multiplyDims(dims: Shape): Dim {
  return dims.reduce<Dim>((product, dim) => (dim === null ? null : mapDim(product, (size) => size * dim)), 1);
}

/** Returns the dimension that `dims` broadcast to. */
export function broadcastDims(dims: Shape): Dim {
  const sizes = [...new Set(dims)].filter((dim) => dim !== null && dim !== 1);
  if (sizes.length > 1) throw new RangeError(`expected dimensions that broadcast, got ${sizes.join(' and ')}`);
  return sizes[0] ?? (dims.includes(null) ? null : 1);
}

export function broadcastShapes(shapes: Shape[]): Shape {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  const paddedShapes = shapes.map((shape) => [...Array<Dim>(rank - shape.length).fill(1), ...shape]);
  return paddedShapes[0].map((_, axis) => broadcastDims(paddedShapes.map((shape) => shape[axis])));
}

/** Returns `elements` with the one at index `source` moved to index `destination`. Both may count from the end. */
export function moveElement<T>(elements: readonly T[], source: number, destination: number): T[] {
  const moved = [...elements];
  moved.splice(resolveAxis(destination, elements.length), 0, ...moved.splice(resolveAxis(source, elements.length), 1));
  return moved;
}

export function moveAxis(x: Tensor, source: number, destination: number): Tensor {
  if (resolveAxis(source, x.rank) === resolveAxis(destination, x.rank)) return x;
  return transpose(x, moveElement([...x.shape.keys()], source, destination));
}

/** Reshapes `parameter`, which has one element for each index of `axes` of `x`, so that it broadcasts to `x`. */
export function alignWithAxes(parameter: Tensor, x: Tensor, axes: number | number[]): Tensor {
  const keptAxes = resolveAxes(axes, x.rank);
  return reshape(
    parameter,
    x.shape.map((dim, axis) => (keptAxes.includes(axis) ? dim : 1)),
  );
}

/** Repeats each slice of `x` along `axis` `count` times. Unlike `tile`, `gather` has a gradient at any rank. */
export function repeatSlices(x: Tensor, axis: number, count: number): Tensor {
  if (count === 1) return x;
  return gather(x, floorDiv(range(0, x.shape[axis] * count, 1, 'int32'), scalar(count, 'int32')), axis);
}
