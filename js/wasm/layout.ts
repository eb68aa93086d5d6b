// The names and memory sizes of the wasm modules, which their build script and their loaders share.

/** The engine modules for a page's GPU. */
export type GpuModule = 'webgpu' | 'webgl';
/**
 * The engine for each instruction set and GPU API, the engine with the model importers for plain SIMD and WebGPU, and
 * the image codecs. The file of each is `tenrec-NAME.wasm`.
 */
export type ModuleName = 'simd128' | 'relaxed-simd' | GpuModule | 'models' | 'image';

/** The size of each thread's stack, which is Rust's default on other targets. */
export const STACK_BYTES = 2 * 2 ** 20;
/** The initial size of a module's memory: the first thread's stack and the static data. */
export const INITIAL_MEMORY_BYTES = 4 * 2 ** 20;
/** The size of the 32-bit address space. */
export const MAX_MEMORY_BYTES = 2 ** 32;
