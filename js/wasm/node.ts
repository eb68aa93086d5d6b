// Loads the wasm modules in Node, synchronously.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { isMainThread, Worker } from 'node:worker_threads';
import type { Binding } from '../engine/binding';
import { DIST_DIRECTORY } from '../platform';
import { createWasmBinding } from './binding';
import { Host, type HostPlatform } from './host';
import type { ModuleName } from './layout';
import { freezeWasmOptions, getWasmOptions, resolveWasmSettings } from './settings';
import { RUN_THREAD } from './worker';

const NODE_PLATFORM: HostPlatform = {
  startWorker(workerData) {
    const source = `(${RUN_THREAD})(require('node:worker_threads').workerData)`;
    // The application's flags and preloads do not apply to this worker.
    const worker = new Worker(source, { eval: true, workerData, execArgv: [], env: {} });
    // The other threads run the tasks of one that fails to start.
    worker.on('error', (error: Error) => process.emitWarning(error)).unref();
  },
  // Jest's jsdom environment has no global `TextDecoder`.
  decodeUtf8: (bytes) => Buffer.from(bytes).toString(),
};

function compileModule(name: ModuleName): WebAssembly.Module {
  const file = join(getWasmOptions().location ?? DIST_DIRECTORY, `tenrec-${name}.wasm`);
  try {
    return new WebAssembly.Module(readFileSync(file));
  } catch (cause) {
    const hint = 'A tarball from `npm run dist` has the wasm modules; in a clone, `npm run build:wasm` builds them.';
    throw new Error(`Tenrec cannot load ${file}: ${(cause as Error).message}\n${hint}`, { cause });
  }
}

/** Returns a host with a new instance of the module `name`, whose memory may grow to `maxBytes`. */
export function instantiateModule(name: ModuleName, maxBytes: number): Host {
  const module = compileModule(name);
  const host = new Host(module, maxBytes, NODE_PLATFORM);
  return host.attach(new WebAssembly.Instance(module, host.imports));
}

/** Opens a session on a new instance of the module `name`, by default the engine for the best instruction set. */
export function openWasmBinding(name?: 'models'): Binding {
  // Each JavaScript thread has its own instance, and a thread pool for each would oversubscribe the cores.
  const coreCount = isMainThread ? availableParallelism() : 1;
  const { TENREC_THREADS } = process.env;
  const settings = resolveWasmSettings(coreCount, TENREC_THREADS ? Number(TENREC_THREADS) : undefined);
  const host = instantiateModule(name ?? settings.moduleName, settings.maxBytes);
  freezeWasmOptions();
  return createWasmBinding(host, settings.threadCount);
}
