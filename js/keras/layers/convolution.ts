// Convolutions with the settings that TF.js's layers lack: groups, causal padding, output padding and channels first.
import * as tf from '@tensorflow/tfjs-core';
import type { Tensor, Tensor4D, Tensor5D } from '@tensorflow/tfjs-core';
import { createActivation } from './activations';
import type { LayerCall } from './base';
import { addBias } from './einsum';
import { type Dim, mapDim, type Shape } from './shapes';
import { nameEachRank, SpatialLayer } from './spatial';

type Pair = [number, number];
type Triple = [number, number, number];

/** Each list has one element for each spatial axis. */
interface ConvolutionConfig {
  kernelSize: number[];
  strides: number[];
  dilationRate: number[];
  padding: 'valid' | 'same' | 'causal';
  outputPadding?: number[];
  groups?: number;
  activation: string;
}

/** The window of a convolution over two or three axes. */
interface ConvGeometry {
  strides: number[];
  dilations: number[];
  padding: 'valid' | 'same';
  isTraining: boolean;
}

/** Returns `kernel` with `rate - 1` zeros between its taps along each spatial axis. */
function dilateKernel(kernel: Tensor, rates: number[]): Tensor {
  return rates.reduce((dilated, rate, axis) => {
    const taps = tf.split(dilated, dilated.shape[axis], axis);
    const gap = tf.zeros(dilated.shape.map((dim, index) => (index === axis ? rate - 1 : dim)));
    return tf.concat(taps.flatMap((tap) => [gap, tap]).slice(1), axis);
  }, kernel);
}

function convolveDepthwise(x: Tensor, kernel: Tensor, geometry: ConvGeometry): Tensor {
  const { strides, dilations, padding, isTraining } = geometry;
  // TF.js has no gradient of a dilated depthwise convolution.
  if (isTraining && dilations.some((rate) => rate > 1)) {
    return convolveDepthwise(x, dilateKernel(kernel, dilations), { ...geometry, dilations: [1, 1] });
  }
  return tf.depthwiseConv2d(x as Tensor4D, kernel as Tensor4D, strides as Pair, padding, 'NHWC', dilations as Pair);
}

function convolve(x: Tensor, kernel: Tensor, geometry: ConvGeometry, groupCount = 1): Tensor {
  const { strides, dilations, padding } = geometry;
  if (groupCount > 1 && x.rank === 4 && groupCount === x.shape[3]) {
    return convolveDepthwise(x, tf.reshape(kernel, [...kernel.shape.slice(0, 2), groupCount, -1]), geometry);
  }
  if (groupCount > 1) {
    const [inputs, kernels] = [x, kernel].map((tensor) => tf.split(tensor, groupCount, x.rank - 1));
    const outputs = inputs.map((input, group) => convolve(input, kernels[group], geometry));
    return tf.concat(outputs, -1);
  }
  return x.rank === 4
    ? tf.conv2d(x as Tensor4D, kernel as Tensor4D, strides as Pair, padding, 'NHWC', dilations as Pair)
    : tf.conv3d(x as Tensor5D, kernel as Tensor5D, strides as Triple, padding, 'NDHWC', dilations as Triple);
}

/** A convolution over one axis runs on an image of one row. */
abstract class ConvolutionLayer extends SpatialLayer<ConvolutionConfig> {
  private readonly activation = createActivation(this.settings.activation);

  /** Returns the result before the bias. `x` has two or three spatial axes. */
  protected abstract applyKernels(x: Tensor, geometry: ConvGeometry): Tensor;

  /** Returns the numbers of input and output channels that the weights have. */
  protected abstract getChannelCounts(): Pair;

  /** Returns the last two dimensions of the kernel `name`. */
  protected getKernelChannels(name: string): Pair {
    return this.getVariable(name).shape.slice(-2) as Pair;
  }

  protected getKernel(name: string): Tensor {
    const kernel = this.getWeight(name);
    return kernel.rank === 3 ? tf.expandDims(kernel) : kernel;
  }

  protected inferSpatialDim(size: number, axis: number): number {
    const { kernelSize, strides, dilationRate, padding } = this.settings;
    return Math.ceil((padding === 'valid' ? size - (kernelSize[axis] - 1) * dilationRate[axis] : size) / strides[axis]);
  }

