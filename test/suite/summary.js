/** Counts the specs that `jasmine` runs, and lists the failures. */
function collectSummary(jasmine) {
  const summary = { passed: 0, pending: 0, excluded: 0, failures: [] };
  const recordFailure = ({ fullName = 'suite', failedExpectations }) =>
    summary.failures.push(...failedExpectations.slice(0, 1).map(({ message }) => `${fullName}: ${message}`));
  jasmine.addReporter({
    specDone: (spec) => (spec.status === 'failed' ? recordFailure(spec) : summary[spec.status]++),
    suiteDone: recordFailure,
    jasmineDone: recordFailure,
  });
  return summary;
}

module.exports = { collectSummary };
