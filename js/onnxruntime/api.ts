// What every entry of `tenrec-onnxruntime` exports.
export * from 'onnxruntime-common';
export { configureGpu, type GpuOptions } from '../gpu/settings';
export { configureWasm, type WasmOptions } from '../wasm/settings';
export { listSupportedBackends } from './providers';
