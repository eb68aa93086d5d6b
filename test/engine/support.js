// Helpers for the tests of the backend and of replay.
const assert = require('node:assert/strict');
const tf = require('tenrec');
const { Random, assertAllClose, evaluate, onBackend, snapshot } = require('../kernels/support');
const { reseed } = require('../seed');

/** Returns the number of kernels that TF.js runs during `work`. A replay runs none. */
function countKernels(work) {
  const engine = tf.engine();
  const runKernel = engine.runKernel;
  let kernelCount = 0;
  engine.runKernel = function (...args) {
    kernelCount++;
    return runKernel.apply(this, args);
  };
  try {
    tf.tidy(() => void work());
  } finally {
    delete engine.runKernel;
  }
  return kernelCount;
}

/** Compares three calls of `compute`, which are a recording and two replays if it replays, with the cpu backend. */
async function assertCallsMatchCpu(compute, label = 'result') {
  const expected = await onBackend('cpu', () => evaluate(compute));
  const actual = [evaluate(compute), evaluate(compute), evaluate(compute)];
  actual.forEach((results, index) => assertAllClose(results, expected, 1e-4, `${label}, call ${index}`));
}

/** Runs `program` from the same seed on Tenrec and on the cpu backend, and compares the tensors that it resolves to. */
async function assertProgramMatchesCpu(program, label) {
  const run = async () => (reseed(), (await program()).map(snapshot));
  assertAllClose(await run(), await onBackend('cpu', run), 1e-4, label);
}

/** Asserts that the last call of `operation` of `target` was replayed. */
function assertReplayed(target, operation, label = `expected ${operation} to replay`) {
  assert.deepEqual(tf.getReplayStatus(target)[operation], { mode: 'replayed', reason: null }, label);
}

/** Asserts that the last call of `operation` of `target` ran eagerly, for a reason that matches `reasonPattern`. */
function assertEager(target, operation, reasonPattern) {
  const { mode, reason } = tf.getReplayStatus(target)[operation];
  assert.equal(mode, 'eager', `expected the reason ${reasonPattern}`);
  assert.match(reason, reasonPattern);
}

module.exports = {
  Random,
  assertCallsMatchCpu,
  assertEager,
  assertProgramMatchesCpu,
  assertReplayed,
  countKernels,
  onBackend,
  tf,
};
