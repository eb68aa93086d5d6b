// `tenrec` for bundlers that target a browser: TF.js, with a Tenrec backend that `await tf.ready()` starts.
import { getBackend, GraphModel, LayersModel, LayerVariable, metrics, setBackend } from '@tensorflow/tfjs';
import { loadLayersModel as loadWithTfjs } from '@tensorflow/tfjs';
import { enableReplay } from './backend.mjs';
import { loader } from './bundled-assets.mjs';
import { createPageLayersLoader } from './layers-loader.js';

export * from '@tensorflow/tfjs';
export { configureGpu, configureWasm, getReplayStatus, jit, profileSteps } from './backend.mjs';
export { loadOnnxModel, loadTFLiteModel } from './backend.mjs';
export const loadLayersModel = createPageLayersLoader(loadWithTfjs, loader, () => import('../keras/page.js'));

enableReplay({ GraphModel, LayersModel, LayerVariable, metrics });
// TF.js selects a backend by priority only if none is active.
if (getBackend()) void setBackend('tenrec');
