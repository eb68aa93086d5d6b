// Replays, interop and recovery from failures on both GPU backends in Chromium. `npm run test:gpu` builds them first.
require('tsx/cjs');
const assert = require('node:assert/strict');
const { after, test } = require('node:test');
const { launchChromium, SOFTWARE_GPU } = require('../../scripts/chromium.ts');
const { bundleScript, openPageWithScripts, TENREC_URL, TFJS_URL } = require('../wasm/browser');

const launchedBrowser = launchChromium(SOFTWARE_GPU);
after(async () => (await launchedBrowser).close());

function assertAllMatch(messages, patterns) {
  assert.equal(messages.length, patterns.length);
  patterns.forEach((pattern, index) => assert.match(messages[index], pattern));
}

async function checkReplays(t, callInPage, isWebGpu) {
  await t.test('a replayed model creates nothing, and makes one submission with its read', async () => {
    const { first, last, scores, totalMs } = await callInPage('countReplayCalls');
    assert.deepEqual(last, isWebGpu ? { submit: 1 } : {});
    assert.ok(
      isWebGpu ? first.createComputePipelineAsync > 1 && !first.createComputePipeline : first.createProgram > 1,
    );
    assert.notEqual(scores[4], scores[5]);
    assert.deepEqual(scores.slice(4), scores.slice(2, 4));
    assert.ok(totalMs > 0);
  });

  await t.test('work stays in order while its shaders compile', async () => {
    const expected = [4, 1, 3, 1, 5, 1, 7, 7];
    assert.deepEqual((await callInPage('readWhileCompiling')).flat(), expected);
  });
}

async function checkTransfers(t, callInPage) {
  await t.test('dataToGPU() returns a copy that outlives the tensor', async () => {
    const { product, ...others } = await callInPage('exportTensors');
    assert.deepEqual(others, {
      special: [NaN, -Infinity, -0, 1.5, Math.fround(-1e-20)],
      uploaded: [3, -4],
      mask: [1, 0, 1, 0, 1],
      empty: [],
      tensorRef: [[6, 6], 'float32'],
    });
    assert.deepEqual(product[0], product[1]);
    assert.equal(product[0][1], 238);
  });

  await t.test('tf.tensor() copies a GPU resource at the call', async () => {
    const floats = [
      [3, NaN, -0],
      [-Infinity, 8, 10],
    ];
    assert.deepEqual(await callInPage('importTensors'), [floats, [-14, 1 << 21, 6], []]);
  });

  await t.test('a jitted function repeats its transfers', async () =>
    assert.deepEqual(await callInPage('transferInJittedFunction'), { results: [1, 2, 3, 4, 5], leakedCount: 0 }),
  );

  await t.test('invalid transfers throw, and the backend stays usable', async () => {
    const outcomes = await callInPage('collectTransferErrors');
    assert.deepEqual(outcomes.pop(), [-1, -2]);
    assertAllMatch(outcomes, [/got complex64/, /5 is not in \[0, 1\]/, /non-negative integers/, /needs 'tenrec-/]);
  });

  await t.test('fromPixels reads canvases, images and video', async () => {
    const expected = [
      [60, 80, 3],
      [255, 0, 51],
    ];
    assert.deepEqual(await callInPage('readPixelSources'), Array(6).fill(expected));
  });

  await t.test('fromPixels of a video does not pass through the host', async () => {
    const { maxError, ...frame } = await callInPage('importVideo');
    assert.deepEqual(frame, { readbackCount: 0, dtype: 'int32', shape: [22, 38, 3] });
    // The two conversions from the video's color space may round differently.
    assert.ok(maxError <= 2, `${maxError}`);
  });
}

async function checkBuffers(callInPage) {
  const { values, errors } = await callInPage('importBuffers');
  assert.deepEqual(values, [[2, 4, 6, 8], [10, 4, 6, 8], [5], [10, 4, 6, 8], [-1, -2, -3, -4, -5]]);
  assertAllMatch(errors, [/at least 20 bytes, got 16/, /STORAGE and COPY_SRC/, /unmapped/]);
}

async function checkTextures(callInPage) {
  const { values, errors, shapes } = await callInPage('transferTextures');
  const flatValues = values.map((value) => value.flat().join(' '));
  assert.deepEqual(flatValues, ['3 1 2 7 5 6', '4 8 0', '1 0 0 1 0 1 0 0', '0 -1 -2 -3 -4 -5 -6 -7 -8']);
  assert.deepEqual(shapes.flat(), [3, 2, 1, 3]);
  assertAllMatch(errors, [/too small/, /configureGpu\({ context }\)/, /got "RX"/, /float or normalized/]);
}

for (const backend of ['tenrec-gpu', 'tenrec-webgl']) {
  test(`the runtime of ${backend}`, async (t) => {
    const isWebGpu = backend === 'tenrec-gpu';
    const files = { 'checks.js': bundleScript(require.resolve('./pages/runtime'), 'checks') };
    const { page } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL, '/checks.js'], {
      files,
      browser: await launchedBrowser,
    });
    const callInPage = (...request) => page.evaluate(([name, ...args]) => window.checks[name](...args), request);
    await callInPage('startBackend', backend);
    await checkReplays(t, callInPage, isWebGpu);
    await checkTransfers(t, callInPage);
    if (isWebGpu) await t.test('zeroCopy reads a buffer until its tensor is disposed', () => checkBuffers(callInPage));
    else await t.test("textures have TF.js's layouts and options", () => checkTextures(callInPage));

    await t.test('reads throw after the device is lost, and setBackend starts a working backend', async () => {
      const { outcomes, ...afterRestart } = await callInPage('restartAfterLoss');
      assertAllMatch(outcomes, Array(5).fill(/the GPU failed/));
      assert.deepEqual(afterRestart, { isSuppliedDevice: true, predictions: Array(6).fill(6), restarted: -1 });
    });

    await t.test('reads and fit work where a privacy setting randomizes pixels', async () => {
      await page.reload();
      const { syncError, ...outcome } = await callInPage('computeWithRandomizedReads', backend);
      assert.deepEqual(outcome, { values: [[-3, -4], [1, 2], [-5]], hasTrained: [true, true] });
      assert.match(syncError, /^(?!.*GPU failed).*a privacy setting/);
    });

    await t.test("it computes on the application's device, whatever state and errors that has", async () => {
      await page.reload();
      const { name, ...outcome } = await callInPage('computeOnSuppliedDevice', backend);
      assert.deepEqual(outcome, { isSameDevice: true, last: 126, isExported: true });
      assert.match(name, /swiftshader/i);
    });
  });
}
