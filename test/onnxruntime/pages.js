// Opens pages that run the probes of `probes.js`.
const fs = require('node:fs');
const { join } = require('node:path');
const { root } = require('../node/support');
const { bundleScript, openPageWithScripts, TENREC_URL, TFJS_URL } = require('../wasm/browser');
const { EMBEDDING_FILES } = require('./expectations');
const { encodeMatrixPowerModel } = require('./onnx-files');

const bundleProbes = () => bundleScript(require.resolve('./probes'), 'probes');

/** Opens a page with the globals `tf` and `probes`, and with `EMBEDDING_FILES` beside it. */
function openTfjsPage(t, options) {
  const files = { ...EMBEDDING_FILES, 'probes.js': bundleProbes() };
  return openPageWithScripts(t, [TFJS_URL, TENREC_URL, '/probes.js'], { files, ...options });
}

/** Opens a page with the globals `ort` and `probes`, and with `power.onnx` beside it. */
function openOnnxRuntimePage(t, options) {
  const readBuiltFile = (name) => [name, fs.readFileSync(join(root, 'packages/onnxruntime/dist', name))];
  const files = Object.fromEntries(['ort.min.js', 'tenrec-models.wasm'].map(readBuiltFile));
  Object.assign(files, { 'probes.js': bundleProbes(), 'power.onnx': encodeMatrixPowerModel(8) });
  return openPageWithScripts(t, ['/ort.min.js', '/probes.js'], { files, ...options });
}

module.exports = { openOnnxRuntimePage, openTfjsPage };
