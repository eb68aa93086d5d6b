// The functions that the GPU tests call in a page or a child process. Each returns data that can be cloned.
const { configureGpu, configureWasm, enableReplay, profileSteps } = require('tenrec/backend');
const { collectEdgeResults } = require('../kernels/edge-results');
const { runPrograms } = require('../kernels/programs');
const callGenerators = require('../kernels/call-generators');
const { Random, evaluate, tf } = require('../kernels/support');

const SPECIAL_VALUES = [NaN, Infinity, -Infinity, 0, -0, -0.5, 1];

async function startBackend(backend, hostElements, location) {
  configureGpu({ hostElements });
  configureWasm({ location });
  enableReplay(tf);
  if (!(await tf.setBackend(backend))) throw new Error(`${backend} did not start`);
}

const profileStepNames = (action) => profileSteps(action).map(({ name }) => name);

function runRandomKernelCalls() {
  const getResults = (generateCall) =>
    [6, 40].map((scale, seed) => evaluate(() => generateCall(new Random(seed, scale))));
  return Object.entries(callGenerators).map(([name, generateCall]) => [name, getResults(generateCall)]);
}

function applyToSpecialValues() {
  const applyOp = (op) => ({
    steps: profileStepNames(() => tf[op](SPECIAL_VALUES)),
    values: Array.from(tf[op](SPECIAL_VALUES).dataSync()),
  });
  return Object.fromEntries(['exp', 'ceil', 'neg', 'square', 'isFinite'].map((op) => [op, applyOp(op)]));
}

/** Returns the values and the step names of a comparison, and of a selection by the stored mask. */
function applyMask() {
  const x = tf.tensor1d([3, -1, NaN, 2, 0]);
  const mask = x.greater(0);
  const maskValues = mask.arraySync();
  const select = () => tf.where(mask, x, x.neg());
  return {
    values: [maskValues, select().arraySync()],
    stepCounts: [() => x.less(1).logicalOr(mask), select].map((action) => profileStepNames(action).length),
  };
}

/** Returns the number of wrong elements for each kind of read. The tensor is larger than one chunk of a canvas read. */
async function countReadMismatches() {
  const length = 2 ** 20 + 1001;
  const createTensor = () => tf.range(0, length, 1, 'int32').mul(tf.scalar(-2039, 'int32'));
  const countMismatches = (values) =>
    length - values.filter((value, index) => value === Math.imul(index, -2039)).length;
  const disposed = createTensor();
  const pending = disposed.data();
  disposed.dispose();
  return [createTensor().dataSync(), ...(await Promise.all([pending, createTensor().data()]))].map(countMismatches);
}

/** Returns the outputs of three calls of the graph model at `url`, the step names of a fourth, and the size of the GPU's caches. */
async function runConvNet(url) {
  const model = await tf.loadGraphModel(url);
  const predict = (seed) => model.predict(new Random(seed).floats([2, 64, 64, 1], -1, 1));
  return {
    results: [0, 1, 2].flatMap((seed) => evaluate(() => predict(seed))),
    steps: profileStepNames(() => predict(3)),
    cachedBytes: tf.memory().numBytesCached - tf.backend().native.getMemoryStats()[0],
  };
}

async function collectErrors() {
  const getErrorMessage = async (action) => {
    try {
      await action();
    } catch (error) {
      return error.message;
    }
  };
  const gather = (index) => tf.gather([1, 2, 3], tf.tensor1d([index], 'int32').neg()).square();
  return {
    indexErrors: [await getErrorMessage(() => gather(-3).dataSync()), await getErrorMessage(() => gather(-3).data())],
    validResult: gather(-2).arraySync(),
  };
}

module.exports = {
  ...require('./kernel-probes'),
  applyMask,
  applyToSpecialValues,
  collectErrors,
  countReadMismatches,
  runConvNet,
  runEdgeCases: collectEdgeResults,
  runPrograms,
  runRandomKernelCalls,
  startBackend,
};
