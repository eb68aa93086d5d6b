// Checks of the Node API for a program that runs as under Jest's jsdom environment: in its own realm, with a `window`,
// and without `TextDecoder`, `TextEncoder`, `setImmediate` or timer objects. `test/node/realm.test.js` runs them in a
// `vm` context, and `test/install/installs.js` runs them in Jest.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { join } = require('node:path');
const tf = require('tenrec');

/** Asserts that `call` throws or rejects with an `Error` of this realm whose message matches `pattern`. */
async function assertLocalError(call, pattern) {
  await assert.rejects(
    async () => call(),
    (error) => {
      assert.match(error.message, pattern);
      return error instanceof Error;
    },
  );
}

function createModel() {
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [2], kernelInitializer: 'ones' })] });
  model.compile({ optimizer: tf.train.sgd(0), loss: 'meanSquaredError' });
  return model;
}

/** Each check takes an empty `directory`, and `savedModels`, the path of `test/models/saved`. */
module.exports = {
  async 'a model is saved and loaded'({ directory }) {
    await createModel().save(`file://${directory}`);
    const model = await tf.loadLayersModel(`file://${directory}/model.json`);
    assert.deepEqual(model.predict(tf.ones([1, 2])).arraySync(), [[2]]);
  },

  async 'an image is encoded and decoded, on any backend'() {
    for (const backend of ['cpu', 'tenrec']) {
      await tf.setBackend(backend);
      const file = await tf.node.encodePng(tf.tensor([1, 2, 3], [1, 1, 3], 'int32'));
      assert.ok(file instanceof Uint8Array);
      const image = tf.node.decodeImage(Buffer.from(file));
      assert.deepEqual([image.shape, image.arraySync()], [[1, 1, 3], [[[1, 2, 3]]]]);
    }
  },

  async 'fit writes TensorBoard logs'({ directory }) {
    const callbacks = tf.node.tensorBoard(directory, { histogramFreq: 1 });
    await createModel().fit(tf.ones([4, 2]), tf.ones([4, 1]), { verbose: 0, callbacks });
    const [eventFile] = fs.readdirSync(join(directory, 'train'));
    assert.ok(fs.readFileSync(join(directory, 'train', eventFile)).includes('epoch_loss'));
  },

  async 'a SavedModel runs'({ savedModels }) {
    const path = join(savedModels, 'recurrent');
    assert.deepEqual(
      (await tf.node.getMetaGraphsFromSavedModel(path)).map(({ tags }) => tags),
      [['serve']],
    );
    const model = await tf.node.loadSavedModel(path);
    const output = model.predict(tf.ones([1, 3], 'int32'));
    assert.ok(output.shape instanceof Array && (await output.data()).every(Number.isFinite));
    model.dispose();
  },

  async 'errors of the addon are instances of Error'({ directory, savedModels }) {
    await assertLocalError(() => tf.node.decodeImage(Buffer.from('text')), /expected an image/);
    await assertLocalError(() => tf.node.encodePng(tf.zeros([0, 1, 3])), /no pixels/);
    await assertLocalError(() => tf.node.getMetaGraphsFromSavedModel(directory), /saved_model\.pb/);
    const loadUnsupported = () => tf.node.loadSavedModel(join(savedModels, 'ops'), ['serve'], 'unsupported');
    await assertLocalError(loadUnsupported, /Spence/);
    const model = await tf.node.loadSavedModel(join(savedModels, 'recurrent'));
    await assertLocalError(() => model.predict(tf.ones([1, 2, 3], 'int32')), /\[1, 2, 3\]/);
    model.dispose();
  },

  async 'errors of kernels and reads are instances of Error'() {
    await assertLocalError(() => tf.ones([2, 2]).reshape([5]), /Reshape/);
    await assertLocalError(() => tf.gather([1, 2], [5]).dataSync(), /5 is not in/);
    const ones = tf.ones([1024, 1024]);
    const gatherComputed = () => tf.gather([1, 2], ones.matMul(ones).max(1).cast('int32'));
    await assertLocalError(() => gatherComputed().dataSync(), /1024 is not in/);
    await assertLocalError(() => gatherComputed().data(), /1024 is not in/);
  },

  async 'errors of the file system are instances of Error'({ directory }) {
    const file = join(directory, 'file');
    fs.writeFileSync(file, '');
    await assertLocalError(() => tf.loadLayersModel(`file://${directory}/model.json`), /does not exist/);
    await assertLocalError(() => createModel().save(`file://${file}`), /exists as a file/);
    await assertLocalError(() => tf.node.summaryFileWriter(file), /EEXIST/);
    await assertLocalError(() => tf.io.fileSystem([1, 2]), /expected a path/);
  },
};
