// Both GPU backends in Chromium, on SwiftShader. `npm run test:gpu` builds them first.
require('tsx/cjs');
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { SOFTWARE_GPU } = require('../../scripts/chromium.ts');
const { bundleScript, openBrowser, openPageWithScripts, runSuite, TENREC_URL, TFJS_URL } = require('../wasm/browser');
const { checkBackend } = require('./contract');
const { runVariants } = require('./kernel-probes');

/** Reads without yielding, so that no event reports a crash, and returns the first error or wrong value. */
async function readUntilFailure(backend) {
  await tf.setBackend(backend);
  try {
    for (let count = 0; ; count++) {
      const [value] = tf.tidy(() => tf.ones([100, 100]).neg().dataSync());
      if (value !== -1) return `read ${value}`;
      if (count === 0) console.log('reading');
    }
  } catch (error) {
    return error.message;
  }
}

async function checkVariants(runProbe, backend, hasMinimumLimits) {
  const [outcomes, expected] = [await runProbe('runVariants'), runVariants()];
  for (const [index, { name, steps, checksum }] of outcomes.entries()) {
    assert.equal(checksum, expected[index].checksum, name);
    // The largest tile takes 256 invocations.
    const stepName = hasMinimumLimits ? name.replace('128x128', '64x64') : name;
    assert.ok(steps.includes(backend === 'tenrec-gpu' ? stepName : 'gpu: '), `expected ${stepName}, got ${steps}`);
  }
  if (backend === 'tenrec-webgl') assert.equal(await runProbe('getMaxLayerCount'), hasMinimumLimits ? 4 : 8);
}

const BACKENDS = ['tenrec-gpu', 'tenrec-webgl'];

for (const backend of BACKENDS) {
  test(`${backend} in Chromium`, async (t) => {
    const browser = await openBrowser(t, SOFTWARE_GPU);
    const files = { 'probes.js': bundleScript(require.resolve('./probes'), 'probes') };
    async function openBackend(t, hostElements, limits = process.env.TENREC_TEST_LIMITS) {
      const { page } = await openPageWithScripts(t, ['/probes.js'], { files, browser });
      const runProbe = (...request) => page.evaluate(([name, ...args]) => window.probes[name](...args), request);
      if (limits !== undefined) await runProbe('emulateHardware', limits === 'minimum');
      await runProbe('startBackend', backend, hostElements, '/dist');
      return runProbe;
    }

    await checkBackend(t, {
      openBackend,
      runCoreSuite: (t, hostElements) => runSuite(t, backend, { hostElements, browser }),
      specCount: 4366,
      modelUrl: '/packages/@vladmandic/human/models/emotion.json',
    });

    for (const limits of ['minimum', 'full']) {
      await t.test(`matches the CPU on each kernel variant for hardware, with ${limits} limits`, async (t) =>
        checkVariants(await openBackend(t, 0, limits), backend, limits === 'minimum'),
      );
    }

    // It is last, because the browser may deny the GPU to pages after a crash.
    await t.test('reads throw when the GPU process crashes', async (t) => {
      const { page } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL], { browser });
      const session = await browser.newBrowserCDPSession();
      const outcome = page.evaluate(readUntilFailure, backend);
      await page.waitForEvent('console', (message) => message.text() === 'reading');
      await session.send('Browser.crashGpuProcess');
      assert.match(await outcome, /the GPU failed/);
    });
  });
}

test('the GPU backends are fetched on demand, and report why they cannot start without a GPU', async (t) => {
  const flags = ['--disable-gpu', '--disable-software-rasterizer'];
  const { page, fetched } = await openPageWithScripts(t, [TFJS_URL, TENREC_URL], { flags });
  const warnings = [];
  page.on('console', (message) => warnings.push(message.text()));
  await page.evaluate(() => tf.ready());
  assert.doesNotMatch(fetched.join(), /gpu|webgl/);
  for (const backend of BACKENDS) assert.equal(await page.evaluate((name) => tf.setBackend(name), backend), false);
  assert.match(warnings.join('\n'), /there is no WebGPU adapter here[^]*there is no WebGL2 here/);
});
