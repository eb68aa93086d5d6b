// Model files on the wasm module with the importers. `npm run test:browser` builds it first.
/* global ort, probes */
const assert = require('node:assert/strict');
const { join } = require('node:path');
const { test } = require('node:test');
const { assertSessionResults, assertTfjsResults, writeModelFiles } = require('../onnxruntime/expectations');
const { openOnnxRuntimePage, openTfjsPage } = require('../onnxruntime/pages');
const { runSessions, runTfjsModels } = require('../onnxruntime/probes');

test('ONNX and TFLite models run on wasm in Node', async (t) => {
  assertTfjsResults(await runTfjsModels(require('tenrec'), 'tenrec-wasm', join(writeModelFiles(t), 'embedding.onnx')));
});

test('tenrec-onnxruntime runs on wasm in Node if its addon cannot load', async (t) => {
  t.mock.method(process, 'dlopen', () => assert.fail('no addon'));
  const { mock } = t.mock.method(process, 'emitWarning', () => {});
  assertSessionResults(await runSessions(require('../../packages/onnxruntime'), {}));
  assert.match(mock.calls[0].arguments[0], /no addon[^]*runs on wasm/);
});

test('a page fetches the importers only when it loads a model file', async (t) => {
  const { page, fetched } = await openTfjsPage(t);
  const listImporterFiles = () => fetched.filter((path) => path.includes('tenrec-models'));
  assert.equal(await page.evaluate(() => tf.ready().then(() => tf.add(1, 2).array())), 3);
  assert.deepEqual(listImporterFiles(), []);
  for (const backendName of ['tenrec', 'cpu']) {
    assertTfjsResults(await page.evaluate((name) => probes.runTfjsModels(tf, name, 'embedding.onnx'), backendName));
  }
  assert.deepEqual(listImporterFiles(), ['/dist/tenrec-models.mjs', '/dist/tenrec-models.wasm']);
});

test('tenrec-onnxruntime in a page', async (t) => {
  const { page } = await openOnnxRuntimePage(t, { isolated: true });
  const isRunOffThread = () => page.evaluate(() => probes.isRunOffThread(ort, 'power.onnx'));

  await t.test('computes in a worker with threads, and skips an unavailable provider', async () => {
    const results = await page.evaluate(() => {
      ort.env.wasm.numThreads = 3;
      Object.defineProperty(navigator, 'gpu', { value: undefined });
      return probes.runSessions(ort, { executionProviders: ['webgpu', 'wasm'] });
    });
    assertSessionResults(results);
    assert.equal(await isRunOffThread(), true);
  });
  await t.test('computes on the calling thread if env.wasm.proxy is false', async () => {
    await page.reload();
    await page.evaluate(() => (ort.env.wasm.proxy = false));
    assertSessionResults(await page.evaluate(() => probes.runSessions(ort, {})));
    assert.equal(await isRunOffThread(), false);
  });
  await t.test('computes on the calling thread if workers are forbidden, unless env.wasm.proxy is true', async () => {
    await page.reload();
    await page.evaluate(() => {
      const policy = { httpEquiv: 'Content-Security-Policy', content: "worker-src 'none'" };
      document.head.append(Object.assign(document.createElement('meta'), policy));
      ort.env.wasm.proxy = true;
    });
    await assert.rejects(isRunOffThread(), /proxy worker failed/);
    await page.evaluate(() => delete ort.env.wasm.proxy);
    assert.equal(await isRunOffThread(), false);
  });
});