  protected inferDims(spatialDims: Shape, channelCount: Dim): Shape {
    const [inputCount, outputCount] = this.getChannelCounts();
    if (channelCount !== null && channelCount !== inputCount) {
      throw new RangeError(`expected ${inputCount} input channels for its weights, got ${channelCount}`);
    }
    return [...spatialDims.map((dim, axis) => mapDim(dim, (size) => this.inferSpatialDim(size, axis))), outputCount];
  }

  protected computeChannelsLast(x: Tensor, { isTraining }: LayerCall): Tensor {
    const { kernelSize, strides, dilationRate, padding } = this.settings;
    const geometry: ConvGeometry = {
      strides: x.rank === 3 ? [1, ...strides] : strides,
      dilations: x.rank === 3 ? [1, ...dilationRate] : dilationRate,
      padding: padding === 'causal' ? 'valid' : padding,
      isTraining,
    };
    const causalMargin: Pair = [(kernelSize[0] - 1) * dilationRate[0], 0];
    const padded = padding === 'causal' ? tf.pad(x, [[0, 0], causalMargin, [0, 0]]) : x;
    const sums = this.applyKernels(x.rank === 3 ? tf.expandDims(padded, 1) : padded, geometry);
    return this.activation.apply(addBias(x.rank === 3 ? tf.squeeze(sums, [1]) : sums, this.findWeight('bias')));
  }
}

class Conv extends ConvolutionLayer {
  protected getChannelCounts(): Pair {
    const [groupInputCount, outputCount] = this.getKernelChannels('kernel');
    return [groupInputCount * (this.settings.groups ?? 1), outputCount];
  }

  protected applyKernels(x: Tensor, geometry: ConvGeometry): Tensor {
    return convolve(x, this.getKernel('kernel'), geometry, this.settings.groups);
  }
}

/** `DepthwiseConv` and `SeparableConv`, which also has a pointwise kernel. */
class DepthwiseConv extends ConvolutionLayer {
  private get isSeparable(): boolean {
    return this.kerasClassName.startsWith('Separable');
  }

  protected getChannelCounts(): Pair {
    const [inputCount, multiplier] = this.getKernelChannels('depthwise_kernel');
    return [inputCount, this.isSeparable ? this.getKernelChannels('pointwise_kernel')[1] : inputCount * multiplier];
  }

  protected applyKernels(x: Tensor, geometry: ConvGeometry): Tensor {
    const filtered = convolveDepthwise(x, this.getKernel('depthwise_kernel'), geometry);
    if (!this.isSeparable) return filtered;
    return convolve(filtered, this.getKernel('pointwise_kernel'), { ...geometry, strides: [1, 1], dilations: [1, 1] });
  }
}

class ConvTranspose extends ConvolutionLayer {
  protected getChannelCounts(): Pair {
    const [outputCount, inputCount] = this.getKernelChannels('kernel');
    return [inputCount, outputCount];
  }

  protected override inferSpatialDim(size: number, axis: number): number {
    const { kernelSize, strides, padding, outputPadding } = this.settings;
    const [kernelDim, stride] = [kernelSize[axis], strides[axis]];
    if (outputPadding === undefined) return size * stride + (padding === 'valid' ? Math.max(kernelDim - stride, 0) : 0);
    return (size - 1) * stride + (padding === 'valid' ? kernelDim : kernelDim % 2) + outputPadding[axis];
  }

  protected applyKernels(x: Tensor, { strides, padding }: ConvGeometry): Tensor {
    // These are the batch and the row that was added to an input with one spatial axis.
    const leadingDims = x.shape.slice(0, -1 - this.settings.kernelSize.length);
    const dims = this.inferDims(x.shape.slice(leadingDims.length, -1), x.shape[x.rank - 1]);
    const [shape, kernel] = [[...leadingDims, ...dims], this.getKernel('kernel')];
    return x.rank === 4
      ? tf.conv2dTranspose(x as Tensor4D, kernel as Tensor4D, shape as Tensor4D['shape'], strides as Pair, padding)
      : tf.conv3dTranspose(x as Tensor5D, kernel as Tensor5D, shape as Tensor5D['shape'], strides as Triple, padding);
  }
}

export const CONVOLUTION_CLASSES = {
  ...nameEachRank('Conv*', Conv),
  ...nameEachRank('Conv*Transpose', ConvTranspose),
  DepthwiseConv1D: DepthwiseConv,
  DepthwiseConv2D: DepthwiseConv,
  SeparableConv1D: DepthwiseConv,
  SeparableConv2D: DepthwiseConv,
};
