import { cast, type Tensor3D } from '@tensorflow/tfjs';
import { awaitWithLocalErrors } from '../errors';
import { checkArgument, checkOneOf, truncateToInteger } from './arguments';
import { getCodecs, type ImagePixels, getZeroCopyBackend } from './codecs';

const FORMAT_CHANNELS = { '': [1, 3], grayscale: [1], rgb: [3] };
const MAX_DENSITY = 0xffff;
/** zlib's default compression level, which -1 selects. */
const DEFAULT_ZLIB_LEVEL = 6;

function checkImage(caller: string, image: Tensor3D, channels: number[]): void {
  const shape = image?.shape;
  checkArgument(shape?.length === 3, `${caller}: image.shape`, '[height, width, channels]', shape);
  checkOneOf(`${caller}: image.dtype`, image.dtype, ['int32', 'float32', 'bool']);
  checkOneOf(`${caller}: channel count`, shape[2], channels);
}

type Encoder = (image: ImagePixels) => Uint8Array | Promise<Uint8Array>;

/**
 * Passes the low byte of each element of `image` to `codec`. The caller may dispose `image` as soon as this returns.
 */
async function runEncoder(image: Tensor3D, codec: Encoder): Promise<Uint8Array> {
  const [{ shape }, zeroCopyBackend] = [image, getZeroCopyBackend()];
  if (zeroCopyBackend === null) return codec({ shape, pixels: new Uint8Array(await image.data()) });
  zeroCopyBackend.onRead?.(null);
  const values = cast(image, 'int32');
  try {
    return codec({ shape, pixels: zeroCopyBackend.getEntry(values.dataId).handle });
  } finally {
    values.dispose();
  }
}

/** Like `runEncoder`, with a result and errors that belong to this realm. */
async function encodeTensor(image: Tensor3D, codec: Encoder): Promise<Uint8Array> {
  const file = await awaitWithLocalErrors(() => runEncoder(image, codec));
  return new Uint8Array(file.buffer, file.byteOffset, file.length);
}

/**
 * Encodes a `[height, width, 1 or 3]` tensor of values from 0 to 255 as JPEG, off the JavaScript thread.
 *
 * @param format The required color format of `image`, or `''` for either.
 * @param quality From 0 to 100. Like the densities, it is truncated to an integer.
 * @param progressive Whether to write a progressive JPEG.
 * @param optimizeSize Whether to optimize the Huffman tables, which is slower and reduces the file size.
 * @param chromaDownsampling Whether chroma is stored at half the width and height.
 * @param densityUnit Whether `xDensity` and `yDensity` are pixels per inch or per centimeter.
 * @param xmpMetadata Embedded in the file unless empty.
 */
export async function encodeJpeg(
  image: Tensor3D,
  format: '' | 'grayscale' | 'rgb' = '',
  quality = 95,
  progressive = false,
  optimizeSize = false,
  chromaDownsampling = true,
  densityUnit: 'in' | 'cm' = 'in',
  xDensity = 300,
  yDensity = 300,
  xmpMetadata = '',
): Promise<Uint8Array> {
  checkOneOf('encodeJpeg: format', format, Object.keys(FORMAT_CHANNELS));
  quality = truncateToInteger('encodeJpeg: quality', quality, 0, 100);
  checkOneOf('encodeJpeg: densityUnit', densityUnit, ['in', 'cm']);
  xDensity = truncateToInteger('encodeJpeg: xDensity', xDensity, 0, MAX_DENSITY);
  yDensity = truncateToInteger('encodeJpeg: yDensity', yDensity, 0, MAX_DENSITY);
  const metadata = { isDensityPerInch: densityUnit === 'in', xDensity, yDensity, xmpMetadata };
  const options = {
    quality,
    isProgressive: progressive,
    optimizesHuffmanTables: optimizeSize,
    subsamplesChroma: chromaDownsampling,
    ...metadata,
  };
  checkImage('encodeJpeg', image, FORMAT_CHANNELS[format]);
  return encodeTensor(image, (pixels) => getCodecs().encodeJpeg(pixels, options));
}

/**
 * Encodes a `[height, width, 1 to 4]` tensor of values from 0 to 255 as PNG, off the JavaScript thread.
 *
 * @param compression From 0 (none) to 9 (smallest), or -1 for zlib's default.
 */
export async function encodePng(image: Tensor3D, compression = 1): Promise<Uint8Array> {
  compression = truncateToInteger('encodePng: compression', compression, -1, 9);
  const level = compression === -1 ? DEFAULT_ZLIB_LEVEL : compression;
  checkImage('encodePng', image, [1, 2, 3, 4]);
  return encodeTensor(image, (pixels) => getCodecs().encodePng(pixels, level));
}
