// Replay in processes that set TF.js's flags or freeze its objects. Each case runs in a process of its own.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { test } = require('node:test');
const { version } = require('../../package.json');

/** Predicts, trains and calls jitted functions, and prints the results and the replay reports as JSON. */
async function runProgram(tf, prepare) {
  const dense = tf.layers.dense({ units: 1, inputShape: [2], kernelInitializer: 'ones' });
  const dropout = tf.layers.dropout({ rate: 0.5 });
  const model = tf.sequential({ layers: [dense, dropout] });
  model.compile({ optimizer: tf.train.sgd(0), loss: (yTrue, yPred) => tf.losses.meanSquaredError(yTrue, yPred) });
  const total = tf.variable(tf.scalar(0));
  const accumulate = tf.jit((x) => (total.assign(total.add(x)), total.clone()));
  const sample = tf.jit((x) => x.add(tf.randomUniform([])));
  prepare({ tf, dropout });
  const [predictions, totals, losses, samples] = [[], [], new Set(), new Set()];
  for (let index = 1; index <= 5; index++) {
    predictions.push(model.predict(tf.fill([1, 2], index)).dataSync()[0]);
    totals.push(accumulate(tf.scalar(index)).arraySync());
    losses.add(await model.trainOnBatch(tf.linspace(0, 1, 128).reshape([64, 2]), tf.zeros([64, 1])));
    samples.add(sample(tf.scalar(0)).arraySync());
  }
  const results = { predictions, totals, lossCount: losses.size, sampleCount: samples.size };
  console.log(JSON.stringify({ results, ...tf.getReplayStatus(model), ...tf.getReplayStatus(accumulate) }));
}

/** Returns the last line that a process prints for `source`. */
function runSource(source) {
  const options = { cwd: __dirname, encoding: 'utf8', stdio: 'pipe' };
  return execFileSync(process.execPath, ['-e', source], options).split('\n').at(-2);
}

/** Runs the program, checks its results and returns its reports. `beforeLoad` receives TF.js before Tenrec loads. */
function runInProcess({ beforeLoad = () => {}, prepare = () => {} }) {
  const source = `require('../seed'); (${beforeLoad})(require('@tensorflow/tfjs'));
    (${runProgram})(require('../..'), ${prepare})`;
  const { results, ...reports } = JSON.parse(runSource(source));
  assert.deepEqual(results, { predictions: [2, 4, 6, 8, 10], totals: [1, 3, 6, 10, 15], lossCount: 5, sampleCount: 5 });
  return reports;
}

test('everything replays with IS_TEST set and with a sealed Math', () => {
  const { predict, train, call } = runInProcess({
    prepare: ({ tf }) => (tf.env().set('IS_TEST', true), Object.seal(Math)),
  });
  assert.deepEqual([predict.mode, train.mode, call.mode], ['replayed', 'replayed', 'replayed']);
});

test('a frozen object that the recorder must patch turns replay off', () => {
  assert.match(runInProcess({ prepare: () => Object.freeze(Math) }).call.reason, /random is read-only/);
  assert.match(runInProcess({ prepare: ({ dropout }) => Object.seal(dropout) }).train.reason, /call is read-only/);
  const freezeEngine = ({ tf }) => Object.freeze(Object.getPrototypeOf(tf.engine()));
  assert.match(runInProcess({ prepare: freezeEngine }).backward.reason, /read-only/);
});

test('a mismatch in the internals of TF.js at startup turns replay off', () => {
  const { call, setup } = runInProcess({ beforeLoad: (tf) => Object.freeze(tf.Optimizer.prototype) });
  assert.deepEqual(
    [call, setup],
    Array(2).fill({ mode: 'eager', reason: 'Optimizer.incrementIterations is read-only' }),
  );
  const reports = runInProcess({ beforeLoad: (tf) => Object.preventExtensions(tf.LayersModel.prototype) });
  assert.deepEqual([reports.predict, reports.call.mode], [undefined, 'replayed']);
  assert.match(reports.setup.reason, /not extensible/);
});

test('the backend is marked with the version of the package', () => {
  assert.ok(Symbol.for(`tenrec@${version}/backend`) in require('tenrec').backend());
});

test('a gradient that the program adds before Tenrec loads runs on every call', () => {
  const source = `const tfjs = require('@tensorflow/tfjs');
    let callCount = 0;
    tfjs.registerGradient({ kernelName: 'Cumprod', gradFunc: (dy) => ({ x: () => dy.mul(++callCount) }) });
    const tf = require('../..');
    console.log([1, 2, 3, 4].map(() => tf.grad((x) => x.cumprod())(tf.ones([1])).dataSync()[0]).join());`;
  assert.equal(runSource(source), '1,2,3,4');
});
