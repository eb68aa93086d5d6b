// The kernel of `tf.browser.fromPixels`. TF.js's fallback fails for a canvas whose context is not 2D.
import type { FromPixelsAttrs, FromPixelsInputs, KernelFunc } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';

type PixelSource = FromPixelsInputs['pixels'];

/** The context of the canvas that sources are drawn on. */
let scratchContext: OffscreenCanvasRenderingContext2D | undefined;

/** Returns whether `source` only imitates a canvas, as a polyfill does. `drawImage` rejects such an object. */
function isCanvasLike(source: PixelSource): source is HTMLCanvasElement {
  return 'getContext' in source && !/HTMLCanvasElement|OffscreenCanvas/.test(Object.prototype.toString.call(source));
}

function readRgba(source: PixelSource, width: number, height: number): Uint8Array | Uint8ClampedArray {
  if ('data' in source) return source.data;
  if (isCanvasLike(source)) return source.getContext('2d')!.getImageData(0, 0, width, height).data;
  const context = scratchContext ?? new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true })!;
  // A cross-origin source makes the canvas unreadable permanently, so it is reused only after a successful read.
  scratchContext = undefined;
  Object.assign(context.canvas, { width, height });
  context.drawImage(source, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  scratchContext = context;
  return data;
}

/** Returns the first `channelCount` channels of each pixel of `rgba`. */
function selectChannels(rgba: Uint8Array | Uint8ClampedArray, channelCount: number): Uint8Array {
  if (channelCount === 4) return rgba as Uint8Array;
  const samples = new Uint8Array((rgba.length / 4) * channelCount);
  for (let pixelOffset = 0, index = 0; index < samples.length; pixelOffset += 4) {
    for (let channel = 0; channel < channelCount; channel++) samples[index++] = rgba[pixelOffset + channel];
  }
  return samples;
}

/** Returns the first `channelCount` channels of each pixel of `source`, for a tensor of the given shape. */
function readSamples(source: PixelSource, [height, width, channelCount]: number[]): Uint8Array {
  const [rgba, sizeBytes] = [readRgba(source, width, height), 4 * width * height];
  if (!(rgba.length >= sizeBytes)) {
    throw new Error(`FromPixels: expected ${sizeBytes} bytes for ${width}x${height} RGBA pixels, got ${rgba.length}`);
  }
  return selectChannels(rgba.subarray(0, sizeBytes), channelCount);
}

export const fromPixels: KernelFunc = ({ inputs, attrs, backend }) => {
  const { pixels: source } = inputs as unknown as FromPixelsInputs;
  const { numChannels } = attrs as unknown as FromPixelsAttrs;
  const target = backend as TenrecBackend;
  const isVideo = 'videoWidth' in source;
  const shape = [...(isVideo ? [source.videoHeight, source.videoWidth] : [source.height, source.width]), numChannels];
  const frame = isVideo ? target.importVideoFrame?.(source, numChannels) : undefined;
  return { dataId: frame ?? target.write(readSamples(source, shape), shape, 'int32'), shape, dtype: 'int32' };
};
