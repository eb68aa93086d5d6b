// The executor's ops, against tfjs-converter's on TF.js's cpu backend.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { fromHandles, toHandles } = require('../../dist/engine/tensor-handles');
const { root } = require('../node/support');
const { createFunction, createGraphModel, createNode, createPlaceholder } = require('./graphs');
const cases = require('./op-cases');
const { assertTensorsClose, toPlainTensor } = require('./support');

tf.env().set('PROD', true);
const ints = (values) => tf.tensor(values, undefined, 'int32');

/** Returns a function that runs `model` on the executor, with no fallback to TF.js. */
function compileModel(model, inputs, outputs) {
  const backend = tf.backend();
  const weights = toHandles(backend, Object.values(model.weights).flat());
  const json = JSON.stringify({ ...model.artifacts, weightData: undefined });
  const compiled = backend.executor.compileGraph(json, Object.keys(model.weights), weights, inputs, outputs);
  return (tensors) => fromHandles(backend, compiled.run(toHandles(backend, tensors)));
}

function executeModel(model, feed, outputs) {
  return compileModel(model, Object.keys(feed), outputs)(Object.values(feed)).map(toPlainTensor);
}

/** Tensors cannot always move between backends, so each gets copies of its own. */
function createTensors(plainTensors) {
  const createTensor = ({ values, shape, dtype }) => {
    if (dtype !== 'complex64') return tf.tensor(values, shape, dtype);
    return tf.complex(
      ...[0, 1].map((part) =>
        tf.tensor(
          values.filter((_, index) => index % 2 === part),
          shape,
        ),
      ),
    );
  };
  return Object.fromEntries(Object.entries(plainTensors).map(([name, tensor]) => [name, createTensor(tensor)]));
}

async function assertMatchesConverter(model, feed, outputs, label) {
  const plainTensors = Object.fromEntries(Object.entries(feed).map(([name, tensor]) => [name, toPlainTensor(tensor)]));
  const actual = executeModel(model, feed, outputs);
  await tf.setBackend('cpu');
  try {
    const reference = tf.loadGraphModelSync(tf.io.fromMemorySync(model.artifacts));
    const expected = [await reference.executeAsync(createTensors(plainTensors), outputs)].flat().map(toPlainTensor);
    assert.equal(actual.length, expected.length);
    actual.forEach((result, index) => assertTensorsClose(result, expected[index], `${label} ${outputs[index]}`));
  } finally {
    await tf.setBackend('tenrec');
  }
}

for (const [ops, tensors, attributes, count = 1] of cases) {
  test(`${ops} of ${tensors.map(({ shape }) => `[${shape}]`).join(', ')}`, async (t) => {
    t.mock.method(console, 'warn', () => {});
    const inputs = tensors.map((tensor, index) => [`x${index}`, tensor]);
    const outputs = Array.from({ length: count }, (_, index) => `y:${index}`);
    for (const op of ops.split(' ')) {
      // If only the first input is fed, the op is recorded. If all are fed, it may be deferred.
      for (const feedCount of new Set([1, inputs.length])) {
        const placeholders = inputs.slice(0, feedCount).map(([name, { dtype }]) => createPlaceholder(name, dtype));
        const nodes = [
          ...placeholders,
          createNode(
            'y',
            op,
            inputs.map(([name]) => name),
            attributes,
          ),
        ];
        const model = await createGraphModel(nodes, Object.fromEntries(inputs.slice(feedCount)));
        await assertMatchesConverter(model, Object.fromEntries(inputs.slice(0, feedCount)), outputs, op);
      }
    }
  });
}

const x = tf.tensor([1, 2, 3, 4, 5, 6], [3, 2]);
const createIndexWeights = () => ({
  zero: ints(0),
  one: ints(1),
  three: ints(3),
  order: ints([2, 0, 1]),
  lengths: ints([1, 1, 1]),
});

test('TensorLists', async () => {
  const createListNode = (name, op, ...inputs) =>
    createNode(name, `TensorList${op}`, inputs, { element_dtype: 'DT_FLOAT' });
  const createStackNode = (name) => createListNode('y', 'Stack', name, 'shape');
  const from = createListNode('a', 'FromTensor', 'x', 'shape');
  const graphs = [
    [from, createListNode('y', 'Gather', 'a', 'order', 'shape')],
    [from, createListNode('y', 'GetItem', 'a', 'one', 'shape')],
    [from, createListNode('y', 'Length', 'a')],
    [from, createListNode('b', 'Resize', 'a', 'one'), createStackNode('b')],
    [from, createListNode('b', 'SetItem', 'a', 'one', 'row'), createStackNode('b')],
    [from, createListNode('b', 'PushBack', 'a', 'row'), createStackNode('b')],
    [createListNode('a', 'Scatter', 'x', 'order', 'shape'), createStackNode('a')],
    [createListNode('a', 'ScatterV2', 'x', 'order', 'shape', 'three'), createStackNode('a')],
    [
      createListNode('a', 'Reserve', 'shape', 'one'),
      createListNode('b', 'SetItem', 'a', 'zero', 'row'),
      createStackNode('b'),
    ],
  ];
  for (const nodes of graphs) {
    const model = await createGraphModel([createPlaceholder('x'), ...nodes], {
      ...createIndexWeights(),
      shape: ints([2]),
      row: tf.tensor([8, 9]),
    });
    await assertMatchesConverter(model, { x }, ['y'], nodes.map(({ op }) => op).join());
  }
});

