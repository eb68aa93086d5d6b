// Starts reads, encodings and model runs that would take many minutes, and then ends in the way that its argument names.
// It prints which other requests completed meanwhile.
const { once } = require('node:events');
const { stat } = require('node:fs/promises');
const { isMainThread, parentPort, Worker } = require('node:worker_threads');

const MATRIX_SIZE = 2048;
const MATMUL_COUNT = 2000;
/** More than the threads of libuv's pool and of Tenrec's. */
const REQUESTS_PER_KIND = 6;

function compileNegation(tf) {
  const attr = { dtype: { type: 'DT_FLOAT' } };
  const node = [
    { name: 'x', op: 'Placeholder', attr },
    { name: 'y', op: 'Neg', input: ['x'] },
  ];
  return tf.backend().executor.compileGraph(JSON.stringify({ modelTopology: { node } }), [], [], ['x'], ['y']);
}

async function runRequests() {
  const tf = require('tenrec');
  const { toHandles } = require('../../../dist/engine/tensor-handles');
  const matrix = tf.fill([MATRIX_SIZE, MATRIX_SIZE], 1 / MATRIX_SIZE);
  const slowScalar = tf.tidy(() => {
    let power = matrix;
    for (let step = 0; step < MATMUL_COUNT; step++) power = power.matMul(matrix);
    return power.max();
  });
  const model = compileNegation(tf);
  const completed = [];
  void slowScalar.data().finally(() => completed.push('slow read'));
  for (let index = 0; index < REQUESTS_PER_KIND; index++) {
    const input = slowScalar.add(index).reshape([1, 1, 1]);
    const requests = [input.data(), tf.node.encodePng(input), model.runAsync(toHandles(tf.backend(), [input]))];
    void Promise.race(requests).finally(() => completed.push('slow request'));
  }
  await stat(__filename).then(() => completed.push('stat'));
  const ones = tf.ones([300, 300]);
  completed.push(`short read of ${await ones.matMul(ones).max().data()}`);
  return completed;
}

async function main(ending) {
  if (ending === 'exit') {
    console.log(JSON.stringify(await runRequests()));
    process.exit();
  }
  const worker = new Worker(__filename);
  const [completed] = await once(worker, 'message');
  await worker.terminate();
  console.log(JSON.stringify(completed));
}

if (isMainThread) void main(process.argv[2]);
else void runRequests().then((completed) => parentPort.postMessage(completed));
