// Only the workers load Tenrec. Some are terminated in the middle of a job; the others report the sum of a matmul.
const { once } = require('node:events');
const { existsSync, readdirSync, readFileSync } = require('node:fs');
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads');

const MATRIX_SIZE = 384;

async function runWorker({ readMethod, loopsForever }) {
  const tf = require('tenrec');
  const ones = tf.ones([MATRIX_SIZE, MATRIX_SIZE]);
  do {
    const sum = tf.tidy(() =>
      ones
        .matMul(ones)
        .sub(MATRIX_SIZE - 1)
        .sum(),
    );
    const pending = sum[readMethod]();
    parentPort.postMessage(loopsForever ? 'busy' : { sum: (await pending)[0], threads: tf.backend().device.threads });
    await pending;
    sum.dispose();
  } while (loopsForever);
}

/** Returns the number of the CPU pool's threads in this process, or null without procfs. */
function countPoolThreads() {
  if (!existsSync('/proc/self/task')) return null;
  const getThreadName = (task) => readFileSync(`/proc/self/task/${task}/comm`, 'utf8');
  return readdirSync('/proc/self/task').filter((task) => /^tenrec-\d/.test(getThreadName(task))).length;
}

async function runWorkerPair(loopsForever) {
  const workers = ['data', 'dataSync'].map(
    (readMethod) => new Worker(__filename, { workerData: { readMethod, loopsForever } }),
  );
  const terminateAfterMessage = async (worker) => {
    const [message] = await once(worker, 'message');
    await worker.terminate();
    return message;
  };
  return Promise.all(workers.map(terminateAfterMessage));
}

async function main() {
  await runWorkerPair(true);
  const [, reports] = await Promise.all([runWorkerPair(true), runWorkerPair(false)]);
  console.log(JSON.stringify({ reports, poolThreadCount: countPoolThreads() }));
}

if (isMainThread) main();
else runWorker(workerData);
