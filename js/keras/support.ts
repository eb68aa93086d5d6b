// Loads Keras models, in Node and in pages.
import { dispose, io, ready } from '@tensorflow/tfjs-core';
import { buildModel } from './build';
import { registerExtensionClasses } from './layers';
import type { KerasBytes, KerasSupport, TfjsLoader } from './route';
import type { Translation, Translator } from './translation';

/** What differs between Node and pages. */
export interface KerasPlatform {
  translate(bytes: Uint8Array): ReturnType<Translator> | Promise<ReturnType<Translator>>;
  readFile(source: string | KerasBytes, options?: io.LoadOptions): Promise<Uint8Array>;
  encodeUtf8(text: string): Uint8Array;
  loadWithTfjs: TfjsLoader;
  /** Tells replay that the class of `prototype` is built-in. */
  captureBuiltInClass(this: void, prototype: object): void;
}

/** Matches the keys that only Keras 3 writes. */
const KERAS3_KEY = /"(batch_shape|keras_history)":/;

/** Resolves to the result of `load`, or rejects with an error that has the `location` of the model and the same `code`. */
async function withLocation<T>(location: string | undefined, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const { message, code } = cause as Error & { code?: string };
    throw Object.assign(
      new Error(`Cannot load the ${location ? `model ${location}` : 'Keras model'}: ${message}`, { cause }),
      { code },
    );
  }
}

/** Returns the buffer of `bytes`, or a copy of them if that has other contents too. */
function toArrayBuffer(bytes: Uint8Array): ArrayBuffer {
  return (bytes.length === bytes.buffer.byteLength ? bytes : bytes.slice()).buffer as ArrayBuffer;
}

/** Registers the extension classes, and returns the functions that load models with them. */
export function createKerasSupport(platform: KerasPlatform): KerasSupport {
  registerExtensionClasses(platform.captureBuiltInClass);

  async function loadTranslation(json: string, artifacts: io.ModelArtifacts, options?: io.LoadOptions) {
    const translation = JSON.parse(json) as Translation;
    const { modelTopology, weightSpecs, customLayers } = translation;
    if (customLayers === null)
      return platform.loadWithTfjs(io.fromMemory({ modelTopology, weightSpecs, ...artifacts }), options);
    await ready();
    const weights = artifacts.weightData ? io.decodeWeights(artifacts.weightData, weightSpecs) : {};
    try {
      const model = await buildModel(translation, weights);
      if (artifacts.userDefinedMetadata) model.setUserDefinedMetadata(artifacts.userDefinedMetadata);
      return model;
    } finally {
      dispose(weights);
    }
  }

  return {
    loadFile: (source, options) =>
      withLocation(typeof source === 'string' ? source : undefined, async () => {
        const bytes = await platform.readFile(source, options);
        options?.onProgress?.(1);
        const [json, weightData] = await platform.translate(bytes);
        return loadTranslation(json, { weightData: toArrayBuffer(weightData) }, options);
      }),
    loadArtifacts(artifacts, options) {
      const request = JSON.stringify({ modelTopology: artifacts.modelTopology, weightSpecs: artifacts.weightSpecs });
      if (!KERAS3_KEY.test(request)) return platform.loadWithTfjs(io.fromMemory(artifacts), options);
      return withLocation(undefined, async () => {
        const [json] = await platform.translate(platform.encodeUtf8(request));
        return loadTranslation(json, artifacts, options);
      });
    },
  };
}
