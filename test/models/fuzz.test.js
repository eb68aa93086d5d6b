// A mutated TF.js model returns a result or an error, and never crashes. FUZZ_ROUNDS multiplies the iteration count.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { fromHandles, toHandles } = require('../../dist/engine/tensor-handles');
const { createTempDirectory } = require('../node/support');
const { createNode, createPlaceholder } = require('./graphs');
const { cases, saveCase } = require('./layer-cases');
const { mutateJson, pickRandom } = require('./mutation');
const opCases = require('./op-cases');
const { runCommand } = require('./support');

const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 1);

test('layers models', async (t) => {
  const outcomes = new Set();
  for (const layerCase of cases) {
    const file = path.join(createTempDirectory(t), 'model.json');
    await saveCase(layerCase, path.dirname(file));
    const model = JSON.parse(fs.readFileSync(file, 'utf8'));
    for (let round = 0; round < 30 * ROUNDS; round++) {
      const json = mutateJson(model);
      fs.writeFileSync(file, json);
      const { status, stderr } = runCommand('bench', file, '--runs', '1');
      assert.ok(status === 0 ? stderr === '' : status === 1 && /^error: .*\n$/.test(stderr), `${stderr}\n${json}`);
      outcomes.add(status);
    }
  }
  assert.equal(outcomes.size, 2);
});

test('graphs, and their ops on invalid inputs', () => {
  const [backend, outcomes] = [tf.backend(), new Set()];
  const smallTensors = [0, 1, -1, [0], [1, 1], [], [[]], [[0, 0]]].map((values) =>
    tf.tensor(values, undefined, 'int32'),
  );
  const tensorPool = [...opCases.flatMap(([, tensors]) => tensors), ...Array(20).fill(smallTensors).flat()];
  const listOps =
    'Stack Gather GetItem SetItem PopBack PushBack Resize Concat Split Scatter ScatterV2 Reserve FromTensor';
  const controlFlowOps = [
    'Switch Merge Enter Exit NextIteration Assert LookupTableFindV2',
    listOps.replace(/\w+/g, 'TensorList$&'),
  ];
  for (const [ops, tensors, attributes] of [
    ...opCases,
    [controlFlowOps.join(' '), smallTensors.slice(0, 4), { element_dtype: 'DT_INT32' }],
  ]) {
    for (let round = 0; round < 40 * ROUNDS; round++) {
      const inputs = tensors.map((tensor) => pickRandom([tensor, tensor, pickRandom(tensorPool)]));
      const names = inputs.map((_, index) => `x${index}`);
      const nodes = [
        ...inputs.map(({ dtype }, index) => createPlaceholder(names[index], dtype)),
        createNode('y', pickRandom(ops.split(' ')), names, attributes),
      ];
      const json = `{"modelTopology":{"node":${pickRandom([mutateJson, JSON.stringify])(nodes)}}}`;
      try {
        const outputs = backend.executor.compileGraph(json, [], [], names, ['y']).run(toHandles(backend, inputs));
        fromHandles(backend, outputs).forEach((output) => output.dataSync());
        outcomes.add('result');
      } catch (error) {
        assert.doesNotMatch(
          error.message,
          /internal error/,
          `${error.message}\n${json}\n${inputs.map(({ shape }) => `[${shape}]`)}`,
        );
        outcomes.add('error');
      }
    }
  }
  assert.equal(outcomes.size, 2);
});
