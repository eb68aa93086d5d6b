const assert = require('node:assert/strict');
const { test } = require('node:test');
const callGenerators = require('./call-generators');
const { Random, assertMatchesCpu, evaluate, tf } = require('./support');

/** Many small calls vary the geometry, and one large call exercises SIMD, tiling and threads. */
const SCALES = [...Array(12).fill(6), 16, 80];

const listKernelNames = (backend) => tf.getKernelsForBackend(backend).map(({ kernelName }) => kernelName);

for (const [name, generateCalls] of Object.entries(callGenerators)) {
  test(`${name} agrees with the cpu backend`, async () => {
    for (const [seed, scale] of SCALES.entries()) {
      await assertMatchesCpu(() => generateCalls(new Random(seed, scale)), 1e-5, `seed ${seed}`);
    }
  });
}

test('every kernel of the cpu backend is registered', () => {
  assert.equal(listKernelNames('cpu').length, 172);
  assert.deepEqual(
    listKernelNames('cpu').filter((name) => !listKernelNames('tenrec').includes(name)),
    [],
  );
});

test('the call generators cover every kernel that needs no canvas', async () => {
  const { kernelNames } = await tf.profile(() =>
    Object.values(callGenerators).forEach((generateCalls) => evaluate(() => generateCalls(new Random(0)))),
  );
  assert.deepEqual(
    listKernelNames('cpu').filter((name) => !kernelNames.includes(name)),
    ['Draw'],
  );
});
