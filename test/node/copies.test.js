// A project that installs the package both as `tenrec` and as `@tensorflow/tfjs-node` has two copies of it.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const first = require('tenrec');
const { root, createTempDirectory, createSmallModel } = require('./support');

test('a second copy of the package works on the tensors of the first', async (t) => {
  const directory = createTempDirectory(t);
  for (const part of ['dist', 'prebuilds']) fs.cpSync(join(root, part), join(directory, part), { recursive: true });
  fs.symlinkSync(join(root, 'node_modules'), join(directory, 'node_modules'), 'junction');
  const second = require(join(directory, 'dist'));

  const image = first.ones([2, 2, 1], 'int32');
  assert.deepEqual(second.node.decodePng(await second.node.encodePng(image)).arraySync(), image.arraySync());

  const predict = async (tf) =>
    (await tf.node.loadSavedModel(join(root, 'test/models/saved/recurrent'))).predict(tf.ones([1, 3], 'int32')).array();
  assert.deepEqual(await predict(second), await predict(first));

  const log = t.mock.method(console, 'log', () => {});
  await createSmallModel(second).fit(second.ones([2, 3]), second.ones([2, 1]));
  assert.equal(log.mock.callCount(), 2);
});
