const path = require('node:path');
const { buildSync } = require('esbuild');

// The specs import tfjs-core's modules by relative path, so the API must come from the same bundle.
const ENTRY = `
  import './public/chained_ops/register_all_chained_ops';
  import './register_all_gradients';
  export * as tf from './index';
  export { setTestEnvs } from './jasmine_util';
  export const defineSpecs = () => require('./tests');
`;

/** tfjs-core with its specs, as one script. `options` are esbuild's. */
function bundleSpecs(options) {
  const { outputFiles } = buildSync({
    stdin: { contents: ENTRY, resolveDir: path.dirname(require.resolve('@tensorflow/tfjs-core')) },
    bundle: true,
    ignoreAnnotations: true,
    treeShaking: false,
    write: false,
    logLevel: 'error',
    ...options,
  });
  return outputFiles[0].text;
}

module.exports = { bundleSpecs };
