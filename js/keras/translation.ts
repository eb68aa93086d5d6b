// The translation of a Keras model to TF.js's layers format, which `crates/tenrec-model/src/import/keras` implements.
import type { io } from '@tensorflow/tfjs-core';
import type { Host } from '../wasm/host';

export interface Translation {
  modelTopology: object;
  weightSpecs: io.WeightsManifestEntry[];
  /** The class of each custom layer, by the layer's name. It is null for a model of Keras 2, which is not translated. */
  customLayers: Record<string, string> | null;
}

/**
 * Returns the JSON of a `Translation` and the data of its weights. `bytes` are a `.keras` or `.h5` file, or the JSON of
 * an object with `modelTopology` and then `weightSpecs`, in which case the returned data is empty.
 */
export type Translator = (bytes: Uint8Array) => [json: string, weightData: Uint8Array];

/** Translates `bytes` with `host`, which has an instance of the wasm module `models`. */
export function translateOnWasm(host: Host, bytes: Uint8Array): ReturnType<Translator> {
  const outputs: Uint8Array[] = [];
  const copyOutput = (output: Uint8Array) => outputs.push(output.slice());
  host.callWithTransfers(() => host.exports.keras_translate(bytes.length), [bytes], copyOutput);
  return [new TextDecoder().decode(outputs[0]), outputs[1]];
}
