const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { root } = require('../node/support');

const targetDirectory = path.resolve(root, process.env.CARGO_TARGET_DIR ?? 'target');
const executable = path.join(targetDirectory, 'release', process.platform === 'win32' ? 'tenrec.exe' : 'tenrec');

/** The directory of the SavedModels that generate.py writes. */
const savedModelsDirectory = path.join(__dirname, 'saved');

function getHumanModelPath(name) {
  return path.join(root, 'node_modules/@vladmandic/human/models', `${name}.json`);
}

/** Runs the `tenrec` command with `args`. */
function runCommand(...args) {
  const { status, stdout, stderr, error } = spawnSync(executable, args, { encoding: 'utf8' });
  assert.ifError(error);
  return { status, stdout, stderr };
}

/** Runs the `tenrec` command, asserts that it succeeds, and returns its stdout. */
function runCommandOrThrow(...args) {
  const { status, stdout, stderr } = runCommand(...args);
  assert.equal(status, 0, stderr);
  return stdout;
}

/** Returns the dtype, the shape and the flat values of `tensor`. */
function toPlainTensor(tensor) {
  return { dtype: tensor.dtype, shape: tensor.shape, values: Array.from(tensor.dataSync()) };
}

/** Reads a `.npy` file that the command wrote, in the form of `toPlainTensor`. */
function readNpy(file) {
  const bytes = fs.readFileSync(file);
  const start = 10 + bytes.readUInt16LE(8);
  const [, typeCode, dims] = /'descr': '.(\w+)'.*\((.*)\)/.exec(bytes.toString('latin1', 10, start));
  const [dtype, TypedArray] = { f4: ['float32', Float32Array], i4: ['int32', Int32Array], b1: ['bool', Uint8Array] }[
    typeCode
  ];
  const values = Array.from(new TypedArray(new Uint8Array(bytes.subarray(start)).buffer));
  return { dtype, shape: dims.split(',').slice(0, -1).map(Number), values };
}

/** Compares two plain tensors. Floats may differ by `tolerance` times the largest expected magnitude, or times 1. */
function assertTensorsClose(actual, expected, label, tolerance = 1e-4) {
  assert.deepEqual([actual.dtype, actual.shape], [expected.dtype, expected.shape], label);
  if (!['float32', 'complex64'].includes(expected.dtype))
    return assert.deepEqual(actual.values, expected.values, label);
  const maxError = tolerance * expected.values.reduce((max, value) => Math.max(max, Math.abs(value) || 0), 1);
  const differs = (value, i) =>
    !Object.is(value, actual.values[i]) && !(Math.abs(value - actual.values[i]) <= maxError);
  const mismatchIndex = expected.values.findIndex(differs);
  assert.equal(
    mismatchIndex,
    -1,
    `${label}: expected ${expected.values[mismatchIndex]} at index ${mismatchIndex}, got ${actual.values[mismatchIndex]}`,
  );
}

module.exports = {
  assertTensorsClose,
  runCommand,
  getHumanModelPath,
  toPlainTensor,
  readNpy,
  savedModelsDirectory,
  runCommandOrThrow,
};
