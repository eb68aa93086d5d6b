// How data enters a SavedModel: its inputs, its assets and encoded images.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { computeMeanAbsoluteError } = require('../node/support');
const { bytes, floats, ints, longs, strings, writeSavedModel } = require('./saved-graphs');

async function loadModel(t, directory) {
  const model = await tf.node.loadSavedModel(directory);
  t.after(() => model.dispose());
  return model;
}

/** Loads a model that applies `op` to the input `x`, whose dtype and shape are those of `input`, and to `constants`. */
function loadOp(t, op, input, output, attributes = {}, constants = {}) {
  const nodes = [['y', op, ['x', ...Object.keys(constants)], attributes]];
  return loadModel(t, writeSavedModel(t, { nodes, constants, inputs: { x: input }, outputs: { y: output } }));
}

/** Writes a model that looks up strings in the asset `fileName`, with the `attributes` of its initializer. */
function writeVocabularyModel(t, fileName, attributes = { key_index: -2, value_index: -1 }) {
  return writeSavedModel(t, {
    nodes: [
      ['table', 'HashTableV2', [], { key_dtype: 'DT_STRING', value_dtype: 'DT_INT64' }],
      ['initializer', 'InitializeTableFromTextFileV2', ['table', 'file'], attributes],
      ['y', 'LookupTableFindV2', ['table', 'x', 'default']],
    ],
    constants: { default: longs(-1) },
    inputs: { x: strings(['']) },
    outputs: { y: longs([0]) },
    assets: { file: fileName },
    mainOp: 'initializer',
  });
}

test('a table is initialized from the lines or the fields of a vocabulary file', async (t) => {
  for (const [text, attributes, expected] of [
    ['a\r\nb\r\nc', undefined, [0, 1, 2]],
    ['a\nb\nc\n', { key_index: -2, value_index: -1, offset: 5, vocab_size: 2 }, [5, 6, -1]],
    ['7,c\n8,a\n', { key_index: 1, value_index: 0, delimiter: ',' }, [8, -1, 7]],
  ]) {
    const directory = writeVocabularyModel(t, 'words.txt', attributes);
    fs.writeFileSync(path.join(directory, 'assets', 'words.txt'), text);
    assert.deepEqual((await loadModel(t, directory)).predict(tf.tensor(['a', 'b', 'c'])).arraySync(), expected);
  }
});

test('a vocabulary file that is missing or malformed is an error at load', async (t) => {
  const directory = writeVocabularyModel(t, 'words.txt');
  await assert.rejects(tf.node.loadSavedModel(directory), /words\.txt/);
  fs.writeFileSync(path.join(directory, 'assets', 'words.txt'), 'a\n\nb\n');
  await assert.rejects(tf.node.loadSavedModel(directory), /line 2 of the file is empty/);
});

