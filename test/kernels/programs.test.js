const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { test } = require('node:test');
const v8 = require('node:v8');
const { runPrograms } = require('./programs');
const { assertAllClose, onBackend, tf } = require('./support');

const PROGRAM_COUNT = Number(process.env.TENREC_TEST_PROGRAMS ?? 120);

function runInSubprocess(variables) {
  const options = { env: { ...process.env, ...variables }, maxBuffer: Infinity };
  return v8.deserialize(
    execFileSync(process.execPath, [require.resolve('./programs'), String(PROGRAM_COUNT)], options),
  );
}

test('random programs', async (t) => {
  const fused = await runPrograms(PROGRAM_COUNT);
  const assertAgree = (actual, expected) =>
    expected.forEach((snapshots, seed) => assertAllClose(actual[seed], snapshots, 1e-4, `seed ${seed}`));

  await t.test('leak no tensors', () => assert.equal(tf.backend().numDataIds(), 0));
  const unfused = runInSubprocess({ TENREC_FUSE: '0' });
  await t.test('return the same values fused and unfused', () => assertAgree(fused, unfused));
  await t.test('return the same bits on another run', () => assert.deepEqual(runInSubprocess({}), fused));
  await t.test('agree with the cpu backend', async () => {
    const expected = await onBackend('cpu', () => runPrograms(PROGRAM_COUNT));
    [fused, unfused].forEach((actual) => assertAgree(actual, expected));
  });
});
