// `loadLayersModel` in a page.
import type * as kerasPage from '../keras/page';
import { createLayersModelLoader, type LayersModelLoader, type TfjsLoader } from '../keras/route';
import { captureBuiltInClass } from '../tfjs-internals/classes';
import { resolveWasmSettings } from '../wasm/settings';
import { type AssetLoader, instantiateModule } from './modules';

export type KerasPage = typeof kerasPage;

/** Returns a replacement for `loadWithTfjs` that calls `importKeras` only for a model that needs it. */
export function createPageLayersLoader(
  loadWithTfjs: TfjsLoader,
  loader: AssetLoader,
  importKeras: () => Promise<KerasPage>,
): LayersModelLoader {
  const instantiateTranslator = () => instantiateModule(loader, 'models', resolveWasmSettings(1).maxBytes);
  return createLayersModelLoader(loadWithTfjs, async () =>
    (await importKeras()).createPageSupport({ loadWithTfjs, captureBuiltInClass, instantiateTranslator }),
  );
}
