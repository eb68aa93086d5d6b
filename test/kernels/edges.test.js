const { test } = require('node:test');
const { assertEdge } = require('./assert-edge');
const edges = require('./edges');
const { evaluate } = require('./support');

for (const [category, cases] of Object.entries(edges)) {
  test(category, () =>
    cases.forEach(([compute, expected]) => assertEdge(() => evaluate(compute), expected, String(compute))),
  );
}
