// The options of the wasm backend, and their defaults.
import { INITIAL_MEMORY_BYTES, MAX_MEMORY_BYTES } from './layout';

export interface WasmOptions {
  /** The directory of the `tenrec-*.wasm` files: a URL in a browser, a path in Node. */
  location?: string;
  /** The number of threads, the caller included. A page that is not cross-origin isolated has one. */
  threads?: number;
  /** False selects plain SIMD, whose results do not depend on the machine. */
  relaxedSimd?: boolean;
  /** The maximum size of the engine's memory, up to the default of 4,096. */
  maxMegabytes?: number;
}

/** More threads gain little on the mixed performance and efficiency cores of a phone or a laptop. */
const MAX_DEFAULT_THREADS = 8;
const MAX_THREADS = 64;
const MEGABYTE = 2 ** 20;

/** The sections of a module with one function, `f32x4.relaxed_madd`, which validates only with relaxed SIMD. */
const RELAXED_SIMD_PROBE = [
  [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  [1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b],
  [3, 2, 1, 0],
  [10, 13, 1, 11, 0, 0x20, 0, 0x20, 0, 0x20, 0, 0xfd, 0x85, 0x02, 0x0b],
];

const options: WasmOptions = {};

/** Throws unless the option `name` is undefined or an integer from `min` to `max`. */
export function checkRange(name: string, value: number | undefined, min: number, max: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= min && value <= max)) return;
  throw new Error(`${name}: expected an integer from ${min} to ${max}, got ${value}`);
}

/**
 * Sets options for the wasm backend, before it starts.
 *
 * ```js
 * configureWasm({ location: '/static/tenrec/', threads: 2 });
 * ```
 */
export function configureWasm(changes: WasmOptions): void {
  if (Object.isFrozen(options)) throw new Error('configureWasm: the wasm backend has already started');
  checkRange('configureWasm: threads', changes.threads, 1, MAX_THREADS);
  const [minMegabytes, maxMegabytes] = [(4 * INITIAL_MEMORY_BYTES) / MEGABYTE, MAX_MEMORY_BYTES / MEGABYTE];
  checkRange('configureWasm: maxMegabytes', changes.maxMegabytes, minMegabytes, maxMegabytes);
  Object.assign(options, changes);
}

export function getWasmOptions(): Readonly<WasmOptions> {
  return options;
}

export interface WasmSettings {
  moduleName: 'simd128' | 'relaxed-simd';
  threadCount: number;
  maxBytes: number;
}

/** Applies the defaults for `coreCount` cores to the options. `environmentThreads` is the value of `TENREC_THREADS`. */
export function resolveWasmSettings(coreCount: number, environmentThreads?: number): WasmSettings {
  checkRange('TENREC_THREADS', environmentThreads, 1, MAX_THREADS);
  const isRelaxed = options.relaxedSimd !== false && WebAssembly.validate(Uint8Array.from(RELAXED_SIMD_PROBE.flat()));
  return {
    moduleName: isRelaxed ? 'relaxed-simd' : 'simd128',
    threadCount: options.threads ?? environmentThreads ?? Math.min(coreCount, MAX_DEFAULT_THREADS),
    maxBytes: options.maxMegabytes === undefined ? MAX_MEMORY_BYTES : options.maxMegabytes * MEGABYTE,
  };
}

/** Makes later calls of `configureWasm` throw. */
export function freezeWasmOptions(): void {
  Object.freeze(options);
}
