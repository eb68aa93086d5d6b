// `tf.loadLayersModel` in Node.
import { open } from 'node:fs/promises';
import { type io, loadLayersModel as loadWithTfjs } from '@tensorflow/tfjs';
import { withAddon } from '../addon';
import { readSource } from '../models/files';
import { WASM_FILE_ACCESS } from '../models/node-files';
import { isKerasHeader, KERAS_HEADER_BYTES } from '../node/io/load';
import { bufferStreamedWeights } from '../node/io/streamed-weights';
import { convertUrlToPath, FILE_SCHEME } from '../node/io/url';
import { captureBuiltInClass } from '../tfjs-internals/classes';
import { MAX_MEMORY_BYTES } from '../wasm/layout';
import { instantiateModule } from '../wasm/node';
import { createLayersModelLoader, hasKerasExtension, type LayersModelLoader } from './route';
import { createKerasSupport } from './support';
import { translateOnWasm, type Translator } from './translation';

const translate: Translator = (bytes) =>
  withAddon(
    (session: { translateKeras: Translator }) => session.translateKeras(bytes),
    () => translateOnWasm(instantiateModule('models', MAX_MEMORY_BYTES), bytes),
  );

/** Identifies a file on disk by its first bytes, and any other by its extension. */
async function isKerasFile(url: string): Promise<boolean> {
  if (!url.startsWith(FILE_SCHEME)) return hasKerasExtension(url);
  let file;
  try {
    file = await open(convertUrlToPath(url));
    const { buffer } = await file.read(Buffer.alloc(KERAS_HEADER_BYTES));
    return isKerasHeader(buffer) || hasKerasExtension(url);
  } catch {
    // It is a directory, or else the handler of `file://` reports the error.
    return false;
  } finally {
    await file?.close();
  }
}

const readFile = (source: Parameters<typeof readSource>[0], options?: io.LoadOptions) =>
  readSource(source, WASM_FILE_ACCESS, options);
// Jest's jsdom environment has no global `TextEncoder`.
const encodeUtf8 = (text: string) => Buffer.from(text);
const getSupport = () => createKerasSupport({ translate, readFile, encodeUtf8, loadWithTfjs, captureBuiltInClass });
const load = createLayersModelLoader(loadWithTfjs, getSupport, isKerasFile);

export const loadLayersModel: LayersModelLoader = (source, options) => {
  const handler = source as io.IOHandler | undefined;
  return load(handler?.load ? bufferStreamedWeights(handler) : source, options);
};
