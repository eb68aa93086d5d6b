// Checks the results of `probes.js`, and writes the files that it loads.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { join } = require('node:path');
const { createTempDirectory } = require('../node/support');
const { EMBEDDINGS, encodeEmbeddingModel } = require('./onnx-files');
const { MATRICES, MATRIX_SIZE } = require('./probes');

/** A model with external data, by file name. The name of that data must be escaped in a URL. */
const EMBEDDING_FILES = {
  'embedding.onnx': encodeEmbeddingModel('weights 100%.bin'),
  'weights 100%.bin': new Uint8Array(EMBEDDINGS.buffer),
};

/** Writes `files` to a temporary directory of the test `t`, and returns that directory. */
function writeModelFiles(t, files = EMBEDDING_FILES) {
  const directory = createTempDirectory(t);
  for (const [name, contents] of Object.entries(files)) fs.writeFileSync(join(directory, name), contents);
  return directory;
}

function assertSessionResults({ transposed, indexError, embeddings, cube }) {
  for (const [type, [a, b, c, d, e, f]] of Object.entries(MATRICES)) {
    assert.deepEqual(transposed[type], { type, dims: [2, 3], data: [a, c, e, b, d, f] });
  }
  assert.match(indexError, /3 is not in/);
  assert.deepEqual(embeddings, [
    { type: 'float32', dims: [2, 2], data: [50, -60, 10, 20] },
    { type: 'float32', dims: [0, 2], data: [] },
    { type: 'float32', dims: [1, 2], data: [-30, 40] },
  ]);
  assert.deepEqual(cube, [MATRIX_SIZE ** 2]);
}

function assertTfjsResults(results) {
  const expected = { vectors: [51, -59, 11, 21], squares: [4, 0], scores: [2, 255], cube: [MATRIX_SIZE ** 2] };
  assert.deepEqual(results, { ...expected, leakedTensorCount: 0 });
}

module.exports = { EMBEDDING_FILES, assertSessionResults, assertTfjsResults, writeModelFiles };
