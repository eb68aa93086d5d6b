// Whole models on the GPU, in Node and in Chromium. `npm run test:gpu` builds them first.
/* global ort, probes */
require('tsx/cjs');
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { SOFTWARE_GPU } = require('../../scripts/chromium.ts');
const { createGraphModel, createNode, createPlaceholder } = require('../models/graphs');
const { assertTensorsClose, savedModelsDirectory, toPlainTensor } = require('../models/support');
const { createTempDirectory, root } = require('../node/support');
const { assertSessionResults, assertTfjsResults, writeModelFiles } = require('../onnxruntime/expectations');
const { encodeMatrixPowerModel } = require('../onnxruntime/onnx-files');
const { openOnnxRuntimePage, openTfjsPage } = require('../onnxruntime/pages');
const { runSessions, runTfjsModels } = require('../onnxruntime/probes');
const tf = require('tenrec');

const GPU_OPTIONS = { executionProviders: ['webgpu'] };

tf.configureGpu({ hostElements: 0 });

/** Resolves to the names of the steps that computing the result of `predict` takes, one on each line. */
async function profileStepNames(predict) {
  const steps = await tf.profileSteps(() => Object.values(predict()).map((output) => output.dataSync()));
  return steps.map(({ name }) => name).join('\n');
}

test('an ONNX model runs on whichever backend is active', async (t) => {
  const model = await tf.loadOnnxModel(encodeMatrixPowerModel(1));
  const predict = () => model.execute(tf.ones([8, 8]), ['y']);
  assertTfjsResults(await runTfjsModels(tf, 'tenrec-gpu', join(writeModelFiles(t), 'embedding.onnx')));
  assert.match(await profileStepNames(predict), /^gpu: MatMul/m);
  await tf.setBackend('tenrec');
  assert.doesNotMatch(await profileStepNames(predict), /^gpu/m);
});

test('a SavedModel runs on the GPU, and agrees with TensorFlow', async () => {
  await tf.setBackend('tenrec-gpu');
  const directory = join(savedModelsDirectory, 'classifier');
  const [{ signature, inputs, outputs }] = require(join(directory, 'cases.json'));
  const model = await tf.node.loadSavedModel(directory, undefined, signature);
  const toEntry = ([key, { values, shape, dtype }]) => [key, tf.tensor(values, shape, dtype)];
  const predict = () => model.predict(Object.fromEntries(Object.entries(inputs).map(toEntry)));
  const actual = predict();
  for (const key in outputs) assertTensorsClose(toPlainTensor(actual[key]), outputs[key], key);
  assert.match(await profileStepNames(predict), /^gpu: Conv/m);
});

test('executeAsync runs control flow on the native executor of the GPU backend', async (t) => {
  await tf.setBackend('tenrec-gpu');
  const nodes = [
    createPlaceholder('x'),
    createNode('positive', 'Greater', ['x', 'zero']),
    createNode('switch', 'Switch', ['x', 'positive']),
    createNode('negated', 'Neg', ['switch']),
    createNode('squared', 'Square', ['switch:1']),
    createNode('y', 'Merge', ['negated', 'squared']),
  ];
  const model = await createGraphModel(nodes, { zero: tf.scalar(0) });
  const { mock } = t.mock.method(tf.engine(), 'runKernel');
  const execute = async (value) => (await model.executeAsync(tf.scalar(value))).array();
  assert.deepEqual([await execute(3), await execute(-2), mock.callCount()], [9, 2, 0]);
});

test('under the alias tfjs-node-gpu, the package starts on a GPU that is not emulated', (t) => {
  const directory = join(createTempDirectory(t), 'tfjs-node-gpu');
  fs.cpSync(join(root, 'dist'), join(directory, 'dist'), { recursive: true });
  for (const name of ['prebuilds', 'node_modules']) fs.symlinkSync(join(root, name), join(directory, name));
  const runProgram = (setup, env) => {
    const program = `${setup}; const tf = require('./dist'); const name = tf.getBackend();
      tf.setBackend('tensorflow').then(() => [name, tf.backend().binding.isUsingGpuDevice(), tf.add(1, 2).arraySync()])
        .then((results) => console.log(results.join()));`;
    const options = { cwd: directory, encoding: 'utf8', env: { ...process.env, ...env } };
    return execFileSync(process.execPath, ['-e', program], options);
  };
  const reportHardware = `const addon = require('./dist/addon').loadAddon(), { NodeSession } = addon;
    addon.NodeSession = { hasHardwareGpu: () => true };
    for (const name of ['openCpu', 'openGpu']) addon.NodeSession[name] = NodeSession[name].bind(NodeSession)`;
  assert.equal(runProgram(reportHardware), 'tenrec-gpu,true,3\n');
  assert.equal(runProgram('', { WGPU_BACKEND: 'noop' }), 'tenrec,false,3\n');
});

test("tenrec-onnxruntime runs on the addon's GPU", async () => {
  const onnxRuntime = require('../../packages/onnxruntime');
  onnxRuntime.configureGpu({ hostElements: 0 });
  assertSessionResults(await runSessions(onnxRuntime, GPU_OPTIONS));
});

test('both APIs dispatch shaders to WebGPU in a page', async (t) => {
  const assertRunsOnGpu = async ({ page }, probe, assertResults) => {
    await page.evaluate(() => {
      const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
      GPUComputePassEncoder.prototype.dispatchWorkgroups = function (...args) {
        window.hasDispatched = true;
        return dispatchWorkgroups.apply(this, args);
      };
    });
    assertResults(await page.evaluate(probe, GPU_OPTIONS));
    assert.equal(await page.evaluate(() => window.hasDispatched), true);
  };
  // The probe's own ops are small enough for the host, so only its models dispatch.
  const runTfjs = () => probes.runTfjsModels(tf, 'tenrec-gpu', 'embedding.onnx');
  const runOnnxRuntime = (options) => probes.runSessions(ort, options);
  const options = { flags: SOFTWARE_GPU };
  await assertRunsOnGpu(await openTfjsPage(t, options), runTfjs, assertTfjsResults);
  await assertRunsOnGpu(await openOnnxRuntimePage(t, options), runOnnxRuntime, assertSessionResults);
});
