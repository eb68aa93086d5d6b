import { types } from 'node:util';
import { backend, type Tensor, tensor, type Tensor3D, type Tensor4D } from '@tensorflow/tfjs';
import { fromHandles } from '../engine/tensor-handles';
import { isTenrec } from '../engine/register';
import { callWithLocalErrors } from '../errors';
import { createInt32Tensor } from '../tfjs-internals/engine';
import { checkArgument, checkOneOf, truncateToInteger } from './arguments';
import { getCodecs, type DecodeOptions, getZeroCopyBackend } from './codecs';

const JPEG_DEFAULTS = { ratio: 1, interpolatesChroma: true, recoversTruncated: false, acceptableFraction: 1 };

type PartialDecodeOptions = Pick<DecodeOptions, 'channels' | 'keepsOnlyFirstFrame'> & Partial<DecodeOptions>;

/**
 * Decodes `contents` for the public function `caller`. As in TensorFlow, the format is detected from the file
 * signature, whatever `caller` is. With `forceFrameAxis`, a still image gets a leading axis of size 1.
 */
function decodeToTensor<T extends Tensor>(
  caller: string,
  contents: Uint8Array,
  options: PartialDecodeOptions,
  forceFrameAxis = false,
): T {
  checkArgument(
    types.isUint8Array(contents),
    `${caller}: contents`,
    "the file's bytes in a Uint8Array or Buffer",
    contents,
  );
  const channels = truncateToInteger(`${caller}: channels`, options.channels ?? 0, 0, 4);
  const zeroCopyBackend = getZeroCopyBackend();
  const {
    shape: [...shape],
    pixels,
  } = callWithLocalErrors(() =>
    getCodecs().decodeImage(caller, contents, { ...JPEG_DEFAULTS, ...options, channels }, zeroCopyBackend !== null),
  );
  if (forceFrameAxis && shape.length === 3) shape.unshift(1);
  if (typeof pixels === 'number')
    return fromHandles(zeroCopyBackend!, [{ handle: pixels, shape, dtype: 'int32' }])[0] as T;
  // A Tenrec backend widens the bytes to int32 itself, which avoids an intermediate Int32Array.
  if (isTenrec(backend())) return createInt32Tensor(pixels, shape) as T;
  return tensor(new Int32Array(pixels), shape, 'int32') as T;
}

/**
 * Decodes a JPEG, PNG, GIF, BMP or WebP image to int32 values from 0 to 255.
 *
 * @param channels 1 for grayscale, 2 for grayscale and alpha, 3 for RGB, 4 for RGBA, or 0 for those of the file.
 * @param dtype Only `int32`.
 * @param expandAnimations Whether to return all frames of a GIF or an animated WebP instead of the first.
 * @returns `[height, width, channels]`, or `[frames, height, width, channels]` for an expanded animation.
 */
export function decodeImage(
  content: Uint8Array,
  channels = 0,
  dtype = 'int32',
  expandAnimations = true,
): Tensor3D | Tensor4D {
  checkOneOf('decodeImage: dtype', dtype, ['int32']);
  return decodeToTensor('decodeImage', content, { channels, keepsOnlyFirstFrame: !expandAnimations });
}

/**
 * Decodes a JPEG image to int32 `[height, width, channels]`.
 *
 * @param channels As for `decodeImage`.
 * @param ratio The downscaling factor of the height and width: 1, 2, 4 or 8.
 * @param fancyUpscaling Whether subsampled chroma is interpolated instead of repeated.
 * @param tryRecoverTruncated Whether a truncated file is accepted, with the missing part filled with gray.
 * @param acceptableFraction Otherwise, the minimum fraction of rows in a truncated file; missing rows are black.
 * @param dctMethod Validated and otherwise ignored: decoding always uses the accurate DCT.
 */
export function decodeJpeg(
  contents: Uint8Array,
  channels = 0,
  ratio = 1,
  fancyUpscaling = true,
  tryRecoverTruncated = false,
  acceptableFraction = 1,
  dctMethod = '',
): Tensor3D {
  ratio = truncateToInteger('decodeJpeg: ratio', ratio, 1, 8);
  checkOneOf('decodeJpeg: ratio', ratio, [1, 2, 4, 8]);
  checkArgument(
    Number.isFinite(acceptableFraction),
    'decodeJpeg: acceptableFraction',
    'a finite number',
    acceptableFraction,
  );
  checkOneOf('decodeJpeg: dctMethod', dctMethod, ['', 'INTEGER_FAST', 'INTEGER_ACCURATE']);
  const options = {
    ratio,
    interpolatesChroma: fancyUpscaling,
    recoversTruncated: tryRecoverTruncated,
    acceptableFraction,
  };
  return decodeToTensor('decodeJpeg', contents, { channels, keepsOnlyFirstFrame: true, ...options });
}

/** Decodes a PNG image to int32 `[height, width, channels]`. The arguments are those of `decodeImage`. */
export function decodePng(contents: Uint8Array, channels = 0, dtype = 'int32'): Tensor3D {
  checkOneOf('decodePng: dtype', dtype, ['int32']);
  return decodeToTensor('decodePng', contents, { channels, keepsOnlyFirstFrame: true });
}

/** Decodes a BMP image to int32 `[height, width, channels]`. `channels` is as for `decodeImage`. */
export function decodeBmp(contents: Uint8Array, channels = 0): Tensor3D {
  return decodeToTensor('decodeBmp', contents, { channels, keepsOnlyFirstFrame: true });
}

/** Decodes every frame of a GIF image to int32 `[frames, height, width, 3]`. */
export function decodeGif(contents: Uint8Array): Tensor4D {
  return decodeToTensor('decodeGif', contents, { channels: 3, keepsOnlyFirstFrame: false }, true);
}
