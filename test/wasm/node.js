// The wasm backend in Node. `npm run test:browser` builds it first.
const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const tf = require('tenrec');
const { assertBoundedLoops } = require('../engine/assert-bounded-loops');
const { root, createTempDirectory } = require('../node/support');

const createPreloadEnv = (...programs) => ({
  NODE_OPTIONS: programs.map((name) => `--require ${JSON.stringify(join(__dirname, 'programs', name))}`).join(' '),
});
const NO_ADDON = createPreloadEnv('no-addon.js');

function runNode(args, env = {}) {
  // A test runner that finds this variable would report to this one instead of running its files.
  const options = { cwd: root, encoding: 'utf8', env: { ...process.env, NODE_TEST_CONTEXT: undefined, ...env } };
  const { status, stdout, stderr } = spawnSync(process.execPath, args, options);
  assert.equal(status, 0, stdout.slice(-4000) + stderr);
  return { stdout, stderr };
}

const getJsonOutput = (...args) =>
  JSON.parse(
    runNode(...args)
      .stdout.trim()
      .split('\n')
      .at(-1),
  );

const PRINT_DEVICE = "JSON.stringify(require('tenrec').backend().device)";

for (const [simd, preloads, threads] of [
  ['simd128', ['no-relaxed-simd.js'], 1],
  ['relaxed-simd', [], 3],
]) {
  test(`${simd} on ${threads} thread(s)`, async (t) => {
    const env = { TENREC_THREADS: String(threads), ...createPreloadEnv(...preloads) };
    const withoutAddon = { ...env, ...createPreloadEnv('no-addon.js', ...preloads) };
    await t.test('is selected', () => {
      assert.deepEqual(getJsonOutput(['-p', PRINT_DEVICE], withoutAddon), { simd, threads });
    });
    await t.test("passes tfjs-core's suite as tenrec-wasm", () => {
      const { failures, passed } = getJsonOutput(['test/suite/run.js', 'tenrec-wasm'], env);
      assert.deepEqual({ failures, passed }, { failures: [], passed: 4225 });
    });
    await t.test('passes the tests of the kernels and the codecs without the addon', () => {
      const kernels = fs.readdirSync(join(root, 'test/kernels')).filter((file) => file.endsWith('.test.js'));
      const files = [...kernels.map((file) => `kernels/${file}`), 'node/decode.test.js', 'node/encode.test.js'];
      const args = ['--test', '--test-reporter=tap', ...files.map((file) => `test/${file}`)];
      assert.match(runNode(args, withoutAddon).stdout, /^# pass \d{2,}$/m);
    });
  });
}

test('the module has no relaxed minimum or maximum, whose result for NaN depends on the CPU', () => {
  const module = fs.readFileSync(join(root, 'dist', 'tenrec-relaxed-simd.wasm'));
  const hasOpcode = (opcode) => module.includes(Buffer.from(opcode, 'hex'));
  assert.deepEqual(
    { madd: hasOpcode('fd8502'), min: hasOpcode('fd8d02'), max: hasOpcode('fd8e02') },
    { madd: true, min: false, max: false },
  );
});

test('the fallback emits one warning, with its reason', () => {
  const program = "const tf = require('tenrec'); tf.node.encodePng(tf.ones([1, 1, 3])); tf.getBackend()";
  const { stdout, stderr } = runNode(['-p', program], NO_ADDON);
  assert.equal(stdout, 'tenrec\n');
  assert.equal(stderr.match(/cannot load its addon for \S+: disabled by a test[^]*runs on wasm/g).length, 1);
  assert.equal(stderr.match(/Warning:/g).length, 1);
});

test("wasm errors are decoded without the global TextDecoder, which Jest's jsdom environment lacks", () => {
  const program = `delete globalThis.TextDecoder;
    const tf = require('tenrec');
    try { tf.gather([1, 2], [5]).dataSync(); } catch (error) { console.log(JSON.stringify(error.message)); }`;
  assert.match(getJsonOutput(['-e', program], NO_ADDON), /5 is not in/);
});

test('a full memory throws, and leaves the backend usable', () => {
  const outcomes = getJsonOutput([join(__dirname, 'programs', 'exhaust.js')]);
  assert.equal(outcomes.length, 6);
  for (const { name, error, ...rest } of outcomes) {
    assert.match(String(error), /out of memory/, name);
    assert.deepEqual(rest, { after: 500, tensors: 0 }, name);
  }
});

test('options are checked, and location selects the directory of the modules', async (t) => {
  assert.throws(() => tf.configureWasm({ threads: 0 }), /threads: expected an integer from 1 to 64, got 0/);
  assert.throws(() => tf.configureWasm({ maxMegabytes: 5000 }), /maxMegabytes: .*got 5000/);
  const location = createTempDirectory(t);
  const start = tf.findBackendFactory('tenrec-wasm');
  tf.configureWasm({ location, relaxedSimd: false, threads: 2 });
  assert.throws(start, /cannot load .*tenrec-simd128\.wasm: ENOENT/);
  fs.copyFileSync(join(root, 'dist', 'tenrec-simd128.wasm'), join(location, 'tenrec-simd128.wasm'));
  assert.deepEqual(start().device, { simd: 'simd128', threads: 2 });
  assert.throws(() => tf.configureWasm({ threads: 1 }), /already started/);
});

test('tensors move between the addon and wasm, where calls are replayed and profiled', async () => {
  await tf.setBackend('tenrec');
  const x = tf.range(0, 6).square();
  assert.ok(await tf.setBackend('tenrec-wasm'));
  let callCount = 0;
  const halve = tf.jit((input) => (callCount++, input.div(2)));
  const results = [x, x.neg()].map((input) => halve(input).arraySync().at(-1));
  assert.deepEqual({ results, callCount }, { results: [12.5, -12.5], callCount: 1 });
  const steps = tf.profileSteps(() => tf.matMul(tf.ones([300, 300]), tf.ones([300, 300])));
  assert.ok(
    steps.some(({ name, ms, gflops }) => /MatMul/.test(name) && ms > 0 && gflops > 0),
    JSON.stringify(steps),
  );
});

test('random unread loops stay within twice the live bytes plus a fixed budget', () =>
  assertBoundedLoops('tenrec-wasm', 7));
