// Compares the throughput of callers that share one process with that of single-threaded processes:
//   npm run bench:concurrency -- [CALLER_COUNT]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parentPort, Worker } from 'node:worker_threads';
import * as tf from 'tenrec';
import { MOBILENET_FILE } from '../examples/demo/files';

const [ROUND_COUNT, ROUND_MS, WARMUP_MS] = [5, 500, 200];

/** Calls the model for `durationMs`, and resolves to the calls per second. */
type Caller = (durationMs: number) => Promise<number>;

async function createLocalCaller(isAsync: boolean): Promise<Caller> {
  const model = await tf.loadGraphModel(`file://${MOBILENET_FILE}`);
  const image = tf.randomUniform([1, 224, 224, 3]);
  return async (durationMs) => {
    const start = performance.now();
    let callCount = 0;
    for (; performance.now() - start < durationMs; callCount++) {
      const result = model.execute(image, 'global_pooling/Mean') as tf.Tensor;
      if (isAsync) await result.data();
      else result.dataSync();
      result.dispose();
    }
    return (1000 * callCount) / (performance.now() - start);
  };
}

function createWorkerCaller(): Caller {
  const worker = new Worker(`require('tsx/cjs'); require(${JSON.stringify(__filename)});`, { eval: true });
  return async (durationMs) => {
    worker.postMessage(durationMs);
    return (await once(worker, 'message'))[0] as number;
  };
}

function createProcessCaller(): Caller {
  const child = fork(__filename, { env: { ...process.env, TENREC_THREADS: '1' } });
  return async (durationMs) => {
    child.send(durationMs);
    return (await once(child, 'message'))[0] as number;
  };
}

/** Answers each duration from the parent with a rate. */
function serveParent(): void {
  const caller = createLocalCaller(false);
  const reply = (rate: number) => (parentPort === null ? process.send!(rate) : parentPort.postMessage(rate));
  (parentPort ?? process).on(
    'message',
    (durationMs: number) => void caller.then((call) => call(durationMs)).then(reply),
  );
}

async function measureTotalRate(callers: Caller[], durationMs: number): Promise<number> {
  const rates = await Promise.all(callers.map((call) => call(durationMs)));
  return rates.reduce((sum, rate) => sum + rate);
}

async function compareSetups(callerCount: number): Promise<void> {
  const setups: Record<string, Caller[]> = {
    'single-threaded processes': Array.from({ length: callerCount }, createProcessCaller),
    'worker threads': Array.from({ length: callerCount }, createWorkerCaller),
    'awaited calls on one thread': Array<Caller>(callerCount).fill(await createLocalCaller(true)),
  };
  const bestRates = new Map<string, number>();
  for (const callers of Object.values(setups)) await measureTotalRate(callers, WARMUP_MS);
  for (let round = 0; round < ROUND_COUNT; round++) {
    for (const [name, callers] of Object.entries(setups)) {
      bestRates.set(name, Math.max(bestRates.get(name) ?? 0, await measureTotalRate(callers, ROUND_MS)));
    }
  }
  const [baseline] = bestRates.values();
  console.log(`MobileNet, ${callerCount} callers on ${availableParallelism()} cores`);
  for (const [name, rate] of bestRates) console.log(`${name}: ${rate.toFixed(0)}/s, ${(rate / baseline).toFixed(2)}x`);
  process.exit();
}

if (parentPort !== null || process.send !== undefined) serveParent();
else void compareSetups(Number(process.argv[2] ?? 2));
