// The names of ONNX Runtime's execution providers that select each of Tenrec's devices.

/** The wasm module with the importers has no WebGL2 shaders, so `webgl` uses the CPU. */
export const CPU_PROVIDERS = ['cpu', 'wasm', 'xnnpack', 'webgl'];
/** Whichever is named, Tenrec uses the GPU through WebGPU, Vulkan, Metal or DX12. */
export const GPU_PROVIDERS = ['webgpu', 'cuda', 'tensorrt', 'dml', 'coreml'];

/** Returns the execution providers that `InferenceSession.create` accepts, as in onnxruntime-node. */
export function listSupportedBackends(): { name: string; bundled: boolean }[] {
  return [...CPU_PROVIDERS, ...GPU_PROVIDERS].map((name) => ({ name, bundled: true }));
}
