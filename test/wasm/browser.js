// Opens pages for the tests in Chromium.
require('tsx/cjs');
const fs = require('node:fs');
const { join } = require('node:path');
const { buildSync } = require('esbuild');
const { launchChromium } = require('../../scripts/chromium.ts');
const { serve } = require('../../scripts/serve.ts');
const { root, createTempDirectory } = require('../node/support');
const { bundleSpecs } = require('../suite/bundle');

const TFJS_URL = '/packages/@tensorflow/tfjs/dist/tf.es2017.js';
const TENREC_URL = '/dist/tenrec.min.js';

/** Launches Chromium with `flags`. It closes after the test `t`. */
async function openBrowser(t, flags) {
  const browser = await launchChromium(flags);
  t.after(() => browser.close());
  return browser;
}

/**
 * Opens `url` in `browser`, or else in a new one with `flags`. The page closes after the test `t`. `fetched` collects
 * the paths that it requests.
 */
async function openPage(t, url, flags = [], browser = undefined) {
  const page = await (browser ?? (await openBrowser(t, flags))).newPage();
  if (browser !== undefined) t.after(() => page.close());
  // The default of 30 seconds is too short to load TF.js's suite while other checks share the cores.
  page.setDefaultTimeout(600_000);
  const fetched = [];
  page.context().on('request', (request) => fetched.push(request.url().replace(/^http:\/\/[^/]*/, '')));
  page.on('pageerror', (error) => t.diagnostic(error.message));
  await page.goto(url);
  return { page, fetched };
}

/** Opens a page with a script tag for each URL in `scripts`. `files` are served with it. See also `openPage`. */
async function openPageWithScripts(t, scripts, { isolated = false, files = {}, flags, browser } = {}) {
  const directory = createTempDirectory(t);
  const html = `<meta charset="utf-8"><body>${scripts.map((url) => `<script src="${url}"></script>`).join('')}`;
  for (const [name, text] of Object.entries({ ...files, 'index.html': html }))
    fs.writeFileSync(join(directory, name), text);
  const mounts = { '/packages/': join(root, 'node_modules'), '/dist/': join(root, 'dist'), '/': directory };
  const site = await serve(mounts, isolated);
  t.after(site.close);
  return openPage(t, site.url, flags, browser);
}

/** Returns `file` bundled as one script, in which Node's built-in modules are empty objects. */
function bundleScript(file, globalName) {
  const options = { external: ['node:*'], banner: { js: 'var require = () => ({});' }, logLevel: 'error' };
  return buildSync({ entryPoints: [file], bundle: true, write: false, globalName, ...options }).outputFiles[0].text;
}

/** Runs tfjs-core's suite on the backend `backendName`, and resolves to its summary. */
async function runSuite(t, backendName, { hostElements, ...options }) {
  // The specs require Jasmine, which its script tag has already loaded.
  const jasmine = { external: ['jasmine-core'], banner: { js: 'var require = () => jasmineRequire;' } };
  const specs = bundleSpecs({ globalName: 'suite', ...jasmine });
  const scripts = [
    '/packages/jasmine-core/lib/jasmine-core/jasmine.js',
    '/specs.js',
    '/packages/@tensorflow/tfjs-backend-cpu/dist/tf-backend-cpu.es2017.js',
    TENREC_URL,
    '/run.js',
  ];
  const files = {
    'specs.js': `${specs}\nvar tf = { ...suite.tf };`,
    'run.js': bundleScript(require.resolve('./pages/suite')),
  };
  const { page } = await openPageWithScripts(t, scripts, { files, ...options });
  return page.evaluate((settings) => window.runSuite(settings), { backendName, hostElements });
}

module.exports = { TENREC_URL, TFJS_URL, bundleScript, openBrowser, openPage, openPageWithScripts, runSuite };
