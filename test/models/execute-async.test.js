// GraphModel.executeAsync on the executor, whose results must match those of TF.js's own executor.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const tf = require('../..');
const { photoFile } = require('../node/support');
const { createGraphModel, createNode, createPlaceholder } = require('./graphs');
const { assertTensorsClose, getHumanModelPath, toPlainTensor } = require('./support');

/** Returns the result of `callback`, and the number of kernels that TF.js ran during it. */
async function countKernelCalls(t, callback) {
  const { mock } = t.mock.method(tf.engine(), 'runKernel');
  const result = await callback();
  mock.restore();
  return [result, mock.callCount()];
}

/** Creates a model that returns `x * scale` if `x` is positive, and otherwise `-x`. */
function createBranchingModel() {
  const nodes = [
    createPlaceholder('x'),
    createNode('positive', 'Greater', ['x', 'zero']),
    createNode('switch', 'Switch', ['x', 'positive']),
    createNode('negated', 'Neg', ['switch']),
    createNode('scaled', 'Mul', ['switch:1', 'scale']),
    createNode('y', 'Merge', ['negated', 'scaled']),
  ];
  return createGraphModel(nodes, { zero: tf.scalar(0), scale: tf.scalar(10) });
}

const executeScalar = async (model, x) => (await model.executeAsync(tf.scalar(x))).arraySync();

test('a detector with a loop and suppression returns the same results, and calls no kernel from JavaScript', async (t) => {
  const model = await tf.loadGraphModel(`file://${getHumanModelPath('handtrack')}`);
  const photo = tf.node.decodeImage(fs.readFileSync(photoFile)).expandDims().resizeBilinear([320, 320]).toInt();
  for (const x of [photo, photo.reverse(2)]) {
    const before = tf.memory().numTensors;
    const [actual, kernelCount] = await countKernelCalls(t, () => model.executeAsync(x));
    assert.deepEqual([kernelCount, tf.memory().numTensors - before], [0, actual.length]);
    const { result: expected, kernels: profiled } = await tf.profile(() => model.executeAsync(x));
    assert.ok(profiled.length > 500);
    expected.forEach((output, index) =>
      assertTensorsClose(toPlainTensor(actual[index]), toPlainTensor(output), `output ${index}`, 1e-3),
    );
  }
});

test('each call takes its own branch, also when calls overlap', async (t) => {
  const model = await createBranchingModel();
  assert.deepEqual(await countKernelCalls(t, () => Promise.all([2, -3, 4].map((x) => executeScalar(model, x)))), [
    [20, 3, 40],
    0,
  ]);
  const outputs = await model.executeAsync({ x: tf.scalar(-1) }, ['positive', 'y']);
  assert.deepEqual(
    outputs.map((output) => output.arraySync()),
    [0, 1],
  );
});

test('a changed weight is used', async () => {
  const model = await createBranchingModel();
  assert.equal(await executeScalar(model, 2), 20);
  model.weights.scale[0] = tf.scalar(100);
  assert.equal(await executeScalar(model, 2), 200);
});

test('a replaced op or kernel is used', async () => {
  const model = await createBranchingModel();
  assert.equal(await executeScalar(model, -2), 2);
  const original = tf.getKernel('Neg', 'tenrec');
  tf.unregisterKernel('Neg', 'tenrec');
  tf.registerKernel({ ...original, kernelFunc: () => tf.scalar(7) });
  assert.equal(await executeScalar(model, -2), 7);
  tf.unregisterKernel('Neg', 'tenrec');
  tf.registerKernel(original);
  tf.registerOp('Neg', () => tf.scalar(8));
  assert.equal(await executeScalar(await createBranchingModel(), -2), 8);
  tf.deregisterOp('Neg');
});

test("errors are TF.js's own", async () => {
  const model = await createBranchingModel();
  await assert.rejects(model.executeAsync(tf.scalar(1, 'int32')), /must be float32, but was int32/);
  await assert.rejects(model.executeAsync({ z: tf.scalar(1) }), /keys: \[z\] that are not part of graph/);
  await assert.rejects(model.executeAsync(tf.scalar(1), 'absent'), /'absent' is not found in the graph/);
  assert.equal(await executeScalar(model, 1), 10);
});