test("an asset outside the model's directory is an error at load", async (t) => {
  const outsidePath = path.join(writeVocabularyModel(t, 'words.txt'), 'assets', 'words.txt');
  fs.writeFileSync(outsidePath, 'a\n');
  const linkingDirectory = writeVocabularyModel(t, 'link.txt');
  fs.symlinkSync(outsidePath, path.join(linkingDirectory, 'assets', 'link.txt'));
  const fileNames = [outsidePath, path.relative(path.join(linkingDirectory, 'assets'), outsidePath)];
  for (const directory of [linkingDirectory, ...fileNames.map((fileName) => writeVocabularyModel(t, fileName))]) {
    await assert.rejects(tf.node.loadSavedModel(directory), /the asset ".*\.txt" is outside the model's directory/);
  }
});

test('ReadFile reads the assets and no other file, and an unused asset may be missing', async (t) => {
  const directory = writeSavedModel(t, {
    nodes: [
      ['labels', 'ReadFile', ['labels_path']],
      ['y', 'ReadFile', ['x']],
    ],
    inputs: { x: strings('') },
    outputs: { labels: strings(''), y: strings('') },
    assets: { labels_path: 'labels.txt', unused_path: 'missing.txt' },
  });
  const labelsPath = path.join(directory, 'assets', 'labels.txt');
  fs.writeFileSync(labelsPath, 'cat');
  const model = await loadModel(t, directory);
  assert.equal(model.predict({ x: tf.scalar(labelsPath) }).labels.arraySync(), 'cat');
  const readGraphFile = () => model.predict(tf.scalar(path.join(directory, 'saved_model.pb')));
  assert.throws(readGraphFile, /expected the path of one of the model's assets/);
});

test('a mutable table keeps its insertions and removals between runs', async (t) => {
  const directory = writeSavedModel(t, {
    nodes: [
      ['table', 'MutableHashTableV2', [], { key_dtype: 'DT_STRING', value_dtype: 'DT_INT32' }],
      ['insert', 'LookupTableInsertV2', ['table', 'key', 'value']],
      ['remove', 'LookupTableRemoveV2', ['table', 'removed', '^insert']],
      ['entries', 'LookupTableExportV2', ['table', '^remove'], { Tkeys: 'DT_STRING', Tvalues: 'DT_INT32' }],
    ],
    constants: { removed: strings(['b']) },
    inputs: { key: strings(['']), value: ints([0]) },
    outputs: { 'entries:0': strings(['']), 'entries:1': ints([0]) },
  });
  const model = await loadModel(t, directory);
  const insertEntries = (keys, values) =>
    model.predict([tf.tensor(keys), ints(values).tensor]).map((y) => y.arraySync());
  assert.deepEqual(insertEntries(['a', 'b'], [1, 2]), [['a'], [1]]);
  assert.deepEqual(insertEntries(['c', 'a'], [3, 4]), [
    ['c', 'a'],
    [3, 4],
  ]);
});

test('scatters and slice assignments update a variable', async (t) => {
  const directory = writeSavedModel(t, {
    nodes: [
      ['variable', 'VarHandleOp'],
      ['initializer', 'AssignVariableOp', ['variable', 'initial']],
      ['scatter', 'ResourceScatterSub', ['variable', 'x', 'one']],
      ['assign', 'ResourceStridedSliceAssign', ['variable', 'begin', 'end', 'begin', 'one', '^scatter']],
      ['y', 'ReadVariableOp', ['variable', '^assign']],
    ],
    constants: { initial: floats([10, 20, 30]), one: floats(1), begin: ints([1]), end: ints([2]) },
    inputs: { x: ints([0]) },
    outputs: { y: floats([0]) },
    mainOp: 'initializer',
  });
  const model = await loadModel(t, directory);
  assert.deepEqual(model.predict(ints([0, 0]).tensor).arraySync(), [8, 1, 30]);
  assert.deepEqual(model.predict(ints([0, 2]).tensor).arraySync(), [7, 1, 29]);
});

test('as in tfjs-node, a uint8 or int64 input takes floats and bools, and no other input does', async (t) => {
  for (const [createTensor, expected] of [
    [bytes, [1, 255, 44]],
    [longs, [1, -1, 300]],
  ]) {
    const model = await loadOp(t, 'Identity', createTensor([0]), createTensor([0]));
    assert.deepEqual(model.predict(tf.tensor([1.9, -1, 300])).arraySync(), expected);
    assert.deepEqual(model.predict(tf.tensor([true])).arraySync(), [1]);
    assert.throws(() => model.predict(tf.tensor(['1'])), /for input "x", got string\[1\]/);
  }
  const model = await loadOp(t, 'Identity', ints([0]), ints([0]));
  assert.throws(() => model.predict(tf.tensor([1])), /expected int32\[1\] for input "x", got float32\[1\]/);
});

test('an input may have any shape that the ops accept, and otherwise the error has the declared one', async (t) => {
  const model = await loadOp(t, 'MatMul', floats([[0, 0]]), floats([[0]]), {}, { weights: floats([[1], [2]]) });
  assert.deepEqual(model.predict(tf.ones([2, 2])).arraySync(), [[3], [3]]);
  assert.throws(() => model.predict(tf.ones([1, 3])), /expected float32\[1, 2\] for input "x", got float32\[1, 3\]: /);
});

test('images are decoded and encoded as by tf.node', async (t) => {
  const pixels = tf
    .range(0, 12 * 20 * 3, 1, 'int32')
    .floorDiv(ints(3).tensor)
    .reshape([12, 20, 3]);
  const [png, jpeg] = [await tf.node.encodePng(pixels), await tf.node.encodeJpeg(pixels)];
  const decodeImage = async (op, contents, attributes, constants) =>
    (await loadOp(t, op, strings(''), bytes(0), attributes, constants)).predict(tf.scalar(contents, 'string'));
  const accurate = { dct_method: 'INTEGER_ACCURATE' };
  const expected = tf.node.decodeJpeg(jpeg);
  assert.deepEqual((await decodeImage('DecodePng', png)).arraySync(), pixels.arraySync());
  assert.deepEqual((await decodeImage('DecodeImage', png, { channels: 1 })).shape, [12, 20, 1]);
  assert.deepEqual((await decodeImage('DecodeJpeg', jpeg, accurate)).arraySync(), expected.arraySync());
  // TensorFlow's default, the fast DCT, has a mean error of 2.6 on this image.
  const fastDctError = computeMeanAbsoluteError(
    (await decodeImage('DecodeJpeg', jpeg)).dataSync(),
    expected.dataSync(),
  );
  assert.ok(fastDctError > 0 && fastDctError < 3, `${fastDctError}`);
  const cropped = await decodeImage('DecodeAndCropJpeg', jpeg, accurate, { window: ints([1, 2, 3, 4]) });
  assert.deepEqual(cropped.arraySync(), expected.slice([1, 2], [3, 4]).arraySync());
  await assert.rejects(decodeImage('DecodeJpeg', jpeg.subarray(0, 30)), /JPEG/);
  for (const [op, contents] of [
    ['EncodePng', png],
    ['EncodeJpeg', jpeg],
  ]) {
    const [encoded] = await (await loadOp(t, op, bytes(0), strings(''))).predict(pixels).bytes();
    assert.deepEqual(tf.node.decodeImage(encoded).arraySync(), tf.node.decodeImage(contents).arraySync(), op);
  }
});
