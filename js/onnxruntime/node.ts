// `tenrec-onnxruntime` in Node.
import { env } from 'onnxruntime-common';
import { type AddonSession, createAddonBinding, loadAddon, withAddon } from '../addon';
import type { Binding } from '../engine/binding';
import { callWithLocalErrors } from '../errors';
import { freezeGpuOptions, gpuOptions } from '../gpu/settings';
import { ADDON_FILE_ACCESS, WASM_FILE_ACCESS } from '../models/node-files';
import { openWasmBinding } from '../wasm/node';
import { checkRange } from '../wasm/settings';
import { registerExecutionProviders } from './backend';
import { createDevice, type ModelDevice } from './device';

export * from './api';

const cpuDevices = new Map<number | undefined, ModelDevice>();
let wasmDevice: ModelDevice | undefined;
let gpuDevice: ModelDevice | undefined;

function openAddonBinding(openSession: () => AddonSession): Binding {
  return createAddonBinding(callWithLocalErrors(openSession));
}

function startAddonGpu(): ModelDevice {
  const binding = openAddonBinding(() => loadAddon().NodeSession.openGpu(gpuOptions.hostElements));
  freezeGpuOptions(binding);
  binding.addGpuFailureListener?.(() => (gpuDevice = undefined));
  return createDevice(binding, ADDON_FILE_ACCESS);
}

function getAddonCpu(maxThreads: number | undefined): ModelDevice {
  checkRange('intraOpNumThreads', maxThreads, 0, 2 ** 31 - 1);
  const openCpu = () => loadAddon().NodeSession.openCpu(maxThreads);
  const device = cpuDevices.get(maxThreads) ?? createDevice(openAddonBinding(openCpu), ADDON_FILE_ACCESS);
  cpuDevices.set(maxThreads, device);
  return device;
}

registerExecutionProviders({
  getCpu: (maxThreads) =>
    withAddon(
      () => getAddonCpu(maxThreads),
      () => (wasmDevice ??= createDevice(openWasmBinding('models'), WASM_FILE_ACCESS)),
    ),
  getGpu: () => (gpuDevice ??= startAddonGpu()),
});

// Libraries read this property to detect onnxruntime-node. It is the version of the API.
Object.defineProperty(env.versions, 'node', { value: env.versions.common, enumerable: true });
