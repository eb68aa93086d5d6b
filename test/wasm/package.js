// The wasm backend as the tarball ships it, which needs the npm registry. `npm run test:browser` packs it first.
require('tsx/cjs');
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { promisify } = require('node:util');
const { serve } = require('../../scripts/serve.ts');
const { assertLibraryOutputs } = require('../install/expectations');
const { Project, tarball } = require('../install/project');
const { openPage } = require('./browser');

async function assertAppRuns(t, url) {
  const { page } = await openPage(t, url);
  // The wait survives the reload that Vite's server triggers when it discovers the worker's dependencies.
  const results = await page.waitForFunction(() => window.results, null, { timeout: 300_000 });
  assert.deepEqual(await results.jsonValue(), [
    ['tenrec', 6],
    ['tenrec', 300],
  ]);
}

async function assertBuiltAppRuns(t, directory) {
  const site = await serve({ '/': directory }, true);
  t.after(site.close);
  await assertAppRuns(t, site.url);
}

test('bundlers need no configuration', async (t) => {
  const project = new Project(t, {
    dependencies: { tenrec: `file:${tarball}`, vite: '8.4.6', webpack: '5.114.6' },
  });
  const root = project.directory;
  fs.cpSync(join(__dirname, 'app'), root, { recursive: true });
  const requireInProject = createRequire(join(root, 'package.json'));
  const vite = await import(pathToFileURL(requireInProject.resolve('vite')));

  await t.test('vite build', async (t) => {
    await vite.build({ root, logLevel: 'error' });
    await assertBuiltAppRuns(t, join(root, 'dist'));
  });
  await t.test("Vite's development server", async (t) => {
    const server = await vite.createServer({ root, logLevel: 'error', server: { host: '127.0.0.1', port: 0 } });
    t.after(() => server.close());
    await assertAppRuns(t, (await server.listen()).resolvedUrls.local[0]);
  });
  await t.test('webpack', async (t) => {
    const path = join(root, 'packed');
    // Minifying TF.js would take most of a minute.
    const options = { mode: 'production', optimization: { minimize: false }, entry: './main.mjs', context: root };
    const stats = await promisify(requireInProject('webpack'))({ ...options, output: { path } });
    assert.deepEqual(stats.compilation.errors, []);
    fs.writeFileSync(join(path, 'index.html'), '<meta charset="utf-8"><script src="main.js"></script>');
    await assertBuiltAppRuns(t, path);
  });
});

test("without its addon, the package still returns tfjs-node's results", async (t) => {
  const project = new Project(t, {
    dependencies: { '@tensorflow/tfjs-node': `file:${tarball}`, '@vladmandic/face-api': '1.7.15' },
  });
  fs.rmSync(join(project.directory, 'node_modules/@tensorflow/tfjs-node/prebuilds'), { recursive: true });
  await assertLibraryOutputs(t, project, ['face-api']);
});
