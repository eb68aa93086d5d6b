// `tenrec/backend` for bundlers that target a browser.
import { loader } from './bundled-assets.mjs';
import { createModelLoaders, registerBackends } from './start.js';

export * from '../api.js';

registerBackends(loader);

export const { loadOnnxModel, loadTFLiteModel } = createModelLoaders(loader, () => import('../models/page.js'));
