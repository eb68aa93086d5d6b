// The wasm backend in Chromium. `npm run test:browser` builds it first.
require('tsx/cjs');
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { gzipSync } = require('node:zlib');
const { SOFTWARE_GPU } = require('../../scripts/chromium.ts');
const { serve } = require('../../scripts/serve.ts');
const { serveDemo } = require('../../examples/web/serve.ts');
const { assertClose } = require('../install/expectations');
const { buildCase } = require('../keras/cases');
const { assertKerasOutputs } = require('../keras/expectations');
const { assertEdges } = require('../kernels/assert-edge');
const { root, createTempDirectory } = require('../node/support');
const { bundleScript, openPage, openPageWithScripts, runSuite, TENREC_URL, TFJS_URL } = require('./browser');

const MODEL_URL = '/packages/@vladmandic/human/models/emotion.json';

for (const isolated of [false, true]) {
  test(`a page ${isolated ? 'with' : 'without'} threads`, async (t) => {
    await t.test("passes tfjs-core's suite", async (t) => {
      const { failures, passed } = await runSuite(t, 'tenrec-wasm', { isolated });
      assert.deepEqual({ failures, passed }, { failures: [], passed: 4366 });
    });

    await t.test('returns the values of the edge cases', async (t) => {
      const { page } = await openPageWithScripts(t, ['/run.js'], {
        isolated,
        files: { 'run.js': bundleScript(require.resolve('./pages/edges')) },
      });
      assertEdges(await page.evaluate(() => window.runEdges()));
    });

    await t.test('replays a model from a script tag, and fetches its module only then', async (t) => {
      const { page, fetched } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL], { isolated });
      const listFetchedModules = () => fetched.filter((path) => path.endsWith('.wasm'));
      const predict = (backend, callCount) => page.evaluate(predictInPage, { backend, callCount, url: MODEL_URL });
      const reference = await predict('cpu', 1);
      assert.deepEqual(listFetchedModules(), []);
      await page.evaluate(() => tenrec.configureWasm({ threads: 3 }));
      const { scores, device, kernelCount } = await predict('tenrec', 200);
      assert.deepEqual(listFetchedModules(), ['/dist/tenrec-relaxed-simd.wasm']);
      assert.deepEqual(device, { simd: 'relaxed-simd', threads: isolated ? 3 : 1 });
      assert.equal(page.workers().length, device.threads - 1);
      assertClose(scores, Array(200).fill(reference.scores[0]));
      assert.equal(kernelCount, 0);
    });
  });
}

test('a page loads a Keras file and replays it, and fetches the support for it only then', async (t) => {
  const builder = buildCase('attention');
  const files = { 'model.keras': builder.encodeArchive() };
  const { page, fetched } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL], { files });
  const listOnDemandFiles = () => fetched.filter((path) => /tenrec-(keras|models)/.test(path));
  await page.evaluate(async () => {
    await tf.setBackend('tenrec');
    await tf
      .sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [1] })] })
      .save('localstorage://plain.keras');
    await tf.loadLayersModel('localstorage://plain.keras');
  });
  assert.deepEqual(listOnDemandFiles(), []);
  const { outputs, mode } = await page.evaluate(async (inputs) => {
    const model = await tf.loadLayersModel('model.keras');
    const tensors = inputs.map(({ values, shape, dtype }) => tf.tensor(values, shape, dtype));
    model.predict(tensors);
    const results = model.predict(tensors).map((output) => ({ shape: output.shape, values: [...output.dataSync()] }));
    return { outputs: results, mode: tenrec.getReplayStatus(model).predict.mode };
  }, builder.inputs);
  assertKerasOutputs(outputs, 'attention');
  assert.equal(mode, 'replayed');
  assert.deepEqual(listOnDemandFiles(), ['/dist/tenrec-keras.mjs', '/dist/tenrec-models.wasm']);
});

/** Resolves to the scores of `callCount` calls of the model at `url`, and the number of kernels in the last call. */
async function predictInPage({ backend, callCount, url }) {
  await tf.setBackend(backend);
  const model = await tf.loadGraphModel(url);
  const input = tf.tensor(Float32Array.from({ length: 64 * 64 }, Math.sin), [1, 64, 64, 1]);
  const runKernel = tf.engine().runKernel.bind(tf.engine());
  const scores = [];
  let kernelCount;
  tf.engine().runKernel = (...args) => (kernelCount++, runKernel(...args));
  while (scores.length < callCount) {
    kernelCount = 0;
    scores.push([...(await model.predict(input).data())]);
    // Workers start only while the page's thread is idle.
    if (scores.length < 20) await new Promise((resolve) => setTimeout(resolve, 10));
  }
  return { scores, kernelCount, device: tf.backend().device };
}

test('the error for a missing module has its URL, and TF.js continues on another backend', async (t) => {
  const { page } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL]);
  const outcome = await page.evaluate(async () => {
    tenrec.configureWasm({ location: '/nowhere' });
    const message = await tf
      .findBackendFactory('tenrec')()
      .catch((error) => error.message);
    await tf.ready();
    return { message, sum: tf.add(1, 2).arraySync() };
  });
  assert.match(outcome.message, /cannot load http:.*\/nowhere\/tenrec-relaxed-simd\.wasm: HTTP status 404/);
  assert.equal(outcome.sum, 3);
});

function encodeBlackPixel() {
  const { node, zeros } = require('tenrec');
  return node.encodePng(zeros([1, 1, 3], 'int32'));
}

test('fromPixels reads every kind of source on the default backend, also after an invalid one', async (t) => {
  const directory = createTempDirectory(t);
  fs.writeFileSync(join(directory, 'pixel.png'), await encodeBlackPixel());
  const otherOrigin = await serve({ '/': directory }, false);
  t.after(otherOrigin.close);
  const files = { 'run.js': bundleScript(require.resolve('./pages/pixel-sources')) };
  const { page } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL, '/run.js'], { files, flags: SOFTWARE_GPU });
  const imageUrl = new URL('pixel.png', otherOrigin.url).href;
  const { backendName, errors, results } = await page.evaluate((url) => window.readPixelSources(url), imageUrl);
  assert.equal(backendName, 'tenrec');
  assert.match(errors[0], /tainted/);
  assert.match(errors[1], /expected 16 bytes for 2x2 RGBA pixels, got 15/);
  assert.equal(results.length, 24);
  for (const [index, { name, shape, color }] of results.entries()) {
    const channelCount = 3 + (index % 2);
    assert.deepEqual([shape, color], [[60, 80, channelCount], [255, 0, 51, 255].slice(0, channelCount)], name);
  }
});

test('a page downloads at most 620 KB gzipped', () => {
  const getGzippedBytes = (file) => gzipSync(fs.readFileSync(join(root, 'dist', file))).length;
  for (const module of ['tenrec-simd128.wasm', 'tenrec-relaxed-simd.wasm']) {
    const bytes = getGzippedBytes('tenrec.min.js') + getGzippedBytes(module);
    assert.ok(bytes <= 620_000, `${bytes} bytes with ${module}`);
  }
});

test('the demo finds the people in its photo, and charts the time', async (t) => {
  const site = await serveDemo();
  t.after(site.close);
  const { page } = await openPage(t, site.url);
  await page.getByText(/^Found |did not run|failed/).waitFor({ timeout: 300_000 });
  assert.match(await page.textContent('#status'), /^Found (person \d+%, ){3}/);
  assert.match(await page.textContent('[data-backend=tenrec] .time'), /^[\d,]+ ms$/);
});
