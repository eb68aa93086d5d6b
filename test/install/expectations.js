// Expected results, recorded with tfjs-node 4.22.
require('tsx/cjs');
const assert = require('node:assert/strict');
const { join } = require('node:path');
const { sampleValues, TOLERANCE, computeMaxRelativeError } = require('../../bench/relative-error.ts');
const { writePhotos } = require('../../bench/photos.ts');
const { root } = require('../node/support');
const expectedOutputs = require('./expected.json');

const MODEL_FILE = join(root, 'node_modules/@vladmandic/human/models/emotion.json');
/** The scores that programs/classify.js prints. */
const EXPECTED_SCORES = [0.0409459, 6.38329e-7, 0.053879, 0.643513, 0.0303049, 0.00171456, 0.229642];

function assertClose(actual, expected) {
  const relativeError = computeMaxRelativeError(actual.map(sampleValues), expected.map(sampleValues));
  assert.ok(relativeError <= TOLERANCE, `values differ by ${relativeError} relative L2`);
}

/** Runs `libraries` in `project` on a photo, as a subtest each. */
async function assertLibraryOutputs(t, project, libraries) {
  await writePhotos(project.directory);
  const outputs = project.runForJson([join(__dirname, 'run-libraries.js'), project.directory, ...libraries]);
  for (const name of libraries) {
    await t.test(name, () => {
      assert.deepEqual(outputs[name].labels, expectedOutputs[name].labels);
      assertClose(outputs[name].values, expectedOutputs[name].values);
    });
  }
}

module.exports = { assertClose, assertLibraryOutputs, EXPECTED_SCORES, MODEL_FILE };
