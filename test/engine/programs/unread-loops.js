// Runs seeded random loops that read no result until their end, and prints the memory that each needed as JSON.
// Arguments: the backend, and the number of loops.
const tf = require('tenrec');
const { createGenerator } = require('../../seed');

const [ROWS, COLUMNS] = [2048, 256];
const DATASET_ROWS = 2 * ROWS;

/** Replaces `state.x` with `update(state.x)`. */
function updateState(state, update) {
  const previous = state.x;
  state.x = tf.keep(update(previous));
  previous.dispose();
}

const getBatch = (state, step) => state.dataset.slice((7 * step) % (DATASET_ROWS - ROWS), ROWS);

/** The statements of a loop's body. Each is a way in which deferred work can hold a result for every step. */
const STATEMENTS = {
  addSlice: (state, step) => updateState(state, (x) => getBatch(state, step).reverse(0).add(x).mul(0.5)),
  addRepeatedSlice: (state, step) => updateState(state, (x) => x.add(tf.softmax(getBatch(state, step % 40)))),
  addUpload: (state, step) =>
    updateState(state, (x) => x.maximum(tf.tensor(new Float32Array(ROWS * COLUMNS).fill(step), x.shape))),
  shiftRows: (state) => updateState(state, (x) => tf.concat([x.slice(1), x.slice(0, 1)])),
  keepNorm: (state) => void state.scalars.push(tf.keep(state.x.square().mean())),
  replay: (state) => updateState(state, state.replayed),
  minimize: (state, step) =>
    void state.optimizer.minimize(() => getBatch(state, step).matMul(state.weights).tanh().square().mean()),
};

/** Returns the peak bytes of the engine and of TF.js's live tensors, for `stepCount` steps of `statements`. */
function measureLoop(statements, stepCount) {
  const engine = tf.engine();
  let liveBytes = 0;
  engine.trackTensor = function (...args) {
    Object.getPrototypeOf(engine).trackTensor.apply(engine, args);
    liveBytes = Math.max(liveBytes, engine.state.numBytes);
  };
  const state = {
    dataset: tf.tensor(Float32Array.from({ length: DATASET_ROWS * COLUMNS }, Math.random), [DATASET_ROWS, COLUMNS]),
    x: tf.ones([ROWS, COLUMNS]),
    weights: tf.tidy(() => tf.variable(tf.fill([COLUMNS, 4], 0.01))),
    optimizer: tf.train.sgd(0.01),
    replayed: tf.jit((x) => x.reverse(1).abs().sqrt()),
    scalars: [],
  };
  tf.backend().resetPeakMemory();
  for (let step = 0; step < stepCount; step++) {
    for (const name of statements) tf.tidy(() => STATEMENTS[name](state, step));
  }
  const isFinite = [state.x, state.weights, ...state.scalars].every((tensor) => tensor.dataSync().every(Number.isFinite));
  const { peakBytesAllocated } = tf.memory();
  for (const disposable of [state.replayed, state.optimizer]) disposable.dispose();
  tf.dispose([state.dataset, state.x, state.weights, state.scalars]);
  return { liveBytes, peakBytes: peakBytesAllocated, isFinite };
}

async function main([backend, loopCount]) {
  await tf.setBackend(backend);
  const names = Object.keys(STATEMENTS);
  const loops = Array.from({ length: Number(loopCount) }, (_, seed) => {
    const random = createGenerator(seed + 1);
    const statements = [names[seed % names.length], ...names.filter(() => random() < 0.25)];
    return { statements, short: measureLoop(statements, 50), long: measureLoop(statements, 500) };
  });
  console.log(JSON.stringify(loops));
}

main(process.argv.slice(2));
