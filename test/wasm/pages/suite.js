// Runs tfjs-core's suite in a page that has loaded Jasmine, the suite's bundle and the backends.
const { makeDeterministic } = require('../../suite/deterministic');
const { collectSummary } = require('../../suite/summary');

/** These four specs use no backend. They measure the browser's timers, and so fail on a busy machine. */
const TIMER_SPECS = /^nextFrame |^setTimeout .* setTimeout(Custom)?$/;

window.runSuite = async ({ backendName, hostElements }) => {
  const { jasmineRequire, suite, tenrec } = window;
  tenrec.configureGpu({ hostElements });
  const jasmine = jasmineRequire.core(jasmineRequire);
  const env = jasmine.getEnv();
  Object.assign(window, jasmineRequire.interface(jasmine, env));
  env.configure({ random: false, specFilter: (spec) => !TIMER_SPECS.test(spec.getFullName()) });
  suite.setTestEnvs([{ name: backendName, backendName, flags: {}, isDataSync: true }]);
  makeDeterministic(jasmine);
  suite.defineSpecs();
  const summary = collectSummary(env);
  await env.execute();
  return summary;
};
