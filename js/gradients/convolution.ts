// The gradients of dilated convolutions, which TF.js rejects, and those of the convolutions' own gradient kernels.
import { backend, getBackend, getGradient, reshape, sum, type Tensor } from '@tensorflow/tfjs-core';
import type { GradConfig, NamedAttrMap } from '@tensorflow/tfjs-core';
import { isTenrec } from '../engine/register';
import * as internals from '../tfjs-internals/engine';
import { canOverride, patchMethod, withOverrides } from '../tfjs-internals/patch';

/** The kernels of one convolution. Each is bilinear, so its gradients are the other two. */
type KernelFamily = [forward: string, inputGradient: string, filterGradient: string];

const CONV_2D: KernelFamily = ['Conv2D', 'Conv2DBackpropInput', 'Conv2DBackpropFilter'];
const CONV_3D: KernelFamily = ['Conv3D', 'Conv3DBackpropInputV2', 'Conv3DBackpropFilterV2'];
const DEPTHWISE: KernelFamily = [
  'DepthwiseConv2dNative',
  'DepthwiseConv2dNativeBackpropInput',
  'DepthwiseConv2dNativeBackpropFilter',
];

/** Returns the three kernels of `family` as functions, for the geometry in `attrs`. */
function bindKernels([forward, inputGradient, filterGradient]: KernelFamily, attrs: NamedAttrMap) {
  return {
    convolve: (x: Tensor, filter: Tensor) => internals.runKernel(forward, { x, filter }, attrs),
    getInputGradient: (dy: Tensor, filter: Tensor, inputShape: number[]) =>
      internals.runKernel(inputGradient, { dy, filter }, { ...attrs, inputShape }),
    getFilterGradient: (x: Tensor, dy: Tensor, filterShape: number[]) =>
      internals.runKernel(filterGradient, { x, dy }, { ...attrs, filterShape }),
  };
}

function isDilated({ dilations }: NamedAttrMap): boolean {
  return [dilations ?? 1].flat().some((rate) => rate !== 1);
}

function createFamilyGradients(family: KernelFamily): GradConfig[] {
  const [forward, inputGradient, filterGradient] = family;
  return [
    {
      kernelName: forward,
      inputsToSave: ['x', 'filter'],
      gradFunc: (dy, [x, filter], attrs) => ({
        x: () => bindKernels(family, attrs).getInputGradient(dy as Tensor, filter, x.shape),
        filter: () => bindKernels(family, attrs).getFilterGradient(x, dy as Tensor, filter.shape),
      }),
    },
    {
      kernelName: inputGradient,
      inputsToSave: ['dy', 'filter'],
      gradFunc: (ddx, [dy, filter], attrs) => ({
        dy: () => bindKernels(family, attrs).convolve(ddx as Tensor, filter),
        filter: () => bindKernels(family, attrs).getFilterGradient(ddx as Tensor, dy, filter.shape),
      }),
    },
    {
      kernelName: filterGradient,
      inputsToSave: ['x', 'dy'],
      gradFunc: (ddFilter, [x, dy], attrs) => ({
        x: () => bindKernels(family, attrs).getInputGradient(dy, ddFilter as Tensor, x.shape),
        dy: () => bindKernels(family, attrs).convolve(x, ddFilter as Tensor),
      }),
    },
  ];
}

/** Returns the gradients to register. One that TF.js has, and that saves the same inputs, still runs without dilation. */
export function createConvolutionGradients(): GradConfig[] {
  // tfjs-core's test suite requires the gradient of a dilated depthwise convolution to throw, so that one stays.
  const [, ...depthwiseConfigs] = createFamilyGradients(DEPTHWISE);
  return [...[CONV_2D, CONV_3D].flatMap(createFamilyGradients), ...depthwiseConfigs].flatMap((config) => {
    const original = getGradient(config.kernelName);
    if (original !== undefined && String(original.inputsToSave) !== String(config.inputsToSave)) return [];
    const gradFunc: GradConfig['gradFunc'] = (dy, saved, attrs) => {
      if (!isDilated(attrs)) return (original ?? config).gradFunc(dy, saved, attrs);
      if (isTenrec(backend())) return config.gradFunc(dy, saved, attrs);
      // Other backends ignore `dilations` in the gradient kernels.
      if (original !== undefined) return original.gradFunc(dy, saved, attrs);
      throw new Error(`${config.kernelName}: the gradient with dilation needs a Tenrec backend, got ${getBackend()}`);
    };
    return { ...config, gradFunc };
  });
}

/** Returns the gradients of the input, the filter and, if there is one, the bias of a fused convolution. */
function computeFusedGradients(attrs: NamedAttrMap, dy: Tensor, saved: Tensor[]): Tensor[] {
  const [filter, x, y, bias] = saved;
  const kernels = bindKernels(CONV_2D, attrs);
  const dy4d = reshape(dy, y.shape);
  const gradients = [kernels.getInputGradient(dy4d, filter, x.shape), kernels.getFilterGradient(x, dy4d, filter.shape)];
  if (bias === undefined) return gradients;
  const broadcastAxes = y.shape.flatMap((_, axis) => ((bias.shape[axis - y.rank + bias.rank] ?? 1) === 1 ? axis : []));
  return [...gradients, reshape(sum(dy4d, broadcastAxes), bias.shape)];
}

/** Makes `fused.conv2d`, which layers use, accept dilation. Under a gradient it is linear, and uses `customGrad`. */
export function patchFusedConvolutionGradients(): void {
  patchMethod(internals.getEnginePrototype(), 'customGrad', (_, customGrad, forward) => {
    if (!internals.isInForwardPass() || internals.getScopeName() !== 'fusedConv2d__op') return customGrad(forward);
    return customGrad((...args) => {
      let attrs: NamedAttrMap = {};
      const captureAttrs = internals.interceptEngineMethod('runKernel', (runKernel, name, inputs, kernelAttrs) => {
        if (name === 'FusedConv2D') attrs = kernelAttrs!;
        return runKernel(name, inputs, kernelAttrs);
      });
      const result = withOverrides([captureAttrs].filter(canOverride), () => forward(...args));
      if (attrs.dataFormat !== 'NHWC' || !isDilated(attrs) || !isTenrec(backend())) return result;
      return { value: result.value, gradFunc: (dy, saved) => computeFusedGradients(attrs, dy, saved) };
    });
  });
}
