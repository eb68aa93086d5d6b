// `dist/tenrec.min.js`, for a script tag after TF.js. The build takes tfjs-core from the global `tf`, and makes these
// exports the global `tenrec`.
import { enableReplay, type ModelClasses } from '../api';
import type { TfjsLoader } from '../keras/route';
import { createPageLayersLoader, type KerasPage } from './layers-loader';
import { type AssetLoader, getConfiguredUrl, getScriptUrl, type GpuDrivers } from './modules';
import { createModelLoaders, type Importers, registerBackends } from './start';

export * from '../api';

const scriptUrl = getScriptUrl();
const getUrl = (fileName: string): URL => getConfiguredUrl(fileName) ?? new URL(fileName, scriptUrl);

const { tf } = globalThis as unknown as { tf: ModelClasses & { loadLayersModel?: TfjsLoader } };
const loader: AssetLoader = {
  getModuleUrl: (name) => getUrl(`tenrec-${name}.wasm`),
  importGpuDrivers: () => import(getUrl('tenrec-gpu.mjs').href) as Promise<GpuDrivers>,
};
const modelLoaders = createModelLoaders(loader, () => import(getUrl('tenrec-models.mjs').href) as Promise<Importers>);

export const { loadOnnxModel, loadTFLiteModel } = modelLoaders;

registerBackends(loader);
enableReplay(tf);
Object.assign(tf, modelLoaders);
const importKeras = () => import(getUrl('tenrec-keras.mjs').href) as Promise<KerasPage>;
tf.loadLayersModel &&= createPageLayersLoader(tf.loadLayersModel, loader, importKeras);
