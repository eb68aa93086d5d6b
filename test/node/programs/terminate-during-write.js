// Terminates workers while other threads copy large results into their arrays. The main thread loads Tenrec last.
const { once } = require('node:events');
const { existsSync, readFileSync } = require('node:fs');
const { setTimeout } = require('node:timers/promises');
const { isMainThread, parentPort, Worker } = require('node:worker_threads');

const WORKER_COUNT = 4;

async function readForever() {
  const tf = require('tenrec');
  const ones = tf.ones([1 << 24]);
  const readOnce = () => tf.tidy(() => ({ values: ones.neg().data() })).values;
  await readOnce();
  parentPort.postMessage('reading');
  for (;;) await Promise.all([readOnce(), readOnce()]);
}

async function main() {
  for (let index = 0; index < WORKER_COUNT; index++) {
    const worker = new Worker(__filename);
    await once(worker, 'message');
    // Each worker ends in another phase of a read.
    await setTimeout(25 * index);
    await worker.terminate();
  }
  const isAddonMapped = existsSync('/proc/self/maps') && readFileSync('/proc/self/maps').includes('tenrec.node');
  // The workers' tensors are freed once the tasks that were running have ended.
  while (require('tenrec').memory().numBytesAllocated > 0) await setTimeout(5);
  console.log(JSON.stringify({ isAddonMapped }));
}

void (isMainThread ? main() : readForever());
