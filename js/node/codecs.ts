// The image codecs of the addon, with those of the wasm module as the fallback.
import { backend } from '@tensorflow/tfjs';
import { withAddon } from '../addon';
import type { TenrecBackend } from '../engine/backend';
import type { Handle } from '../engine/calls';
import { isTenrec } from '../engine/register';
import type { Host } from '../wasm/host';
import { MAX_MEMORY_BYTES } from '../wasm/layout';
import { instantiateModule } from '../wasm/node';

export interface ImagePixels {
  /** `[height, width, channels]`, or `[frames, height, width, channels]` for an animation. */
  shape: number[];
  /** One byte per sample, or the handle of an int32 tensor of the backend that `getZeroCopyBackend` returns. */
  pixels: Uint8Array | Handle;
}

export interface DecodeOptions {
  channels: number;
  keepsOnlyFirstFrame: boolean;
  ratio: number;
  interpolatesChroma: boolean;
  recoversTruncated: boolean;
  acceptableFraction: number;
}

export interface JpegOptions {
  quality: number;
  isProgressive: boolean;
  optimizesHuffmanTables: boolean;
  subsamplesChroma: boolean;
  isDensityPerInch: boolean;
  xDensity: number;
  yDensity: number;
  xmpMetadata: string;
}

/** Each error message starts with the name of the public function, which `decodeImage` takes as `caller`. */
interface Codecs {
  /** With `returnHandle`, the result's `pixels` is a tensor handle instead of an array. */
  decodeImage(caller: string, contents: Uint8Array, options: DecodeOptions, returnHandle: boolean): ImagePixels;
  encodeJpeg(image: ImagePixels, options: JpegOptions): Uint8Array | Promise<Uint8Array>;
  encodePng(image: ImagePixels, level: number): Uint8Array | Promise<Uint8Array>;
}

function createWasmCodecs(host: Host): Codecs {
  const callExport = (caller: string, name: string, args: (number | boolean)[], inputs: Uint8Array[]): Uint8Array[] => {
    const outputs: Uint8Array[] = [];
    try {
      const copyOutput = (bytes: Uint8Array) => outputs.push(bytes.slice());
      host.callWithTransfers(() => host.exports[`image_${name}`](...args), inputs, copyOutput);
    } catch (cause) {
      throw new Error(`${caller}: ${(cause as Error).message}`, { cause });
    }
    return outputs;
  };
  return {
    decodeImage(caller, contents, options) {
      const jpeg = [options.ratio, options.interpolatesChroma, options.recoversTruncated, options.acceptableFraction];
      const args = [contents.length, options.channels, options.keepsOnlyFirstFrame, ...jpeg];
      const [shape, pixels] = callExport(caller, 'decode', args, [contents]);
      return { shape: [...new Uint32Array(shape.buffer)], pixels };
    },
    encodeJpeg({ shape, pixels }, options) {
      const xmp = Buffer.from(options.xmpMetadata);
      const coding = [options.quality, options.isProgressive, options.optimizesHuffmanTables, options.subsamplesChroma];
      const metadata = [options.isDensityPerInch, options.xDensity, options.yDensity, xmp.length];
      return callExport(
        'encodeJpeg',
        'encode_jpeg',
        [...shape, ...coding, ...metadata],
        [pixels as Uint8Array, xmp],
      )[0];
    },
    encodePng: ({ shape, pixels }, level) =>
      callExport('encodePng', 'encode_png', [...shape, level], [pixels as Uint8Array])[0],
  };
}

let loadedCodecs: Codecs | undefined;

export function getCodecs(): Codecs {
  return (loadedCodecs ??= withAddon(
    (session: Codecs) => session,
    () => createWasmCodecs(instantiateModule('image', MAX_MEMORY_BYTES)),
  ));
}

/** Returns the active backend if it shares its session with the codecs, so that pixels pass by handle; otherwise null. */
export function getZeroCopyBackend(): TenrecBackend | null {
  const active = backend();
  return isTenrec(active) && Object.is(active.executor?.addonSession, getCodecs()) ? active : null;
}
