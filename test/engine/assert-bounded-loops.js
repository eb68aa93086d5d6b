// The property that unread loops have on every backend.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');

const MEGABYTE = 2 ** 20;
/** What the engine may hold besides twice the live tensors. docs/architecture.md lists its parts. */
const BUDGET_BYTES = 160 * MEGABYTE;

/** Asserts that the peak memory of `loopCount` random loops on `backend` does not grow with their steps. */
function assertBoundedLoops(backend, loopCount) {
  const args = [join(__dirname, 'programs', 'unread-loops.js'), backend, loopCount];
  const loops = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }).trim().split('\n').at(-1));
  assert.equal(loops.length, loopCount);
  for (const loop of loops) {
    const { short, long } = loop;
    assert.ok(short.isFinite && long.isFinite, JSON.stringify(loop));
    // The long loop keeps more scalars, and nothing else.
    assert.ok(long.liveBytes <= short.liveBytes + MEGABYTE, JSON.stringify(loop));
    for (const { peakBytes } of [short, long]) {
      assert.ok(peakBytes > 0 && peakBytes <= 2 * short.liveBytes + BUDGET_BYTES, JSON.stringify(loop));
    }
  }
}

module.exports = { assertBoundedLoops };
