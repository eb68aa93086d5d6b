// `tf.loadOnnxModel` and `tf.loadTFLiteModel` in Node.
import { backend as getActiveBackend, ready } from '@tensorflow/tfjs-core';
import { withAddon } from '../addon';
import { getAddonBackend } from '../addon-backend';
import { TenrecBackend } from '../engine/backend';
import { isTenrec } from '../engine/register';
import { openWasmBinding } from '../wasm/node';
import { loadImportedModel, type ModelLoader } from './imported-model';
import type { ModelFormat } from './load';
import { ADDON_FILE_ACCESS, WASM_FILE_ACCESS } from './node-files';

/** The backend of the wasm module with the importers. TF.js's registry does not have it. */
let wasmBackend: TenrecBackend | undefined;

const startWasmBackend = (): TenrecBackend => (wasmBackend ??= new TenrecBackend(openWasmBinding('models')));

function createLoader(format: ModelFormat): ModelLoader {
  return async (source) => {
    await ready();
    const active = getActiveBackend();
    const isWasmActive = isTenrec(active) && active.executor === null;
    const backend = isWasmActive ? startWasmBackend() : withAddon(getAddonBackend, startWasmBackend);
    const access = backend.executor === null ? WASM_FILE_ACCESS : ADDON_FILE_ACCESS;
    return loadImportedModel(backend, { source, format, access });
  };
}

/** Loads an ONNX model from a URL, a path or bytes. */
export const loadOnnxModel = createLoader('Onnx');

/** Loads a TFLite model from a URL, a path or bytes. */
export const loadTFLiteModel = createLoader('Tflite');
