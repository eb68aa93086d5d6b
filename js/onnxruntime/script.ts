// `dist/ort.min.js`, for a script tag. The build makes these exports the global `ort`.
import { getScriptUrl } from '../browser/modules';
import { registerPageProviders } from './page';

export * from './api';

const scriptUrl = getScriptUrl();

registerPageProviders(() => new URL('tenrec-models.wasm', scriptUrl));
