// Layers over one to three spatial axes that have no weights: global pooling, padding, cropping and resizing.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor, Tensor4D } from '@tensorflow/tfjs-core';
import { type ExtensionClass, ExtensionLayer, type LayerCall } from './base';
import { type Dim, mapDim, moveAxis, moveElement, repeatSlices, type Shape } from './shapes';

type Interpolation = 'nearest' | 'bilinear';
type Margins = [before: number, after: number][];

/** Returns `layerClass` under the three names that `pattern` has with `1D`, `2D` and `3D` in place of its `*`. */
export function nameEachRank(pattern: string, layerClass: ExtensionClass): Record<string, ExtensionClass> {
  return Object.fromEntries([1, 2, 3].map((rank) => [pattern.replace('*', `${rank}D`), layerClass]));
}

/** A layer of one input, which a subclass sees with its channels last. */
export abstract class SpatialLayer<Config> extends ExtensionLayer<Config & { dataFormat?: string }> {
  protected abstract computeChannelsLast(x: Tensor, call: LayerCall): Tensor;

  /** Returns the dimensions of the output after the batch, for an input with `spatialDims` and `channelCount`. */
  protected abstract inferDims(spatialDims: Shape, channelCount: Dim): Shape;

  private get channelAxis(): number {
    return this.settings.dataFormat === 'channelsFirst' ? 1 : -1;
  }

  protected override inferShapes([shape]: Shape[]): Shape[] {
    const rank = Number(/(\d)D/.exec(this.kerasClassName)?.[1] ?? 2) + 2;
    if (shape.length !== rank) throw new RangeError(`expected an input of rank ${rank}, got rank ${shape.length}`);
    const channelsLast = moveElement(shape, this.channelAxis, -1);
    const dims = this.inferDims(channelsLast.slice(1, -1), channelsLast[rank - 1]);
    if (dims.some((dim) => dim !== null && !(dim >= 0))) {
      throw new RangeError(`an input of shape ${JSON.stringify(shape)} is too small for its settings`);
    }
    return [moveElement([shape[0], ...dims], -1, this.channelAxis)];
  }

  protected compute(call: LayerCall): Tensor {
    const output = this.computeChannelsLast(moveAxis(call.inputs[0], this.channelAxis, -1), call);
    return moveAxis(output, -1, this.channelAxis);
  }
}

class GlobalPooling extends SpatialLayer<{ keepdims?: boolean }> {
  protected inferDims(spatialDims: Shape, channelCount: Dim): Shape {
    return this.settings.keepdims ? [...spatialDims.map(() => 1), channelCount] : [channelCount];
  }

  protected computeChannelsLast(x: Tensor, { mask }: LayerCall): Tensor {
    const [axes, { keepdims }] = [[...x.shape.keys()].slice(1, -1), this.settings];
    if (this.kerasClassName.startsWith('GlobalMax')) return tf.max(x, axes, keepdims);
    if (mask === undefined) return tf.mean(x, axes, keepdims);
    const isKept = tf.expandDims(mask, -1);
    return tf.div(tf.sum(tf.where(isKept, x, 0), axes, keepdims), tf.sum(tf.cast(isKept, 'float32'), axes, keepdims));
  }
}

class ZeroPadding extends SpatialLayer<{ padding: Margins }> {
  protected inferDims(spatialDims: Shape, channelCount: Dim): Shape {
    const dims = this.settings.padding.map(([a, b], axis) => mapDim(spatialDims[axis], (size) => size + a + b));
    return [...dims, channelCount];
  }

  protected computeChannelsLast(x: Tensor): Tensor {
    return tf.pad(x, [[0, 0], ...this.settings.padding, [0, 0]]);
  }
}

class Cropping extends SpatialLayer<{ cropping: Margins }> {
  protected inferDims(spatialDims: Shape, channelCount: Dim): Shape {
    const dims = this.settings.cropping.map(([a, b], axis) => mapDim(spatialDims[axis], (size) => size - a - b));
    return [...dims, channelCount];
  }

  protected computeChannelsLast(x: Tensor): Tensor {
    const shape = [x.shape[0], ...this.inferDims(x.shape.slice(1, -1), x.shape[x.rank - 1])] as number[];
    // `slice` would take a size of -1 as the rest of the axis.
    if (shape.some((dim) => dim < 0)) throw new RangeError(`the input of the layer ${this.name} is too small`);
    return tf.slice(x, [0, ...this.settings.cropping.map(([before]) => before), 0], shape);
  }
}

/** Resizes `images` with half-pixel centers. */
function resizeImages(images: Tensor, size: number[], interpolation: Interpolation = 'bilinear'): Tensor {
  if (interpolation === 'nearest') {
    return tf.image.resizeNearestNeighbor(images as Tensor4D, size as [number, number], false, true);
  }
  return tf.image.resizeBilinear(images as Tensor4D, size as [number, number], false, true);
}

class UpSampling extends SpatialLayer<{ size: number[]; interpolation: Interpolation }> {
  protected inferDims(spatialDims: Shape, channelCount: Dim): Shape {
    return [
      ...this.settings.size.map((factor, axis) => mapDim(spatialDims[axis], (dim) => dim * factor)),
      channelCount,
    ];
  }

  protected computeChannelsLast(x: Tensor): Tensor {
    const { size, interpolation } = this.settings;
    if (interpolation === 'nearest') return size.reduce((y, factor, axis) => repeatSlices(y, axis + 1, factor), x);
    return resizeImages(x, [x.shape[1]! * size[0], x.shape[2]! * size[1]]);
  }
}

/** Returns the center of `images` with the height and the width `size`. */
function cropCenter(images: Tensor, size: number[]): Tensor {
  const offsets = size.map((dim, axis) => Math.floor((images.shape[axis + 1] - dim) / 2));
  return tf.slice(images, [0, ...offsets, 0], [-1, ...size, -1]);
}

interface ImageFitConfig {
  height: number;
  width: number;
  interpolation?: Interpolation;
  cropToAspectRatio?: boolean;
}

/** `Resizing` and `CenterCrop`, which resizes an image that is too small after cropping it to the aspect ratio. */
class ImageFit extends SpatialLayer<ImageFitConfig> {
  protected inferDims(_: Shape, channelCount: Dim): Shape {
    return [this.settings.height, this.settings.width, channelCount];
  }

  protected computeChannelsLast(images: Tensor): Tensor {
    const { height, width, interpolation, cropToAspectRatio } = this.settings;
    const [, inputHeight, inputWidth] = (images as Tensor4D).shape;
    const isCrop = this.kerasClassName === 'CenterCrop';
    if (isCrop && inputHeight >= height && inputWidth >= width) return cropCenter(images, [height, width]);
    if (!isCrop && !cropToAspectRatio) return resizeImages(images, [height, width], interpolation);
    const fitDim = (dim: number, limit: number): number => Math.max(1, Math.min(Math.floor(dim), limit));
    const size = [
      fitDim((inputWidth * height) / width, inputHeight),
      fitDim((inputHeight * width) / height, inputWidth),
    ];
    return resizeImages(cropCenter(images, size), [height, width], interpolation);
  }
}

export const SPATIAL_CLASSES = {
  ...nameEachRank('GlobalAveragePooling*', GlobalPooling),
  ...nameEachRank('GlobalMaxPooling*', GlobalPooling),
  ...nameEachRank('ZeroPadding*', ZeroPadding),
  ...nameEachRank('Cropping*', Cropping),
  ...nameEachRank('UpSampling*', UpSampling),
  Resizing: ImageFit,
  CenterCrop: ImageFit,
};
