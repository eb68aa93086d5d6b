// Kernels whose output shape is static do not compute an expensive input at the call, so they check its data later.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { jit } = require('tenrec');
const { evaluate, tf } = require('./support');

const toInts = (values) => tf.tensor(values, undefined, 'int32');

/** Returns the int32 `values` as a pending result that is too expensive to compute at a kernel call. */
function toExpensiveInts(values) {
  const zeros = tf.zeros([256, 256]);
  return zeros.matMul(zeros).sum().toInt().add(toInts(values));
}

/** Each function takes the conversion for the input that it checks. Its data is invalid, with the given message. */
const INVALID_CALLS = [
  [
    (convert) => tf.ones([3]).gather(convert([1, 3])),
    /GatherV2: the index value 3 is not in \[0, 2\], at indices\[1\]/,
  ],
  [(convert) => tf.gatherND(tf.ones([2, 2]), convert([[0, 2]])), /GatherNd: the index value 2/],
  [(convert) => tf.scatterND(convert([[-1]]), [1], [2]), /ScatterNd: the index value -1/],
  [(convert) => tf.tensorScatterUpdate(tf.ones([2]), convert([[2]]), [1]), /TensorScatterUpdate: the index value 2/],
  [(convert) => tf.sparseToDense(convert([3]), [1], [3]), /SparseToDense: the index value 3/],
  [(convert) => tf.unsortedSegmentSum([1, 1], convert([0, 2]), 2), /UnsortedSegmentSum: the index value 2/],
  [(convert) => tf.bincount(convert([-1]), [], 2), /Bincount: the index value -1/],
  [
    (convert) => tf.image.cropAndResize(tf.ones([1, 2, 2, 1]), [[0, 0, 1, 1]], convert([1]), [1, 1]),
    /CropAndResize: the index value 1/,
  ],
  [(convert) => tf.sparse.sparseSegmentSum([1, 2], convert([5]), toInts([0])), /SparseSegmentSum: .*\b5\b/],
  [(convert) => tf.broadcastArgs(convert([2]), toInts([3])), /BroadcastArgs: s0 and s1 do not broadcast/],
  [
    (convert) => tf.sparse.sparseReshape(convert([[4]]), toInts([4]), toInts([2, 2])).outputIndices,
    /SparseReshape: row 0 .* out of bounds/,
  ],
];

for (const [call, message] of INVALID_CALLS) {
  test(`${message} is thrown at the call for a cheap input, and at the read for an expensive one`, () =>
    tf.tidy(() => {
      assert.throws(() => call(toInts), message);
      const result = call(toExpensiveInts);
      assert.equal(tf.add(1, 2).arraySync(), 3);
      assert.throws(() => result.dataSync(), message);
    }));
}

test('deferred kernels return the same values as immediate ones', () => {
  const call = (convert) => [
    tf.broadcastArgs(convert([2, 1]), toInts([5, 1, 3])),
    tf.sparse.sparseReshape(convert([[1, 2]]), convert([2, 3]), convert([-1, 2])),
  ];
  const values = evaluate(() => call(toExpensiveInts)).map((snapshot) => snapshot.values);
  assert.deepEqual(values, [
    [5, 2, 3],
    [2, 1],
    [3, 2],
  ]);
  assert.deepEqual(
    evaluate(() => call(toExpensiveInts)),
    evaluate(() => call(toInts)),
  );
});

test('multinomial repeats its samples for a seed, and only for that seed', () => {
  const sample = (seed) =>
    evaluate(() =>
      tf.multinomial(
        [
          [0, 1, 2],
          [3, 0, 1],
        ],
        6,
        seed,
      ),
    )[0].values;
  assert.deepEqual(sample(7), [1, 1, 2, 1, 2, 2, 0, 0, 0, 0, 0, 0]);
  assert.notDeepEqual(sample(8), sample(7));
});

test('multinomial without a seed draws new samples on each call of a jit function', () => {
  const sample = jit((logits) => tf.multinomial(logits, 64));
  const results = Array.from({ length: 8 }, () => String(evaluate(() => sample(tf.zeros([16])))[0].values));
  assert.equal(new Set(results).size, results.length);
});
