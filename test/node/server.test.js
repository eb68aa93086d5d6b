// Long-running processes: an unblocked event loop, worker threads, and bounded memory.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { test } = require('node:test');
const { setTimeout } = require('node:timers/promises');
const tf = require('tenrec');
const { fromHandles, toHandles } = require('../../dist/engine/tensor-handles');

const HANG_TIMEOUT_MS = 600_000;

function runProgram(program, { args = [], env = {} } = {}) {
  const command = ['--expose-gc', join(__dirname, 'programs', program), ...args];
  const options = { env: { ...process.env, ...env }, encoding: 'utf8', timeout: HANG_TIMEOUT_MS };
  return JSON.parse(execFileSync(process.execPath, command, options));
}

test('data() computes a large matmul on another thread', async () => {
  const ones = tf.ones([1024, 1024]);
  const product = ones.matMul(ones);
  let settled = false;
  const values = product.data().finally(() => (settled = true));
  // Work done on this thread would have settled the promise within these microtasks.
  for (let microtask = 0; microtask < 100; microtask++) await null;
  assert.equal(settled, false);
  assert.ok((await values).every((value) => value === 1024));
});

test('a large intermediate is not computed by the call that creates it', async () => {
  const [column, row] = [tf.ones([8192, 1]), tf.ones([1, 8192])];
  tf.backend().resetPeakMemory();
  const { peakBytesAllocated } = tf.memory();
  const maximum = tf.tidy(() => column.add(row).max());
  assert.equal(tf.memory().peakBytesAllocated, peakBytesAllocated);
  assert.deepEqual(await maximum.data(), Float32Array.of(2));
});

for (const [ending, description] of [
  ['exit', 'process.exit()'],
  ['terminate', 'the termination of a worker'],
]) {
  test(`pending work delays neither file I/O, a short read nor ${description}`, () => {
    assert.deepEqual(runProgram('pending-work.js', { args: [ending] }), ['stat', 'short read of 300']);
  });
}

test('unread results of a native model release disposed inputs', { timeout: HANG_TIMEOUT_MS }, async () => {
  const [backend, inputBytes] = [tf.backend(), 16 << 20];
  const node = [
    { name: 'x', op: 'Placeholder', attr: { dtype: { type: 'DT_FLOAT' } } },
    { name: 'axis', op: 'Const' },
    { name: 'y', op: 'Max', input: ['x', 'axis'] },
  ];
  const weights = toHandles(backend, [tf.scalar(0, 'int32')]);
  const model = backend.executor.compileGraph(
    JSON.stringify({ modelTopology: { node } }),
    ['axis'],
    weights,
    ['x'],
    ['y'],
  );
  const predict = (createInput) =>
    tf.tidy(() => fromHandles(backend, model.run(toHandles(backend, [createInput()])))[0]);
  backend.resetPeakMemory();
  const { numBytesAllocated } = tf.memory();
  const values = new Float32Array(inputBytes / 4).fill(2);
  const results = [() => tf.tensor(values).neg(), () => tf.tensor(values)].flatMap((createInput) =>
    Array.from({ length: 30 }, () => predict(createInput)),
  );
  assert.ok(tf.memory().peakBytesAllocated < numBytesAllocated + 16 * inputBytes, JSON.stringify(tf.memory()));
  results.push(predict(() => tf.tensor(new Float32Array(2 * inputBytes).fill(3))));
  while (tf.memory().numBytesAllocated >= numBytesAllocated + 8 * inputBytes) await setTimeout(5);
  assert.deepEqual(
    results.map((result) => result.arraySync()),
    [...Array(30).fill(-2), ...Array(30).fill(2), 3],
  );
});

test('a pending read keeps the process alive', () => {
  const program = `const ones = require('tenrec').ones([1024, 1024]);
    ones.matMul(ones).max().array().then((value) => process.stdout.write(String(value)));`;
  assert.equal(execFileSync(process.execPath, ['-e', program], { cwd: __dirname, encoding: 'utf8' }), '1024');
});

test('a worker can be terminated during a background write: its tensors are freed, and the addon stays loaded', () => {
  assert.deepEqual(runProgram('terminate-during-write.js'), { isAddonMapped: process.platform === 'linux' });
});

test('worker threads share one pool, and survive the termination of others', () => {
  const { reports, poolThreadCount } = runProgram('workers.js', { env: { TENREC_THREADS: '3' } });
  assert.deepEqual(reports, Array(2).fill({ sum: 384 * 384, threads: 3 }));
  assert.equal(poolThreadCount, process.platform === 'linux' ? 2 : null);
});

test('resident memory is flat over 5,000 inferences', () => {
  const rssSamples = runProgram('memory.js', { args: ['inferences'] });
  const increases = rssSamples.slice(1).map((rss, index) => rss - rssSamples[index]);
  assert.equal(increases.length, 5);
  // A leak increases every sample, whereas V8 grows its heap in a few steps at unpredictable times.
  assert.ok(increases.filter((megabytes) => megabytes < 1).length >= 2, `RSS was ${rssSamples.join(', ')} MB`);
});

test('tensors that are never disposed are freed when JavaScript collects them', () => {
  const peak = runProgram('memory.js', { args: ['leaks'] });
  assert.ok(peak < 1024, `the peak was ${peak} MB`);
});
