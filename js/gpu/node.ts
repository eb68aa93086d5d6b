// Starts the addon's GPU backend.
import { loadAddon } from '../addon';
import { createAddonBackend } from '../addon-backend';
import type { TenrecBackend } from '../engine/backend';
import { callWithLocalErrors } from '../errors';
import { freezeGpuOptions, gpuOptions } from './settings';

let backend: TenrecBackend | undefined;

/** Returns this thread's GPU backend, which the first call starts, and the first call after the GPU is lost. */
export function startGpuBackend(): TenrecBackend {
  if (backend !== undefined) return backend;
  const session = callWithLocalErrors(() => loadAddon().NodeSession.openGpu(gpuOptions.hostElements));
  backend = createAddonBackend(session);
  const { binding } = backend.native;
  freezeGpuOptions(binding);
  binding.addGpuFailureListener?.(() => (backend = undefined));
  return backend;
}
