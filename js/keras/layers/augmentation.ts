// Image augmentation layers, which draw their parameters for each image in training and are the identity otherwise.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor, Tensor2D, Tensor4D } from '@tensorflow/tfjs-core';
import type { LayerCall } from './base';
import type { Dim, Shape } from './shapes';
import { SpatialLayer } from './spatial';

type Range = [min: number, max: number];

const DEFAULT_VALUE_RANGE: Range = [0, 255];

const drawUniform = ([min, max]: Range): number => min + Math.random() * (max - min);

// The samplers outlive a recorded call, so they are created where they capture no tensor.

function createUniformSampler(imageCount: number, range: Range): () => Tensor {
  return () =>
    tf.tensor4d(
      Float32Array.from({ length: imageCount }, () => drawUniform(range)),
      [imageCount, 1, 1, 1],
    );
}

function createTransformSampler(layer: RandomTransform, [imageCount, height, width]: Tensor4D['shape']): () => Tensor {
  return () => tf.tensor2d(Array.from({ length: imageCount }, () => [...layer.drawMatrix(height, width), 0, 0]));
}

abstract class AugmentationLayer<Config> extends SpatialLayer<Config> {
  protected abstract augment(images: Tensor4D): Tensor;

  protected inferDims(spatialDims: Shape, channelCount: Dim): Shape {
    return [...spatialDims, channelCount];
  }

  protected computeChannelsLast(images: Tensor, { isTraining }: LayerCall): Tensor {
    return isTraining ? this.augment(images as Tensor4D) : images;
  }

  /** Returns one number in `range` for each of `images`, in a shape that broadcasts to them. */
  protected drawForEachImage(images: Tensor4D, range: Range): Tensor {
    return this.drawSample(createUniformSampler(images.shape[0], range));
  }
}

/** As in Keras, one draw decides both directions. */
class RandomFlip extends AugmentationLayer<{ mode: 'horizontal' | 'vertical' | 'horizontalAndVertical' }> {
  protected augment(images: Tensor4D): Tensor {
    const axes = { horizontal: [2], vertical: [1], horizontalAndVertical: [1, 2] }[this.settings.mode];
    return tf.where(tf.less(this.drawForEachImage(images, [0, 1]), 0.5), tf.reverse(images, axes), images);
  }
}

class RandomBrightness extends AugmentationLayer<{ factor: Range; valueRange?: Range }> {
  protected augment(images: Tensor4D): Tensor {
    const { factor, valueRange: [min, max] = DEFAULT_VALUE_RANGE } = this.settings;
    return tf.clipByValue(tf.add(images, tf.mul(this.drawForEachImage(images, factor), max - min)), min, max);
  }
}

class RandomContrast extends AugmentationLayer<{ factor: Range; valueRange?: Range }> {
  protected augment(images: Tensor4D): Tensor {
    const { factor, valueRange: [min, max] = DEFAULT_VALUE_RANGE } = this.settings;
    const [mean, gain] = [tf.mean(images, [1, 2], true), this.drawForEachImage(images, [1 - factor[0], 1 + factor[1]])];
    return tf.clipByValue(tf.add(tf.mul(tf.sub(images, mean), gain), mean), min, max);
  }
}

interface TransformConfig {
  /** The angle of a rotation, in turns. */
  factor: Range;
  heightFactor: Range;
  widthFactor?: Range;
  fillMode: 'reflect' | 'constant' | 'wrap' | 'nearest';
  fillValue?: number;
  interpolation: 'nearest' | 'bilinear';
}

/** `RandomRotation`, `RandomZoom` and `RandomTranslation`. */
class RandomTransform extends AugmentationLayer<TransformConfig> {
  /** Returns the two rows of an affine matrix that maps an output pixel `(x, y, 1)` to its position in the input. */
  drawMatrix(height: number, width: number): number[] {
    const { factor, heightFactor, widthFactor } = this.settings;
    if (this.kerasClassName === 'RandomTranslation') {
      return [1, 0, -drawUniform(widthFactor!) * width, 0, 1, -drawUniform(heightFactor) * height];
    }
    const [centerX, centerY] = [(width - 1) / 2, (height - 1) / 2];
    if (this.kerasClassName === 'RandomZoom') {
      const zoomY = 1 + drawUniform(heightFactor);
      const zoomX = widthFactor ? 1 + drawUniform(widthFactor) : zoomY;
      return [zoomX, 0, centerX * (1 - zoomX), 0, zoomY, centerY * (1 - zoomY)];
    }
    const angle = 2 * Math.PI * drawUniform(factor);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    return [cos, -sin, centerX * (1 - cos) + centerY * sin, sin, cos, centerY * (1 - cos) - centerX * sin];
  }

  protected augment(images: Tensor4D): Tensor {
    const { interpolation, fillMode, fillValue } = this.settings;
    const transforms = this.drawSample(createTransformSampler(this, images.shape)) as Tensor2D;
    return tf.image.transform(images, transforms, interpolation, fillMode, fillValue);
  }
}

export const AUGMENTATION_CLASSES = {
  RandomFlip,
  RandomBrightness,
  RandomContrast,
  RandomRotation: RandomTransform,
  RandomZoom: RandomTransform,
  RandomTranslation: RandomTransform,
};
