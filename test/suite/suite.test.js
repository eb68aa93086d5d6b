const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { test } = require('node:test');

const BACKENDS = ['tenrec'];

for (const backend of BACKENDS) {
  test(`tfjs-core's own suite passes on ${backend}`, () => {
    const { stdout, stderr } = spawnSync(process.execPath, [require.resolve('./run'), backend], { encoding: 'utf8' });
    const summary = stdout.trimEnd().split('\n').at(-1);
    assert.match(summary, /^\{"passed"/, stderr);
    // The five pending specs are disabled upstream.
    assert.deepEqual(JSON.parse(summary), { passed: 4225, pending: 5, excluded: 0, failures: [] });
  });
}
