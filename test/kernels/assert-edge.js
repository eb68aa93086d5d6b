const assert = require('node:assert/strict');

/** Compares one element, so that a large one cannot mask the error of a small one. The sign of zero must match. */
function isClose(actual, expected, dtype) {
  const isFloat = dtype === 'float32' || dtype === 'complex64';
  return Object.is(actual, expected) || (isFloat && Math.abs(actual / expected - 1) <= 1e-5);
}

/** Asserts that the snapshots that `compute` returns, or its error, match `expected` from edges/. */
function assertEdge(compute, expected, label) {
  if (expected instanceof RegExp) return assert.throws(compute, expected, label);
  const [{ values, ...rest }] = compute();
  const rounded = values.map((value, i) =>
    isClose(value, expected.values[i], rest.dtype) ? expected.values[i] : value,
  );
  assert.deepEqual({ ...rest, values: rounded }, expected, `${label} returned ${rest.dtype}[${rest.shape}] ${values}`);
}

/** Checks the `results` that `collectEdgeResults` returned in a page or another process. */
function assertEdges(results) {
  assert.ok(results.length > 69);
  for (const { label, expected, snapshots, message } of results)
    assertEdge(() => snapshots ?? assert.fail(message), expected, label);
}

module.exports = { assertEdge, assertEdges };
