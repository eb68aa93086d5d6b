// The tests that every GPU backend must pass. The CPU of this process is the reference.
const assert = require('node:assert/strict');
const { assertEdges } = require('../kernels/assert-edge');
const { assertAllClose } = require('../kernels/support');
const { getHumanModelPath } = require('../models/support');
const reference = require('./probes');
require('tenrec');

/** It is low because each random program has new shaders, which a software driver compiles slowly. */
const PROGRAM_COUNT = Number(process.env.TENREC_TEST_PROGRAMS ?? 8);

/**
 * `openBackend(t, hostElements)` starts the backend, and returns a function that calls an export of `probes.js` on it.
 * `runCoreSuite(t, hostElements)` returns the summary of tfjs-core's suite, which has `specCount` specs.
 */
async function checkBackend(t, { openBackend, runCoreSuite, specCount, modelUrl }) {
  // The checks with small tensors on the GPU share a backend, so that each shader is compiled once.
  const runProbe = await openBackend(t, 0);

  for (const hostElements of [undefined, 0]) {
    const placement = `with small tensors on the ${hostElements === 0 ? 'GPU' : 'host'}`;
    await t.test(`passes tfjs-core's suite ${placement}`, async (t) => {
      const { failures, passed } = await runCoreSuite(t, hostElements);
      assert.deepEqual({ failures, passed }, { failures: [], passed: specCount });
    });
    await t.test(`passes the edge cases ${placement}`, async (t) => {
      const runEdgeProbe = hostElements === 0 ? runProbe : await openBackend(t, hostElements);
      assertEdges(await runEdgeProbe('runEdgeCases'));
    });
  }

  await t.test('matches the CPU on every kernel', async () => {
    const expected = reference.runRandomKernelCalls();
    (await runProbe('runRandomKernelCalls')).forEach(([name, results], index) =>
      results.forEach((result, seed) =>
        assertAllClose(result, expected[index][1][seed], 1e-5, `${name}, seed ${seed}`),
      ),
    );
  });

  await t.test('matches the CPU on random programs', async () => {
    const expected = await reference.runPrograms(PROGRAM_COUNT);
    (await runProbe('runPrograms', PROGRAM_COUNT)).forEach((outputs, seed) =>
      assertAllClose(outputs, expected[seed], 1e-4, `seed ${seed}`),
    );
  });

  await t.test('has shaders that preserve NaN, infinities and signed zero', async () => {
    const outcomes = await runProbe('applyToSpecialValues');
    const [half, e] = outcomes.exp.values.splice(-2);
    assert.ok(Math.abs(half - Math.exp(-0.5)) + Math.abs(e - Math.E) < 1e-6, `${half} and ${e}`);
    assert.deepEqual(outcomes, {
      exp: { steps: ['gpu: Exp'], values: [NaN, Infinity, 0, 1, 1] },
      ceil: { steps: ['gpu: Ceil'], values: [NaN, Infinity, -Infinity, 0, -0, -0, 1] },
      neg: { steps: ['gpu: Neg'], values: [NaN, -Infinity, Infinity, -0, 0, 0.5, -1] },
      square: { steps: ['gpu: Mul'], values: [NaN, Infinity, Infinity, 0, 0, 0.25, 1] },
      isFinite: { steps: ['gpu: IsFinite'], values: [0, 0, 0, 1, 1, 1, 1] },
    });
  });

  await t.test('computes or applies a mask in one dispatch', async () => {
    assert.deepEqual(await runProbe('applyMask'), {
      values: [
        [1, 0, 0, 1, 0],
        [3, 1, NaN, 2, -0],
      ],
      stepCounts: [1, 1],
    });
  });

  await t.test('reads with data() and dataSync()', async () =>
    assert.deepEqual(await runProbe('countReadMismatches'), [0, 0, 0]),
  );

  await t.test('runs a whole network on the GPU', async () => {
    const { results, steps, cachedBytes } = await runProbe('runConvNet', modelUrl);
    assertAllClose(
      results,
      (await reference.runConvNet(`file://${getHumanModelPath('emotion')}`)).results,
      1e-4,
      'scores',
    );
    assert.match(steps.join('\n'), /^gpu: Conv/m);
    assert.doesNotMatch(steps.join('\n'), /^host/m);
    // The estimate for each of its shaders is at least 64 KB.
    assert.ok(cachedBytes > 1 << 20, `${cachedBytes} bytes`);
  });

  await t.test('trains, crops and rotates without a host step', async () => {
    const expected = reference.runPipelines();
    for (const [index, { name, steps, results }] of (await runProbe('runPipelines')).entries()) {
      assertAllClose(results, expected[index].results, 1e-5, name);
      assert.match(
        steps,
        { embedding: /Scatter/, averagePooling: /AvgPoolGrad/, cropAndRotate: /CropAndResize/ }[name],
      );
      assert.doesNotMatch(steps, /^host/m);
    }
  });

  await t.test('rejects an index out of range, and stays usable', async () => {
    const { indexErrors, validResult } = await runProbe('collectErrors');
    for (const message of indexErrors) assert.match(message, /3 is not in \[0, 2\]/);
    assert.deepEqual(validResult, [9]);
  });
}

module.exports = { checkBackend };
