// Decides whether `loadLayersModel` needs the support for Keras 3. A page downloads that support only if it does.
import type { LayersModel } from '@tensorflow/tfjs';
import { io } from '@tensorflow/tfjs-core';

/** The contents of a `.keras` or `.h5` file. */
export type KerasBytes = ArrayBufferLike | ArrayBufferView | Blob;

/**
 * Loads a layers model as TF.js's function of this name does, and also a Keras 3 model: a `.keras` or `.h5` file, by its
 * URL or its contents, or the `model.json` that TF.js's converter wrote for one.
 */
export type LayersModelLoader = (
  source: string | io.IOHandler | KerasBytes,
  options?: io.LoadOptions,
) => Promise<LayersModel>;

/** TF.js's own `loadLayersModel`. */
export type TfjsLoader = (source: string | io.IOHandler, options?: io.LoadOptions) => Promise<LayersModel>;

export interface KerasSupport {
  loadFile(source: string | KerasBytes, options?: io.LoadOptions): Promise<LayersModel>;
  /** Loads `artifacts` that may be Keras 3's or have extension classes. */
  loadArtifacts(artifacts: io.ModelArtifacts, options?: io.LoadOptions): Promise<LayersModel>;
}

/** Matches the keys that only Keras 3 writes, and the names of the extension classes and of their activations. */
const KERAS3_MARKER = /"(batch_shape"|Keras>|keras_(?!version"))/;

/** Returns true if `url` is relative, or of a scheme that can refer to a file, and has the extension of a Keras file. */
export function hasKerasExtension(url: string): boolean {
  return /^(?!(?!https?:|file:)\w+:\/\/)[^?#]*\.(keras|h5|hdf5)([?#]|$)/i.test(url);
}

/** Returns a loader that passes any other model to `loadWithTfjs`. `isKerasFile` identifies a file by its URL. */
export function createLayersModelLoader(
  loadWithTfjs: TfjsLoader,
  getKerasSupport: () => Promise<KerasSupport> | KerasSupport,
  isKerasFile: (url: string) => Promise<boolean> | boolean = hasKerasExtension,
): LayersModelLoader {
  return async (source, options) => {
    const isUrl = typeof source === 'string';
    if (isUrl ? await isKerasFile(source) : 'byteLength' in Object(source) || 'arrayBuffer' in Object(source)) {
      return (await getKerasSupport()).loadFile(source as string | KerasBytes, options);
    }
    // TF.js's layers ignore streamed weights.
    const handlerOptions = { ...options, streamWeights: false };
    const handlers = isUrl ? io.getLoadHandlers(source, handlerOptions) : [source as io.IOHandler];
    if (isUrl && handlers.length === 0) handlers.push(io.http(source, handlerOptions));
    // TF.js reports a source that does not have exactly one handler with `load`.
    if (handlers.length > 1 || !handlers[0]?.load) return loadWithTfjs(source as string, options);
    const artifacts = await handlers[0].load();
    const needsSupport = KERAS3_MARKER.test(JSON.stringify(artifacts.modelTopology));
    if (needsSupport) return (await getKerasSupport()).loadArtifacts(artifacts, options);
    return loadWithTfjs({ load: () => Promise.resolve(artifacts) }, options);
  };
}
