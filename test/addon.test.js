const assert = require('node:assert/strict');
const { test } = require('node:test');
const { loadAddon, withAddon } = require('../dist/addon');

test('a missing addon throws an error that names the platform and the fix', (t) => {
  const arch = Object.getOwnPropertyDescriptor(process, 'arch');
  t.after(() => Object.defineProperty(process, 'arch', arch));
  Object.defineProperty(process, 'arch', { value: 'vax' });
  assert.throws(loadAddon, /cannot load its addon for \w+-vax.*needs Rust/s);
  const noWasm = () => assert.fail('no module');
  assert.throws(() => withAddon(assert.fail, noWasm), /-vax.*cannot run on wasm either. no module/s);
});

test('the addon loads once', () => {
  assert.equal(typeof loadAddon(), 'object');
  assert.equal(loadAddon(), loadAddon());
});
