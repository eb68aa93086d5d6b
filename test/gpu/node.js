// The GPU backend in Node and in the command. `npm run test:gpu` builds them first.
const assert = require('node:assert/strict');
const { fork, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const { test } = require('node:test');
const { getHumanModelPath, runCommandOrThrow } = require('../models/support');
const { root } = require('../node/support');
const { checkBackend } = require('./contract');

const spawnNode = (args, env) =>
  spawnSync(process.execPath, args, { cwd: root, encoding: 'utf8', env: { ...process.env, ...env } });

async function openBackend(t, hostElements) {
  const child = fork(require.resolve('./process'), { serialization: 'advanced' });
  const exitError = once(child, 'exit').then((status) => [{ error: new Error(`the child process exited: ${status}`) }]);
  t.after(() => child.kill());
  const runProbe = async (...request) => {
    child.send(request);
    const [{ result, error }] = await Promise.race([once(child, 'message'), exitError]);
    return error === undefined ? result : Promise.reject(error);
  };
  await runProbe('startBackend', 'tenrec-gpu', hostElements);
  return runProbe;
}

function runCoreSuite(_t, hostElements) {
  const { stdout, stderr } = spawnNode(['test/suite/run.js', 'tenrec-gpu'], { TENREC_GPU_HOST_ELEMENTS: hostElements });
  const summary = stdout.trimEnd().split('\n').at(-1);
  assert.match(summary, /^\{"passed"/, stderr);
  return JSON.parse(summary);
}

test('tenrec-gpu in Node', (t) =>
  checkBackend(t, { openBackend, runCoreSuite, specCount: 4225, modelUrl: `file://${getHumanModelPath('emotion')}` }));

test('with no adapter, setBackend reports the cause, and the CPU still works', () => {
  const program = `const tf = require('tenrec');
    tf.setBackend('tenrec-gpu').then(async (started) => {
      await tf.setBackend('tenrec');
      console.log(started, tf.add(1, 2).arraySync());
    });`;
  const { stdout, stderr } = spawnNode(['-e', program], { WGPU_BACKEND: 'noop' });
  assert.equal(stdout, 'false 3\n');
  assert.match(stderr, /there is no GPU with a Vulkan, Metal or DX12 driver/);
});

test('after a failure of the GPU, setBackend starts a working backend', () => {
  // The addon cannot be made to lose its device, so a stub reports a loss after an unrelated error.
  const program = `const tf = require('tenrec');
    const { NodeSession } = require('./dist/addon').loadAddon();
    (async () => {
      tf.configureGpu({ hostElements: 0 });
      await tf.setBackend('tenrec-gpu');
      const [first, x] = [tf.backend(), tf.tensor1d([1, 2])];
      const failCall = () => assert.throws(() => tf.gather(x, [5]).dataSync());
      failCall();
      await tf.setBackend('tenrec-gpu');
      const isKept = tf.backend() === first;
      NodeSession.prototype.isGpuLost = () => true;
      failCall();
      tf.configureGpu({ hostElements: 1 });
      await tf.setBackend('tenrec-gpu');
      console.log(isKept, tf.backend() === first, await x.neg().array());
      try { x.dataToGPU(); } catch (error) { console.log(error.message); }
    })();`;
  const { stdout, stderr } = spawnNode(['-e', program]);
  assert.match(stdout, /^true false \[ -1, -2 \]\n.*use data\(\) instead of dataToGPU/, stderr);
});

test('the command runs a model on the GPU', () => {
  const { device, steps } = JSON.parse(
    runCommandOrThrow('bench', getHumanModelPath('emotion'), '--device', 'gpu', '--runs', '2', '--json'),
  );
  assert.match(device, /^gpu: /);
  assert.match(steps.map(({ name }) => name).join('\n'), /^gpu: Conv/m);
});
