// The backend maintains TF.js's reference counts as TF.js's own backends do, although its values are lazy.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setTimeout } = require('node:timers/promises');
const { Random, onBackend, tf } = require('./support');

const getCounts = () => [tf.memory().numTensors, tf.memory().numBytes, tf.backend().numDataIds()];

test('tidy and dispose free every tensor', () => {
  const before = getCounts();
  const result = tf.tidy(() => tf.range(0, 6).reshape([2, 3]).exp().log().sum(1).round());
  assert.deepEqual(getCounts(), [before[0] + 1, before[1] + 8, before[2] + 1]);
  assert.deepEqual(result.arraySync(), [3, 12]);
  result.dispose();
  assert.deepEqual(getCounts(), before);
  assert.throws(() => result.dataSync(), /disposed/);
});

test('a value outlives the tensors that it is computed from, and a fused one stays readable', () => {
  const x = tf.tensor([1, 2, 3]);
  const square = x.square();
  const sum = square.add(x);
  x.dispose();
  assert.deepEqual(
    [sum.arraySync(), square.arraySync()],
    [
      [2, 6, 12],
      [1, 4, 9],
    ],
  );
});

test('changing an array changes no tensor', () => {
  for (const length of [3, 100, 100_000]) {
    const source = new Float32Array(length).fill(2);
    const x = tf.tensor(source);
    const y = x.neg();
    source.fill(0);
    for (const tensor of [x, y, y]) tensor.dataSync().fill(7);
    assert.deepEqual(
      [x.dataSync(), y.dataSync()],
      [new Float32Array(length).fill(2), new Float32Array(length).fill(-2)],
    );
  }
});

test('a first read and a later one agree, for floats and bools of any length', () => {
  const random = new Random(1);
  for (const length of [17, 1025, 70_001]) {
    const x = random.floats([length]);
    const expected = x.dataSync();
    for (const [y, values] of [
      [x.less(0.5), Uint8Array.from(expected, (value) => value < 0.5)],
      [x.mul(2), expected.map((value) => value * 2)],
    ]) {
      assert.deepEqual([y.dataSync(), y.dataSync()], [values, values]);
    }
  }
});

test('tensors of every dtype move between backends, pending or not', async () => {
  const createTensors = () => [
    tf.tensor([1.5, -2]).abs(),
    tf.range(0, 2, 1, 'int32'),
    tf.tensor([0, 3]).cast('bool'),
    tf.tensor(['é', '']),
  ];
  const concatWithSelf = (tensors) => tensors.map((tensor) => tf.concat([tensor, tensor]).arraySync());
  const expected = [
    [1.5, 2, 1.5, 2],
    [0, 1, 0, 1],
    [0, 1, 0, 1],
    ['é', '', 'é', ''],
  ];
  const tenrecTensors = createTensors();
  const [moved, cpuTensors] = await onBackend('cpu', () => [concatWithSelf(tenrecTensors), createTensors()]);
  assert.deepEqual([moved, concatWithSelf(cpuTensors), concatWithSelf(tenrecTensors)], [expected, expected, expected]);
});

test('time and profile see the kernels', async () => {
  const x = tf.ones([64, 64]);
  assert.ok((await tf.time(() => x.matMul(x))).kernelMs > 0);
  const { kernelNames, newBytes, result } = await tf.profile(() => tf.tidy(() => x.matMul(x).relu()));
  assert.deepEqual([kernelNames, newBytes, result.dataSync()[0]], [['BatchMatMul', 'Relu'], 64 * 64 * 4, 64]);
});

test('large zeros are zeros in a reused buffer, and a trailing negative zero is preserved', () => {
  const values = new Float32Array(100_000);
  tf.tidy(() => void tf.tensor(values.map(() => 7)));
  assert.deepEqual(
    tf.tidy(() => tf.tensor(values).dataSync()),
    values,
  );
  values[values.length - 1] = -0;
  assert.equal(tf.tidy(() => tf.tensor(values).dataSync()).at(-1), -0);
});

test('elementwise functions of a 256 MB tensor are fused too', () => {
  tf.tidy(() => {
    const x = tf.ones([8192, 8192]);
    assert.equal(tf.profileSteps(() => x.exp().neg()).length, 1);
  });
});

test('profileSteps shows the fused steps', () => {
  const [x, bias] = [new Random(2).floats([64, 64]), new Random(3).floats([64])];
  const steps = tf.profileSteps(() => x.matMul(x).add(bias).relu());
  assert.deepEqual(
    steps.map(({ name }) => name),
    ['MatMul 1 x [64, 64] x [64, 64]'],
  );
  assert.ok(steps[0].ms > 0 && steps[0].gflops > 0 && steps[0].gbps > 0);
});

test('a long loop that never reads has the correct result', () => {
  const count = tf.variable(tf.scalar(0, 'int32'));
  for (let step = 0; step < 70_000; step++) tf.tidy(() => count.assign(count.add(tf.scalar(1, 'int32'))));
  assert.equal(count.arraySync(), 70_000);
});

