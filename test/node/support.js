const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
require('../seed');

const root = path.join(__dirname, '..', '..');

/** A JPEG photo of 1920 x 1280 pixels. */
const photoFile = path.join(root, 'node_modules/@vladmandic/face-api/demo/sample1.jpg');

/** Creates a temporary directory that is removed when the test `t` ends. */
function createTempDirectory(t) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'tenrec-'));
  t.after(() => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

function computeMeanAbsoluteError(actual, expected) {
  if (actual.length !== expected.length) return Infinity;
  return actual.reduce((sum, value, i) => sum + Math.abs(value - expected[i]), 0) / actual.length;
}

/** Creates a compiled model of two dense layers, 3 inputs and 1 output. If `value` is given, every weight equals it. */
function createSmallModel(tf, value) {
  const layers = [
    tf.layers.dense({ units: 4, inputShape: [3], name: 'hidden' }),
    tf.layers.dense({ units: 1, name: 'out' }),
  ];
  const model = tf.sequential({ layers });
  if (value !== undefined) model.setWeights(model.getWeights().map((weight) => tf.fill(weight.shape, value)));
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  return model;
}

module.exports = { computeMeanAbsoluteError, photoFile, root, createTempDirectory, createSmallModel };