test('lists split, concatenate, grow and shrink as in TensorFlow', async () => {
  const createListNode = (name, op, ...inputs) => createNode(name, op, inputs, { element_dtype: 'DT_FLOAT' });
  const nodes = [
    createPlaceholder('x'),
    createListNode('parts', 'TensorListSplit', 'x', 'any', 'uneven'),
    createListNode('joined', 'TensorListConcatV2', 'parts'),
    createListNode('empty', 'EmptyTensorList', 'any', 'any'),
    createListNode('pushed', 'TensorListPushBack', 'empty', 'x'),
    createListNode('popped', 'TensorListPopBack', 'pushed', 'any'),
    createListNode('before', 'TensorListLength', 'pushed'),
    createListNode('after', 'TensorListLength', 'popped'),
    createListNode('blank', 'TensorListReserve', 'shape', 'one'),
    createListNode('zeros', 'TensorListStack', 'blank', 'any'),
  ];
  const model = await createGraphModel(nodes, { any: ints(-1), uneven: ints([2, 1]), shape: ints([2]), one: ints(1) });
  const results = executeModel(model, { x }, ['joined', 'joined:1', 'popped:1', 'before', 'after', 'zeros']);
  assert.deepEqual(results, [x, ints([2, 1]), x, ints(1), ints(0), tf.zeros([1, 2])].map(toPlainTensor));
});

test('TensorArrays', async () => {
  const createArrayNode = (name, op, ...inputs) =>
    createNode(
      name,
      `TensorArray${op}V3`,
      ['a', ...inputs],
      /Read|Gather|Concat/.test(op) ? { dtype: 'DT_FLOAT' } : {},
    );
  const createArray = (...sizes) => {
    const shape = { dim: sizes.map((size) => ({ size })) };
    return createNode('a', 'TensorArrayV3', ['three'], {
      dtype: 'DT_FLOAT',
      dynamic_size: true,
      element_shape: { shape },
    });
  };
  const filled = [createArray(2), createArrayNode('b', 'Scatter', 'order', 'x', 'a:1')];
  const graphs = [
    [...filled, createArrayNode('y', 'Read', 'one', 'b')],
    [...filled, createArrayNode('y', 'Gather', 'order', 'b')],
    [...filled, createArrayNode('c', 'Write', 'three', 'row', 'b'), createArrayNode('y', 'Size', 'c')],
    [createArray(1, 2), createArrayNode('b', 'Split', 'x', 'lengths', 'a:1'), createArrayNode('y', 'Concat', 'b')],
  ];
  for (const nodes of graphs) {
    const model = await createGraphModel([createPlaceholder('x'), ...nodes], {
      ...createIndexWeights(),
      row: tf.tensor([8, 9]),
    });
    await assertMatchesConverter(model, { x }, ['y'], nodes.map(({ op }) => op).join());
  }
});

test('If and While', async () => {
  const functions = [
    createFunction('double', ['a'], [createNode('sum', 'AddV2', ['a', 'a'])], ['sum:z:0']),
    createFunction('negate', ['a'], [createNode('neg', 'Neg', ['a'])], ['neg:y:0']),
    createFunction(
      'small',
      ['a'],
      [createNode('limit', 'Const'), createNode('less', 'Less', ['a', 'limit:output:0'])],
      ['less:z:0'],
    ),
  ];
  const toFunctionAttribute = (name) => ({ func: { name } });
  for (const prefix of ['', 'Stateless']) {
    const nodes = [
      createPlaceholder('x'),
      createNode('large', 'Greater', ['x', 'two']),
      createNode('chosen', `${prefix}If`, ['large', 'x'], {
        then_branch: toFunctionAttribute('double'),
        else_branch: toFunctionAttribute('negate'),
      }),
      createNode('looped', `${prefix}While`, ['x'], {
        cond: toFunctionAttribute('small'),
        body: toFunctionAttribute('double'),
      }),
    ];
    const model = await createGraphModel(nodes, { two: tf.scalar(2), limit: tf.scalar(20) }, { functions });
    for (const value of [1, 3, 30])
      await assertMatchesConverter(model, { x: tf.scalar(value) }, ['chosen', 'looped'], prefix);
  }
});

