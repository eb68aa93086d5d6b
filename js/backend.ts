// `tenrec/backend`: registers Tenrec on the application's tfjs-core.
import { withAddon } from './addon';
import { createAddonBackend } from './addon-backend';
import { TenrecBackend } from './engine/backend';
import { registerOnDemand, registerStarted } from './engine/register';
import { startGpuBackend } from './gpu/node';
import { registerMissingGradients } from './gradients';
import { openWasmBinding } from './wasm/node';

export * from './api';
export { loadOnnxModel, loadTFLiteModel } from './models/node';

let wasmBackend: TenrecBackend | undefined;
const startWasmBackend = (): TenrecBackend => (wasmBackend ??= new TenrecBackend(openWasmBinding()));

const backend = withAddon(createAddonBackend, startWasmBackend);

registerMissingGradients();
registerStarted('tenrec', backend);
registerOnDemand('tenrec-wasm', startWasmBackend);
registerOnDemand('tenrec-gpu', startGpuBackend);

/** Makes `setBackend(name)` select Tenrec too, on the GPU if `usesGpu`, unless a backend has that name. */
export function registerAlias(name: string, usesGpu = false): void {
  if (usesGpu) registerOnDemand(name, startGpuBackend);
  else registerStarted(name, backend, 0);
}
