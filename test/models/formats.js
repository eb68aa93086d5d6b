// One small model of each format, which the command inspects, runs and times on a device.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { KerasModelBuilder } = require('../keras/model-builder');
const { createSmallModel, createTempDirectory } = require('../node/support');
const { encodeMatrixPowerModel } = require('../onnxruntime/onnx-files');
const { createNode, createPlaceholder } = require('./graphs');
const { assertTensorsClose, readNpy, runCommandOrThrow, savedModelsDirectory, toPlainTensor } = require('./support');
const { encodeQuantizedAddModel } = require('./tflite-files');

/** Each function writes a model to `location`, and returns its inputs by name, the name of an output and its value. */
const CASES = {
  onnx(location) {
    fs.writeFileSync(location, encodeMatrixPowerModel(1));
    return [{ x: tf.tensor([1, 2, 3, 4], [2, 2]) }, 'y', tf.tensor([7, 10, 15, 22], [2, 2])];
  },
  tflite(location) {
    fs.writeFileSync(location, encodeQuantizedAddModel());
    return [{ key0: tf.tensor([[0, 255]]), key1: tf.tensor([[1, 2]]) }, 'key3', tf.tensor([[-63, 65.5]])];
  },
  keras(location) {
    const builder = new KerasModelBuilder();
    const options = { weights: { kernel: [1, 2] }, shape: [2] };
    builder.addOutputs(builder.addLayer('Dense', { units: 2, use_bias: false }, [builder.addInput([1, 1])], options));
    fs.writeFileSync(location, builder.encodeArchive());
    return [{ x0: tf.tensor([[2]]) }, 'dense', tf.tensor(builder.weights[0].values, [1, 2]).mul(2)];
  },
  async layers(location) {
    await createSmallModel(tf, 1).save(`file://${location}`);
    return [{ hidden_input: tf.tensor([[1, 2, 3]]) }, 'out', tf.tensor([[29]])];
  },
  graph(location) {
    const nodes = [createPlaceholder('x'), createNode('y', 'Square', ['x'])];
    fs.writeFileSync(location, JSON.stringify({ modelTopology: { node: nodes } }));
    return [{ x: tf.tensor([2, -3]) }, 'y', tf.tensor([4, 9])];
  },
  saved_model(location) {
    fs.cpSync(path.join(savedModelsDirectory, 'classifier'), location, { recursive: true });
    const [{ inputs, outputs }] = require(path.join(location, 'cases.json'));
    const createEntry = ([name, { values, shape, dtype }]) => [name, tf.tensor(values, shape, dtype)];
    return [Object.fromEntries(Object.entries(inputs).map(createEntry)), ...createEntry(Object.entries(outputs)[0])];
  },
};

/** Declares a test for each format on `device`, which is `cpu` or `gpu`. */
function testFormats(device) {
  for (const [format, writeModel] of Object.entries(CASES)) {
    test(`the command inspects, runs and times the format ${format} on the ${device}`, async (t) => {
      const directory = createTempDirectory(t);
      const args = [path.join(directory, 'model'), '--device', device];
      const [inputs, outputName, expected] = await writeModel(args[0]);
      assert.equal(
        JSON.parse(runCommandOrThrow('inspect', ...args, '--json')).format,
        format === 'keras' ? 'layers' : format,
      );
      for (const [name, input] of Object.entries(inputs)) {
        const file = path.join(directory, `${name}.json`);
        fs.writeFileSync(file, JSON.stringify(input.arraySync()));
        args.push('--input', `${name}=${file}`);
      }
      runCommandOrThrow('run', ...args, '--output', directory);
      assertTensorsClose(readNpy(path.join(directory, `${outputName}.npy`)), toPlainTensor(expected), format);
      const report = JSON.parse(runCommandOrThrow('bench', ...args, '--runs', '2', '--json'));
      assert.deepEqual([report.device.slice(0, 3), report.runs], [device, 2]);
    });
  }
}

module.exports = { testFormats };
