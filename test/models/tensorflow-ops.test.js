// Single ops of SavedModels. A case is `[op, inputs, attributes, expected]`, where `expected` is the outputs of
// TensorFlow 2.19 or a pattern for the error. An input that is an array stands for a list of tensors.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { floats, writeSavedModel } = require('./saved-graphs');
const { assertTensorsClose, toPlainTensor } = require('./support');

const casesDirectory = path.join(__dirname, 'tensorflow-cases');

/** Loads a model of one `op`. The first `feedCount` of `inputs` are fed, and the others are constants. */
async function loadOp(t, [op, inputs, attributes, outputs], feedCount) {
  const entries = inputs.flat().map((input, index) => [`x${index}`, input]);
  const fedEntries = entries.slice(0, feedCount);
  const directory = writeSavedModel(t, {
    nodes: [['y', op, entries.map(([name]) => name), attributes]],
    inputs: Object.fromEntries(fedEntries),
    constants: Object.fromEntries(entries.slice(feedCount)),
    outputs: Object.fromEntries(outputs.map((output, index) => [`y:${index}`, output])),
  });
  const model = await tf.node.loadSavedModel(directory);
  t.after(() => model.dispose());
  return () => {
    const results = model.predict(Object.fromEntries(fedEntries.map(([name, { tensor }]) => [name, tensor])));
    return outputs.map((_, index) => toPlainTensor(results[`y:${index}`]));
  };
}

for (const fileName of fs.readdirSync(casesDirectory)) {
  require(path.join(casesDirectory, fileName)).forEach(([op, inputs, attributes, expected], caseIndex) => {
    test(`${fileName}, case ${caseIndex}: ${op}`, async (t) => {
      if (expected instanceof RegExp) {
        const loadAndRun = async () => (await loadOp(t, [op, inputs, attributes, [floats(0)]], Infinity))();
        return assert.rejects(loadAndRun, expected);
      }
      // If only the first input is fed, the op is recorded. If all are fed, it may be deferred.
      for (const feedCount of [1, Infinity]) {
        const run = await loadOp(t, [op, inputs, attributes, expected], feedCount);
        for (const outputs of [run(), run()]) {
          outputs.forEach((output, index) =>
            assertTensorsClose(output, toPlainTensor(expected[index].tensor), `${index}`),
          );
        }
      }
      const loading = loadOp(t, [op, inputs, { ...attributes, invented: 3 }, expected], Infinity);
      await assert.rejects(loading, new RegExp(`${op} with invented = 3`));
    });
  });
}
