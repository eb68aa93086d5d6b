// Downloads and starts the wasm modules in a page or a web worker. It imports nothing from TF.js.
import type { Binding } from '../engine/binding';
import type { GpuBinding } from '../gpu/link';
import type * as gpuDrivers from '../gpu/page';
import { freezeGpuOptions, gpuOptions } from '../gpu/settings';
import { createWasmBinding } from '../wasm/binding';
import { Host, type HostPlatform } from '../wasm/host';
import type { GpuModule, ModuleName } from '../wasm/layout';
import { freezeWasmOptions, getWasmOptions, resolveWasmSettings } from '../wasm/settings';
import { RUN_THREAD } from '../wasm/worker';

type EngineModule = Exclude<ModuleName, 'image'>;
export type GpuDrivers = typeof gpuDrivers;

interface ModuleLocator {
  /** Returns the URL of a module for an application that has not configured a `location`. */
  getModuleUrl(name: EngineModule): URL;
}

/** How an entry point finds the files that it downloads on demand. */
export interface AssetLoader extends ModuleLocator {
  importGpuDrivers(): Promise<GpuDrivers>;
}

let workerUrl: string | undefined;

const BROWSER_PLATFORM: HostPlatform = {
  startWorker(start) {
    const source = `onmessage = ({ data }) => (${RUN_THREAD})(data);`;
    workerUrl ??= URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
    new Worker(workerUrl, { name: 'tenrec' }).postMessage(start);
  },
  decodeUtf8: (bytes) => new TextDecoder().decode(bytes),
};

/** Returns the URL of the script that is being evaluated. Under `importScripts`, it returns that of the worker. */
export function getScriptUrl(): string {
  return (globalThis.document?.currentScript as HTMLScriptElement | undefined)?.src || location.href;
}

/** Returns the URL of `fileName` if the application has configured a `location`. */
export function getConfiguredUrl(fileName: string): URL | undefined {
  const directory = getWasmOptions().location?.replace(/(?<=[^/])$/, '/');
  return directory === undefined ? undefined : new URL(directory + fileName, location.href);
}

export function resolveModuleUrl(locator: ModuleLocator, name: EngineModule): URL {
  return getConfiguredUrl(`tenrec-${name}.wasm`) ?? locator.getModuleUrl(name);
}

async function compileModule(url: URL): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    // Streaming compilation requires this content type, which not every server sends.
    return response.headers.get('content-type') === 'application/wasm'
      ? await WebAssembly.compileStreaming(response)
      : await WebAssembly.compile(await response.arrayBuffer());
  } catch (cause) {
    const hint = "If Tenrec's wasm files are elsewhere, pass their directory to configureWasm({ location }).";
    throw new Error(`Tenrec cannot load ${url.href}: ${(cause as Error).message}\n${hint}`, { cause });
  }
}

/** Resolves to a host with a new instance of the module `name`. `createImports` returns its additional imports. */
export async function instantiateModule(
  locator: ModuleLocator,
  name: EngineModule,
  maxBytes: number,
  createImports?: (host: Host) => WebAssembly.Imports,
): Promise<Host> {
  const module = await compileModule(resolveModuleUrl(locator, name));
  const host = new Host(module, maxBytes, BROWSER_PLATFORM);
  return host.attach(await WebAssembly.instantiate(module, { ...host.imports, ...createImports?.(host) }));
}

/**
 * Opens a session on the CPU with the module `name`, by default the engine for the best instruction set. `coreCount`
 * limits the default number of threads.
 */
export async function openCpuBinding(
  locator: ModuleLocator,
  name?: 'models',
  coreCount = navigator.hardwareConcurrency || 1,
): Promise<Binding> {
  const { moduleName, maxBytes, threadCount } = resolveWasmSettings(coreCount);
  const host = await instantiateModule(locator, name ?? moduleName, maxBytes);
  freezeWasmOptions();
  return createWasmBinding(host, globalThis.crossOriginIsolated ? threadCount : 1);
}

/** Opens a session on the GPU through `api`, with the module `name`. */
export async function openGpuBinding(
  loader: AssetLoader,
  api: GpuModule,
  name: EngineModule = api,
): Promise<GpuBinding> {
  const link = await (await loader.importGpuDrivers()).openLink(api, gpuOptions);
  const host = await instantiateModule(loader, name, resolveWasmSettings(1).maxBytes, (host) => link.imports(host));
  const binding = link.extendBinding(host, createWasmBinding(host, 1, true));
  freezeGpuOptions(binding);
  return binding;
}

/** Returns a function that calls `start` once, or again after it has rejected or has called `invalidate`. */
export function memoizeSuccess<T>(start: (invalidate: () => void) => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  const invalidate = () => (result = undefined);
  return () =>
    (result ??= start(invalidate).catch((error: unknown) => {
      invalidate();
      throw error;
    }));
}
