const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { test } = require('node:test');

test('the MNIST example reaches 97% on held-out digits', () => {
  const command = ['-r', require.resolve('./seed'), '-r', 'tsx/cjs', require.resolve('../examples/mnist.ts')];
  const output = execFileSync(process.execPath, command, { encoding: 'utf8' });
  assert.match(output, /on the tenrec backend/);
  assert.ok(Number(/held-out digits: ([\d.]+)%/.exec(output)[1]) >= 97, output);
});