test('hash tables, filled by an initializer whose output is bound to an input', async () => {
  const table = createNode('table', 'HashTableV2', [], { key_dtype: 'DT_STRING', value_dtype: 'DT_FLOAT' });
  const fill = createNode('fill', 'LookupTableImportV2', ['table', 'keys', 'values']);
  const modelInitializer = {
    node: [
      createNode('keys', 'Const'),
      createNode('values', 'Const'),
      table,
      fill,
      createNode('out', 'Identity', ['table', '^fill']),
    ],
  };
  const nodes = [
    createPlaceholder('x', 'string'),
    createNode('captured', 'Placeholder'),
    createNode('found', 'LookupTableFindV2', ['captured', 'x', 'default']),
    createNode('size', 'LookupTableSizeV2', ['captured']),
  ];
  const weights = { keys: tf.tensor(['a', 'b']), values: tf.tensor([1.5, 2.5]), default: tf.scalar(-1) };
  const model = await createGraphModel(nodes, weights, {
    modelInitializer,
    initializerSignature: { outputs: { 'out:0': { name: 'out:0', resourceId: 7 } } },
    signature: { inputs: { x: { name: 'x:0' }, captured: { name: 'captured:0', resourceId: 7 } } },
  });
  const results = executeModel(model, { x: tf.tensor([['b', 'c', 'a']]) }, ['found', 'size']);
  assert.deepEqual(results, [tf.tensor([[2.5, -1, 1.5]]), ints(2)].map(toPlainTensor));
});

test('random ops have their distributions, and differ from run to run', async () => {
  const rows = [
    ['RandomUniform', {}, 0.5, 0.289],
    ['RandomUniformInt', { minval: 2, maxval: 4 }, 2.5, 0.5],
    ['RandomStandardNormal', {}, 0, 1],
    ['TruncatedNormal', {}, 0, 0.88],
    ['Multinomial', {}, 0.75, 0.433],
  ];
  for (const [op, attributes, mean, deviation] of rows) {
    const draw = createNode('y', op, op === 'Multinomial' ? ['x', 'count'] : ['shape'], { ...attributes, seed: 1 });
    const model = await createGraphModel([createPlaceholder('x'), draw], { count: ints(20000), shape: ints([20000]) });
    const run = compileModel(model, ['x'], ['y']);
    const [first, second] = [0, 1].map(() => run([tf.tensor([[1, 3]]).log()])[0]);
    const moments = tf.moments(first.toFloat());
    assert.ok(Math.abs(moments.mean.arraySync() - mean) < 0.03, `the mean of ${op}`);
    assert.ok(Math.abs(moments.variance.sqrt().arraySync() - deviation) < 0.03, `the deviation of ${op}`);
    assert.notDeepEqual(first.dataSync(), second.dataSync(), op);
  }
});

test('the executor has every op that tfjs-converter declares', () => {
  const directory = path.join(root, 'node_modules/@tensorflow/tfjs-converter/dist/operations/op_list');
  const sources = fs
    .readdirSync(directory)
    .filter((file) => file.endsWith('.js'))
    .map((file) => fs.readFileSync(path.join(directory, file), 'utf8'));
  const declared = new Set(Array.from(sources.join().matchAll(/'tfOpName': '(\w+)'/g), ([, op]) => op));
  assert.ok(declared.size > 220, `${declared.size} ops`);
  const isUnsupported = (op) => {
    const json = JSON.stringify({ modelTopology: { node: [createNode('y', op)] } });
    try {
      tf.backend().executor.compileGraph(json, [], [], [], ['y']);
    } catch ({ message }) {
      // A supported op may instead fail for its missing inputs and attributes.
      return message.includes(`unsupported ops or layers: ["${op}"]`);
    }
    return false;
  };
  // TF.js executes the SimpleML ops only with the package for decision forests.
  const ops = [...declared, 'Invented'].filter((op) => !op.startsWith('SimpleML'));
  assert.deepEqual(ops.filter(isUnsupported), ['Invented']);
});

test('an attribute that no converter consumes is rejected by name, on every op', async () => {
  for (const [ops, tensors, attributes] of cases) {
    const names = tensors.map((_, index) => `x${index}`);
    for (const op of ops.split(' ')) {
      const nodes = [
        ...names.map((name) => createPlaceholder(name)),
        createNode('y', op, names, { ...attributes, invented: 3 }),
      ];
      const json = JSON.stringify({ modelTopology: { node: nodes } });
      const compileGraph = () => tf.backend().executor.compileGraph(json, [], [], names, ['y']);
      assert.throws(compileGraph, new RegExp(`"${op} with invented = 3"`));
    }
  }
});
