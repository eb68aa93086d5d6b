// `tenrec-onnxruntime` for bundlers that target a browser.
import * as api from './api.js';
import { registerPageProviders } from './page.js';

export * from './api.js';
export default api;

// A bundler copies the file whose URL is written in exactly this form.
registerPageProviders(() => new URL('./tenrec-models.wasm', import.meta.url));
