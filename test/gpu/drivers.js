// The WebGPU and WebGL2 drivers in Chromium, without the engine.
require('tsx/cjs');
const assert = require('node:assert/strict');
const { after, test } = require('node:test');
const { launchChromium, SOFTWARE_GPU } = require('../../scripts/chromium.ts');
const { bundleScript, openPageWithScripts } = require('../wasm/browser');

const launchedBrowser = launchChromium(SOFTWARE_GPU);
after(async () => (await launchedBrowser).close());

/** Opens a page in which the exports of `js/gpu/<name>.ts` are `window.driverModule`. */
async function openDriverPage(t, name) {
  const files = { 'driver.js': bundleScript(require.resolve(`../../js/gpu/${name}.ts`), 'driverModule') };
  return (await openPageWithScripts(t, ['/driver.js'], { files, browser: await launchedBrowser })).page;
}

/** On a device with the default limits, reads a buffer of the maximum size, and then its start. */
async function readLargestBuffer() {
  const { requestDevice } = GPUAdapter.prototype;
  let device;
  GPUAdapter.prototype.requestDevice = async function () {
    return (device = await requestDevice.call(this));
  };
  const driver = await window.driverModule.WebGpuDriver.open();
  const length = device.limits.maxBufferSize / 4;
  const buffer = driver.createBuffer({ width: length / 4, height: 1, layers: 1 });
  driver.writeBuffer(buffer, Uint32Array.of(5, 6));
  device.queue.writeBuffer(buffer, 4 * (length - 1), Uint32Array.of(7));
  const elements = await driver.readBuffer({ buffer, length, vec4sPerLayer: length / 4 });
  const start = await driver.readBuffer({ buffer, length: 2, vec4sPerLayer: 1 });
  return { isComplete: elements.length === length, ends: [elements[0], elements.at(-1)], start: Array.from(start) };
}

test('WebGPU reads a buffer of the maximum size, and stays usable', async (t) => {
  const page = await openDriverPage(t, 'webgpu');
  assert.deepEqual(await page.evaluate(readLargestBuffer), { isComplete: true, ends: [5, 7], start: [5, 6] });
});

/** Reads a buffer, which leaves a staging buffer in the pool, and then reads it after a submission has been dropped. */
async function readAfterDroppedSubmission() {
  const driver = await window.driverModule.WebGpuDriver.open();
  const region = { buffer: driver.createBuffer({ width: 1, height: 1, layers: 1 }), length: 1, vec4sPerLayer: 1 };
  driver.writeBuffer(region.buffer, Uint32Array.of(5));
  const [first] = await driver.readBuffer(region);
  region.buffer.destroy();
  return [first, await driver.readBuffer(region).catch((error) => error.message)];
}

test('WebGPU does not return the stale contents of a reused staging buffer', async (t) => {
  const [first, second] = await (await openDriverPage(t, 'webgpu')).evaluate(readAfterDroppedSubmission);
  assert.equal(first, 5);
  assert.match(second, /the GPU failed/);
});

/** Returns the limits of a driver on the software adapter, and of one on an adapter that reports a hardware GPU. */
async function listDeviceLimits() {
  const { WebGpuDriver } = window.driverModule;
  const { limits: software } = await WebGpuDriver.open();
  for (const [name, value] of Object.entries({ isFallbackAdapter: false, architecture: 'ampere' }))
    Object.defineProperty(GPUAdapterInfo.prototype, name, { get: () => value });
  const [{ limits: hardware }, adapter] = [await WebGpuDriver.open(), await navigator.gpu.requestAdapter()];
  const { maxComputeWorkgroupStorageSize, maxComputeInvocationsPerWorkgroup } = adapter.limits;
  const offered = [
    adapter.features.has('subgroups'),
    maxComputeWorkgroupStorageSize,
    maxComputeInvocationsPerWorkgroup,
  ];
  return { software, hardware, offered };
}

test("WebGPU requests the adapter's workgroup limits, and detects a software adapter", async (t) => {
  const { software, hardware, offered } = await (await openDriverPage(t, 'webgpu')).evaluate(listDeviceLimits);
  assert.deepEqual([software.isSoftware, hardware.isSoftware], [true, false]);
  assert.deepEqual([hardware.hasSubgroups, hardware.workgroupMemoryBytes, hardware.maxWorkgroupInvocations], offered);
});

/** Runs a shader that writes one texel, destroys its pipeline, and returns the texel. */
function drawAndReadTexel() {
  const driver = new window.driverModule.WebGlDriver();
  const source = '#version 300 es\nout highp uvec4 texel;\nvoid main() { texel = uvec4(1, 2, 3, 4); }';
  const [pipeline, output] = [
    driver.createPipeline(source, 0),
    driver.createBuffer({ width: 1, height: 1, layers: 1 }),
  ];
  const uniforms = { uniformBuffer: driver.createUniformBuffer(16), uniformOffset: 0, uniformSize: 16 };
  const bindGroup = driver.createBindGroup({ ...uniforms, buffers: [output] });
  driver.submit([{ pipeline, bindGroup, gridWidth: 1, gridHeight: 1 }]);
  driver.destroyPipeline(pipeline);
  return Array.from(driver.readBufferSync({ buffer: output, length: 4, vec4sPerLayer: 1 }));
}

test('WebGL2 uses a <canvas> where OffscreenCanvas has no WebGL2 or is missing', async (t) => {
  const page = await openDriverPage(t, 'webgl');
  const restrictions = [
    () => {},
    () => void (OffscreenCanvas.prototype.getContext = () => null),
    () => delete window.OffscreenCanvas,
  ];
  for (const restrict of restrictions) {
    await page.evaluate(restrict);
    assert.deepEqual(await page.evaluate(drawAndReadTexel), [1, 2, 3, 4]);
  }
});
