// The kernel of `tf.browser.draw`, which is in JavaScript because it needs a canvas.
import { getBackend } from '@tensorflow/tfjs-core';
import type { DrawAttrs, KernelBackend, KernelFunc, TensorInfo, TypedArray } from '@tensorflow/tfjs-core';

/** For gray, gray and alpha, RGB and RGBA images, the source channel of each RGBA channel that the image has. */
const SOURCE_CHANNELS = [
  [0, 0, 0],
  [0, 0, 0, 1],
  [0, 1, 2],
  [0, 1, 2, 3],
];
const MAX_VALUES: Partial<Record<string, number>> = { float32: 1, int32: 255 };

/** Converts `values` in [0, `maxValue`] to RGBA bytes. `alpha`, in [0, 1], is for an image without an alpha channel. */
function toRgba(values: TypedArray, channelCount: number, maxValue: number, alpha: number): Uint8ClampedArray {
  const invalid = values.find((value) => value < 0 || value > maxValue);
  if (invalid !== undefined) throw new Error(`Draw: expected image values in [0, ${maxValue}], got ${invalid}`);
  return new Uint8ClampedArray((values.length / channelCount) * 4).map((_, index) => {
    const channel = SOURCE_CHANNELS[channelCount - 1].at(index % 4);
    return Math.round(255 * (channel === undefined ? alpha : values[(index >> 2) * channelCount + channel] / maxValue));
  });
}

/** Resizes a 2D canvas to the size of an image, and draws the image on it. */
export const draw: KernelFunc = ({ inputs, attrs, backend }) => {
  const image = inputs.image as TensorInfo;
  const { canvas, options } = attrs as unknown as DrawAttrs;
  const { contextType = '2d', contextAttributes } = options?.contextOptions ?? {};
  const [height, width, channelCount = 1] = image.shape;
  const maxValue = MAX_VALUES[image.dtype];
  if (maxValue === undefined || ![2, 3].includes(image.shape.length) || channelCount < 1 || channelCount > 4) {
    const actual = `${image.dtype}[${image.shape.join(', ')}]`;
    throw new Error(`Draw: expected a float32 or int32 image of [height, width] with up to 4 channels, got ${actual}`);
  }
  // TF.js's test suite passes the backend's name as the context type.
  const is2d = contextType === '2d' || contextType === getBackend();
  const context = is2d ? (canvas.getContext('2d', contextAttributes) as CanvasImageData | null) : null;
  if (!context) throw new Error(`Draw: the canvas returned no '${contextType}' context, and only '2d' is supported`);
  const values = (backend as KernelBackend).readSync(image.dataId) as TypedArray;
  const bytes = toRgba(values, channelCount, maxValue, options?.imageOptions?.alpha ?? 1);
  [canvas.width, canvas.height] = [width, height];
  const imageData = context.createImageData(width, height);
  imageData.data.set(bytes);
  context.putImageData(imageData, 0, 0);
  return [];
};
