// The modules under `dist/` that programs import from tfjs-node by path.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const tf = require('tenrec');
const { createSmallModel, createTempDirectory, photoFile, root } = require('./support');

const EXPORTS_BY_PATH = {
  dist: 'node io tensor',
  'dist/index.js': 'node io tensor',
  'dist/io': 'fileSystem nodeHTTPRequest',
  ...Object.fromEntries(
    Object.entries({
      callbacks: 'getSuccinctNumberDisplay ProgbarLogger progressBarHelper tensorBoard TensorBoardCallback',
      image: 'decodeBmp decodeGif decodeImage decodeJpeg decodePng encodeJpeg encodePng getImageType ImageType',
      'io/file_system': 'fileSystem NodeFileSystem nodeFileSystemRouter',
      'io/index': 'fileSystem nodeHTTPRequest',
      'io/io_utils': 'toArrayBuffer toBuffer',
      'io/node_http': 'nodeHTTPRequest nodeHTTPRequestRouter',
      node: 'node',
      saved_model: 'getMetaGraphsFromSavedModel getNumOfSavedModels loadSavedModel TFSavedModel',
      tensorboard: 'SummaryFileWriter summaryFileWriter',
      version: 'version',
    }).flatMap(([name, exports]) => ['', '.js'].map((extension) => [`dist/${name}${extension}`, exports])),
  ),
};

test('each path has its exports under require and import', async () => {
  for (const [path, names] of Object.entries(EXPORTS_BY_PATH)) {
    const [required, imported] = [require(`tenrec/${path}`), await import(`tenrec/${path}`)];
    for (const name of names.split(' ')) {
      assert.notEqual(required[name], undefined, `${name} of ${path}`);
      assert.equal(imported[name], required[name], `${name} of ${path}`);
    }
  }
});

test('dist/io/file_system works with TF.js alone, before or without the main entry', () => {
  const program = `
    const tf = require('@tensorflow/tfjs');
    const { nodeFileSystemRouter } = require('tenrec/dist/io/file_system');
    tf.io.registerLoadRouter(nodeFileSystemRouter);
    const isRegistered = tf.findBackendFactory('tenrec') !== null;
    require('tenrec');
    const handlers = [tf.io.getLoadHandlers('file://a'), tf.io.getSaveHandlers('file://a')];
    console.log(JSON.stringify([isRegistered, ...handlers.map(({ length }) => length)]));`;
  assert.deepEqual(JSON.parse(execFileSync(process.execPath, ['-e', program], { cwd: root })), [false, 1, 1]);
});

test('a subclass of NodeFileSystem can read its path and rename the files', async (t) => {
  class RenamingFileSystem extends require('tenrec/dist/io/file_system').NodeFileSystem {
    MODEL_JSON_FILENAME = 'net.json';
    WEIGHTS_BINARY_FILENAME = 'net.bin';

    async save(artifacts) {
      await this.createOrVerifyDirectory();
      fs.writeFileSync(join(this.path, 'labels.txt'), '');
      return super.save(artifacts);
    }
  }
  const directory = join(createTempDirectory(t), 'model');
  await createSmallModel(tf, 2).save(new RenamingFileSystem(directory));
  assert.deepEqual(fs.readdirSync(directory), ['labels.txt', 'net.bin', 'net.json']);
  assert.equal((await tf.loadLayersModel(`file://${directory}/net.json`)).getWeights()[0].dataSync()[0], 2);
});

test('getImageType detects the format from the signature', () => {
  const { getImageType } = require('tenrec/dist/image');
  const files = ['\x89PNG\r\n\x1a\n...', 'GIF89a', 'BM....', 'RIFF....WEBPVP8'].map((text) =>
    Buffer.from(text, 'latin1'),
  );
  assert.deepEqual([fs.readFileSync(photoFile), ...files].map(getImageType), ['jpeg', 'png', 'gif', 'BMP', 'webp']);
  assert.throws(() => getImageType(Buffer.from('<html>')), /unsupported image type/);
});

test('toBuffer and toArrayBuffer copy only the given bytes', () => {
  const { toArrayBuffer, toBuffer } = require('tenrec/dist/io/io_utils');
  const copy = toArrayBuffer([Buffer.from('abc').subarray(1), Buffer.from('d')]);
  assert.equal(toBuffer(copy).toString(), 'bcd');
});

test('the tags of a SavedModel must be an array of strings', async () => {
  const path = join(root, 'test/models/saved/recurrent');
  const { getSignatureDefEntryFromMetaGraphInfo: getSignature } = require('tenrec/dist/saved_model');
  await assert.rejects(tf.node.loadSavedModel(path, 'serve'), /tags: expected an array of strings.*got 'serve'/);
  await assert.rejects(tf.node.loadSavedModel(path, ['train']), /does not have tags: train.*\["serve"\]/);
  const metaGraphs = await tf.node.getMetaGraphsFromSavedModel(path);
  assert.equal(getSignature(metaGraphs, ['serve'], 'serving_default'), metaGraphs[0].signatureDefs.serving_default);
  assert.throws(() => getSignature(metaGraphs, ['serve'], 'other'), /does not have signature: other.*serving_default/);
});
