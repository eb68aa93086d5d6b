// Measures how Tenrec affects the rest of a server process: npm run bench:server
import { spawnSync } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate, setTimeout } from 'node:timers/promises';
import * as tf from 'tenrec';
import { root } from '../scripts/run';

const STALL_RUN_MS = 500;
const LEAKED_TENSOR_COUNT = 10_000;
const LEAKED_TENSOR_SIZE = 1 << 20;
const PENDING_READ_COUNT = 200;

/** Returns the longest event loop delay while matmuls of two `[size, size]` matrices are awaited. */
async function measureLongestStallMs(size: number): Promise<number> {
  const matrix = tf.randomUniform([size, size]);
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  // The monitor measures between its own ticks, so it needs one before the work and one after.
  await setTimeout(5);
  for (const end = performance.now() + STALL_RUN_MS; performance.now() < end;) {
    const product = tf.matMul(matrix, matrix);
    await product.data();
    product.dispose();
  }
  await setTimeout(5);
  delays.disable();
  matrix.dispose();
  return delays.max / 1e6;
}

/**
 * Ops that take the pending result `logits` of two large matmuls, and could be implemented by evaluating it at once.
 */
const DEPENDENT_OPS: Record<string, (logits: tf.Tensor2D) => tf.Tensor> = {
  'gather with computed indices': (logits) => logits.gather(logits.argMax(1)),
  multinomial: (logits) => tf.multinomial(logits, 1),
  'a 256 MB intermediate': (logits) => logits.tile([4, 4]).cumsum(1).max(1),
};

/**
 * Prints how long `op` and the call of `data()` block the JavaScript thread, and how long the whole computation takes.
 */
async function printBlockingTime(name: string, op: (logits: tf.Tensor2D) => tf.Tensor): Promise<void> {
  const matrix = tf.randomUniform<tf.Rank.R2>([2048, 2048], -0.05, 0.05);
  const start = performance.now();
  const result = tf.tidy(() => op(tf.matMul<tf.Tensor2D>(matrix.matMul(matrix).tanh(), matrix)));
  const read = result.data();
  const blockingMs = performance.now() - start;
  await read;
  console.log(`main thread blocked, ${name}: ${blockingMs.toFixed(1)} of ${(performance.now() - start).toFixed(0)} ms`);
  tf.dispose([matrix, result]);
}

/** Starts `readCount` reads of one matmul each. It is also run from its source text, so it uses only its parameters. */
function startReads(api: typeof tf, readCount: number): Promise<unknown>[] {
  return api
    .tidy(() => {
      const matrix = api.randomUniform([512, 512]);
      return Array.from({ length: readCount }, (_, index) => matrix.add(index).matMul(matrix).sum());
    })
    .map((sum) => sum.data().finally(() => sum.dispose()));
}

/** Prints the latency of `fs.stat`, which needs a thread of libuv's pool, while reads are pending. */
async function printFileSystemLatency(): Promise<void> {
  const reads = startReads(tf, PENDING_READ_COUNT);
  const start = performance.now();
  await stat(__filename);
  const statMs = performance.now() - start;
  await Promise.all(reads);
  const totalMs = performance.now() - start;
  console.log(`fs.stat behind ${PENDING_READ_COUNT} reads: ${statMs.toFixed(1)} of ${totalMs.toFixed(0)} ms`);
}

/** Returns the time from `process.exit()` to the end of a child process that has pending reads. */
function measureExitDelayMs(): number {
  const program = `(${String(startReads)})(require('tenrec'), ${PENDING_READ_COUNT});
    require('node:fs').writeSync(1, String(Date.now()));
    process.exit();`;
  const { stdout, stderr, status } = spawnSync(process.execPath, ['-e', program], { cwd: root, encoding: 'utf8' });
  if (status !== 0) throw new Error(`The child process exited with status ${status}: ${stderr}`);
  return Date.now() - Number(stdout);
}

/**
 * Returns the peak RSS of a loop that calls `createTensor` in each event loop iteration and never disposes the result.
 */
async function measureLeakPeakMegabytes(createTensor: () => tf.Tensor): Promise<number> {
  let peakBytes = 0;
  for (let iteration = 0; iteration < LEAKED_TENSOR_COUNT; iteration++) {
    createTensor();
    await setImmediate();
    peakBytes = Math.max(peakBytes, process.memoryUsage.rss());
  }
  return peakBytes / 2 ** 20;
}

async function main(): Promise<void> {
  for (const size of [128, 512, 1024, 2048]) {
    console.log(`longest stall, ${size}x${size} matmuls: ${(await measureLongestStallMs(size)).toFixed(1)} ms`);
  }
  const values = new Float32Array(LEAKED_TENSOR_SIZE).fill(1);
  const source = tf.tensor(values);
  const leaks = { 'from an array': () => tf.tensor(values), computed: () => tf.add(source, 1) };
  for (const [name, createTensor] of Object.entries(leaks)) {
    const megabytes = await measureLeakPeakMegabytes(createTensor);
    console.log(`peak memory, ${LEAKED_TENSOR_COUNT} leaked tensors ${name}: ${megabytes.toFixed(0)} MB`);
  }
  // These come last, because their large tensors would raise the peaks above.
  for (const [name, op] of Object.entries(DEPENDENT_OPS)) await printBlockingTime(name, op);
  await printFileSystemLatency();
  console.log(`process.exit() behind ${PENDING_READ_COUNT} reads: ${measureExitDelayMs()} ms`);
}

void main();
