// Runs tfjs-core's own test suite, from its package, on one backend, and prints a JSON summary last.
//   node test/suite/run.js [BACKEND] [PATTERN]
const { createRequire } = require('node:module');
// The specs call an API that Jasmine 7 has dropped, so it stays at the version that they were written for.
const Jasmine = require('jasmine');
const { bundleSpecs } = require('./bundle');
const { makeDeterministic } = require('./deterministic');
const { collectSummary } = require('./summary');

function loadSuite() {
  const main = require.resolve('@tensorflow/tfjs-core');
  const suite = {};
  new Function('module', 'require', bundleSpecs({ platform: 'node', packages: 'external' }))(
    suite,
    createRequire(main),
  );
  require.cache[main] = { id: main, filename: main, loaded: true, exports: suite.exports.tf };
  return suite.exports;
}

async function runSuite(backendName = 'tenrec', pattern = undefined) {
  const jasmine = new Jasmine();
  const { setTestEnvs, defineSpecs } = loadSuite();
  require('tenrec/backend');
  // Some specs name this backend. Its default build is ES5, which cannot extend the bundle's classes.
  require('@tensorflow/tfjs-backend-cpu/dist/tf-backend-cpu.es2017');
  setTestEnvs([{ name: backendName, backendName, flags: {}, isDataSync: true }]);
  makeDeterministic(jasmine.jasmine);
  defineSpecs();

  jasmine.exitOnCompletion = false;
  jasmine.randomizeTests(false);
  jasmine.clearReporters();
  const summary = collectSummary(jasmine);
  await jasmine.execute([], pattern);
  console.log(JSON.stringify(summary));
  process.exitCode = summary.failures.length === 0 ? 0 : 1;
}

runSuite(...process.argv.slice(2));