test('five unary kernels return the expected dtypes, and reject others with their name', () => {
  const ints = tf.tensor([-(2 ** 31), 46341], [2], 'int32');
  assert.deepEqual(
    [ints.neg().arraySync(), ints.square().arraySync()],
    [
      [-(2 ** 31), -46341],
      [0, Math.imul(46341, 46341)],
    ],
  );
  const runKernel = (name, x) => tf.engine().runKernel(name, { x });
  const names = ['Exp', 'Ceil', 'Neg', 'Square', 'IsFinite'];
  assert.deepEqual(
    names.map((name) => runKernel(name, ints).dtype),
    ['float32', 'float32', 'int32', 'int32', 'bool'],
  );
  for (const name of names) {
    const supportsComplex = ['Exp', 'Neg', 'Square'].includes(name);
    for (const x of [...(supportsComplex ? [] : [tf.complex([1], [2])]), tf.tensor(['a'])])
      assert.throws(() => runKernel(name, x), new RegExp(`${name}: .*${x.dtype}`));
  }
});

test('reshape and clone share the data id, and leave invalid shapes to the native kernel', () => {
  const x = tf.range(0, 6);
  const views = [x.reshape([2, 3]), x.reshape([-1, 2]), x.reshape([1, -1, 1]), x.clone()];
  assert.deepEqual(
    views.map(({ shape }) => shape),
    [[2, 3], [3, 2], [1, 6, 1], [6]],
  );
  assert.ok(views.every(({ dataId }) => dataId === x.dataId));
  for (const shape of [
    [4],
    [-1, 4],
    [-1, -1],
    [-2, -3],
    [1.5, 4],
    [0, -1],
    [NaN],
    [12, -1],
    [6, ...Array(16).fill(1)],
  ]) {
    assert.throws(() => x.reshape(shape), Error, `[${shape}]`);
  }
  assert.equal(tf.backend().refCount(x.dataId), 5);
  tf.dispose([x, ...views.slice(1)]);
  assert.deepEqual(views[0].arraySync()[1], [3, 4, 5]);
});

test('handles stay distinct when more tensors are disposed than the release queue holds', () => {
  const tensors = Array.from({ length: 1000 }, (_, index) => tf.scalar(index));
  tf.dispose(tensors.filter((_, index) => index % 10 !== 0));
  // The long request also enlarges the argument buffer while the release queue is not empty.
  const survivors = tensors.filter(({ isDisposed }) => !isDisposed).flatMap((tensor) => Array(30).fill(tensor));
  const parts = tf.split(tf.stack(survivors), 3000);
  assert.deepEqual(
    parts.map((part) => part.dataSync()[0]),
    Array.from({ length: 3000 }, (_, index) => 10 * Math.floor(index / 30)),
  );
  tf.dispose([tensors, parts]);
});

test('data() returns every dtype and size from another thread, also after dispose', async () => {
  const ones = tf.ones([512, 512]);
  for (const length of [1, 17, 1_100_001]) {
    const tensors = tf.tidy(() => {
      const x = tf.range(0, length).add(ones.matMul(ones).max()).sub(512);
      return [x, x.cast('int32'), x.mod(2).equal(1), tf.complex(x, x.add(1))];
    });
    const reads = tensors.map((tensor) => tensor.data());
    tf.dispose(tensors);
    assert.deepEqual(await Promise.all(reads), [
      Float32Array.from({ length }, (_, index) => index),
      Int32Array.from({ length }, (_, index) => index),
      Uint8Array.from({ length }, (_, index) => index % 2),
      Float32Array.from({ length: 2 * length }, (_, index) => (index >> 1) + (index % 2)),
    ]);
  }
});

test('tf.memory() reports the allocated, peak and cached bytes', () => {
  const sizeBytes = 16 << 20;
  tf.backend().native.finish();
  tf.backend().resetPeakMemory();
  const before = tf.memory();
  assert.equal(before.peakBytesAllocated, before.numBytesAllocated);
  const x = tf.tensor(new Float32Array(sizeBytes / 4).fill(1));
  const during = tf.memory();
  x.dispose();
  const after = tf.memory();
  assert.ok(during.numBytesAllocated >= before.numBytesAllocated + sizeBytes);
  assert.equal(after.numBytesAllocated, before.numBytesAllocated);
  assert.equal(after.peakBytesAllocated, during.numBytesAllocated);
  assert.ok(after.numBytesCached > during.numBytesCached, 'the freed buffer is pooled');
});

test('an idle program releases a disposed input behind an unread result', { timeout: 600_000 }, async () => {
  const elementCount = 1 << 24;
  tf.backend().native.finish();
  const { numBytesAllocated } = tf.memory();
  const x = tf.tensor(new Float32Array(elementCount).fill(3));
  const maximum = x.max();
  x.dispose();
  while (tf.memory().numBytesAllocated > numBytesAllocated + elementCount) await setTimeout(5);
  assert.equal(maximum.arraySync(), 3);
});

test('assigning a value with an invalid computed index throws, and the variable keeps its value', () => {
  const matrix = tf.eye(512);
  const table = tf.range(0, 512);
  const variable = tf.variable(tf.zeros([512]));
  const gatherShifted = (shift) => table.gather(matrix.matMul(matrix).argMax(1).add(shift)).neg();
  const invalid = gatherShifted(tf.scalar(1, 'int32'));
  assert.throws(() => variable.assign(invalid), /512 is not in/);
  assert.deepEqual(variable.arraySync(), Array(512).fill(0));
  variable.assign(gatherShifted(tf.scalar(0, 'int32')));
  assert.equal(variable.arraySync()[511], -511);
});
