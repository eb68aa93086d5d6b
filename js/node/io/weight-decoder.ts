// Decodes model weights in the addon. TF.js's decoder copies each weight twice and dequantizes it in JavaScript.
import { types } from 'node:util';
import { backend, io, type NamedTensorMap } from '@tensorflow/tfjs';
import { isTenrec } from '../../engine/register';
import { fromHandles } from '../../engine/tensor-handles';

/** Returns null if the active backend is not the addon or the addon rejects `data`, so that TF.js's decoder decides. */
function decodeNatively(data: io.WeightData, specs: io.WeightsManifestEntry[]): NamedTensorMap | null {
  const active = backend();
  if (!types.isArrayBuffer(data) || !isTenrec(active) || active.executor === null) return null;
  try {
    const weights = fromHandles(active, active.executor.decodeWeights(JSON.stringify(specs), new Uint8Array(data)));
    return Object.fromEntries(specs.map(({ name }, index) => [name, weights[index]]));
  } catch {
    return null;
  }
}

/** Patches `io.decodeWeights`, which TF.js's model loaders call. */
export function registerWeightDecoder(): void {
  const { decodeWeights } = io;
  const decode: typeof decodeWeights = (data, specs) => decodeNatively(data, specs) ?? decodeWeights(data, specs);
  Reflect.set(io, 'decodeWeights', decode);
}
