// Installs the package as users do, which needs the npm registry. `npm run test:install` packs it first.
require('tsx/cjs');
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { LIBRARIES } = require('../../bench/libraries.ts');
const { tsc } = require('../../scripts/run.ts');
const { photoFile, root } = require('../node/support');
const { encodeTransposeModel } = require('../onnxruntime/onnx-files');
const { assertClose, assertLibraryOutputs, EXPECTED_SCORES, MODEL_FILE } = require('./expectations');
const { Project, tarball, onnxRuntimeTarball, getToolPath } = require('./project');

function assertRunsModel(project) {
  for (const program of ['required.js', 'imported.mjs']) {
    const { backend, scores } = project.runForJson([program, MODEL_FILE, photoFile]);
    assert.equal(backend, 'tenrec');
    assertClose([scores], [EXPECTED_SCORES]);
  }
}

test('the tarball, installed without scripts', async (t) => {
  const project = new Project(t, { dependencies: { tenrec: `file:${tarball}` } }, { flags: ['--ignore-scripts'] });

  await t.test('has an addon under 20 MB', () => {
    const prebuilds = join(project.directory, 'node_modules/tenrec/prebuilds');
    const [platform] = fs.readdirSync(prebuilds);
    assert.ok(fs.statSync(join(prebuilds, platform, 'tenrec.node')).size < 20e6);
  });
  await t.test('runs a model', () => assertRunsModel(project));
  await t.test('has types for each way of resolving modules', () => {
    fs.copyFileSync(join(project.directory, 'typed.ts'), join(project.directory, 'typed.mts'));
    const check = [tsc, '--strict', '--noEmit', '--skipLibCheck'];
    assert.equal(project.run(process.execPath, [...check, '--module', 'nodenext', 'typed.ts', 'typed.mts']), '');
    assert.equal(project.run(process.execPath, [...check, '--module', 'commonjs', 'typed.ts']), '');
  });
  await t.test('writes logs that TensorBoard reads', () => {
    const history = project.runForJson(['fit.js']);
    const { loss, val_loss, counts } = project.runForJson(['read_logs.py'], getToolPath('python', 'python'));
    assertClose([loss, val_loss], [history.loss, history.val_loss]);
    assert.deepEqual(counts, [20, 20, 20]);
  });
});

test('tenrec-onnxruntime replaces onnxruntime-node, without scripts and in under 25 MB', (t) => {
  const dependencies = { 'onnxruntime-node': `file:${onnxRuntimeTarball}` };
  const project = new Project(t, { dependencies }, { flags: ['--ignore-scripts'] });
  const modules = join(project.directory, 'node_modules');
  const fileSizes = fs.readdirSync(modules, { recursive: true }).map((file) => fs.statSync(join(modules, file)).size);
  const megabytes = fileSizes.reduce((sum, size) => sum + size) / 1e6;
  t.diagnostic(`installed size: ${megabytes.toFixed(1)} MB`);
  assert.ok(megabytes < 25);
  assert.ok(fs.existsSync(join(modules, 'onnxruntime-node/dist/tenrec-models.wasm')));
  fs.writeFileSync(join(project.directory, 'transpose.onnx'), encodeTransposeModel('int64'));
  assert.equal(project.run(process.execPath, ['transpose.mts']), '1,3,2,4\n');
  const check = [tsc, '--strict', '--noEmit', '--module', 'nodenext', 'transpose.mts'];
  assert.equal(project.run(process.execPath, check), '');
});

test("the package runs in Jest's jsdom environment", (t) => {
  const dependencies = { tenrec: `file:${tarball}`, jest: '30.5.2', 'jest-environment-jsdom': '30.5.2' };
  const project = new Project(t, { dependencies });
  const env = { SAVED_MODELS: join(root, 'test/models/saved') };
  const report = JSON.parse(
    project.run(process.execPath, ['node_modules/jest/bin/jest.js', '--json', '--silent'], env),
  );
  assert.deepEqual([report.numFailedTests, report.numPassedTests], [0, 7]);
});

test('a git URL builds the addon, even if the wasm modules cannot be built', (t) => {
  // Optimising would take minutes, and show nothing more about installing.
  const env = {
    RUSTFLAGS: '-Copt-level=0',
    CARGO_PROFILE_RELEASE_OPT_LEVEL: '0',
    CARGO_PROFILE_RELEASE_DEBUG: 'false',
    // This invalid level makes the wasm build fail at once. The tarball's tests cover those modules.
    CARGO_PROFILE_WASM_OPT_LEVEL: '9',
  };
  assertRunsModel(new Project(t, { dependencies: { tenrec: `git+${pathToFileURL(root)}` } }, { env }));
});

test('tenrec/backend runs on tfjs-core 3.21', (t) => {
  const project = new Project(t, { dependencies: { tenrec: `file:${tarball}`, '@tensorflow/tfjs-core': '3.21.0' } });
  assert.deepEqual(project.runForJson(['core3.js']), {
    version: '3.21.0',
    backend: 'tenrec',
    sums: [8, 12, 20, 24],
    squares: [4, 9],
  });
});

test("an override replaces a dependency's own tfjs-node", (t) => {
  const project = new Project(
    t,
    { dependencies: { wrapper: 'file:wrapper' }, overrides: { '@tensorflow/tfjs-node': `file:${tarball}` } },
    { flags: ['--install-links'] },
  );
  assert.equal(project.runForJson(['-p', "JSON.stringify(require('wrapper').getBackend())"]), 'tenrec');
});

test("libraries give tfjs-node's results under the alias", async (t) => {
  const project = new Project(t, {
    dependencies: {
      '@tensorflow/tfjs-node': `file:${tarball}`,
      '@vladmandic/face-api': '1.7.15',
      '@vladmandic/human': '3.4.1',
      nsfwjs: '4.4.0',
      upscaler: '1.0.0',
    },
    overrides: { '@tensorflow/tfjs': '4.22.0' },
  });
  await assertLibraryOutputs(t, project, Object.keys(LIBRARIES));
});
