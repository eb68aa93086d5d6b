// The files that an application's bundler includes, and that a page fetches on demand.
import type { AssetLoader } from './modules.js';

// A bundler copies the files whose URLs are written in exactly this form.
const MODULE_URLS = {
  simd128: () => new URL('./tenrec-simd128.wasm', import.meta.url),
  'relaxed-simd': () => new URL('./tenrec-relaxed-simd.wasm', import.meta.url),
  webgpu: () => new URL('./tenrec-webgpu.wasm', import.meta.url),
  webgl: () => new URL('./tenrec-webgl.wasm', import.meta.url),
  models: () => new URL('./tenrec-models.wasm', import.meta.url),
};

export const loader: AssetLoader = {
  getModuleUrl: (name) => MODULE_URLS[name](),
  importGpuDrivers: () => import('../gpu/page.js'),
};
