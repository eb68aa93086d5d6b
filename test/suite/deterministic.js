const { reseed } = require('../seed');

/** Long enough for a software GPU on a busy machine, so that it only ends a spec that hangs. */
const TIMEOUT_MS = 600_000;

/** Seeds the random numbers of each spec of `jasmine`, and makes its timeout independent of the machine's load. */
function makeDeterministic(jasmine) {
  jasmine.DEFAULT_TIMEOUT_INTERVAL = TIMEOUT_MS;
  jasmine.getEnv().beforeEach(() => reseed());
}

module.exports = { makeDeterministic };
