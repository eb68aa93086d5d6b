const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { test } = require('node:test');

/** The limit on the writable memory of the process, which Linux enforces. */
const MEMORY_LIMIT_KB = 1 << 20;

test('a mutated Keras file loads or is rejected, within a memory limit and without a leak', () => {
  const command = [process.execPath, path.join(__dirname, 'fuzz.js')];
  if (process.platform === 'linux') command.unshift('sh', '-c', `ulimit -d ${MEMORY_LIMIT_KB}; exec "$@"`, 'sh');
  const env = { ...process.env, TENREC_THREADS: '2' };
  const { status, stdout, stderr } = spawnSync(command[0], command.slice(1), { encoding: 'utf8', env });
  assert.equal(status, 0, stderr);
  const { loaded, rejected, tensorCount } = JSON.parse(stdout);
  assert.ok(loaded > 0 && rejected > 0, stdout);
  assert.equal(tensorCount, 0);
});
