// Edge cases of integers and booleans.
const { runKernel, tf } = require('../support');
const { MAX, MIN, BIG, INF, F, I, B, f, i, b } = require('./helpers');

const integers = {
  'int32 stays exact': [
    [() => I([BIG - 1, 1, 1, 1]).sum(), i([BIG + 2], [])],
    [() => I([BIG, -123456789, MAX]).neg(), i([-BIG, 123456789, -MAX])],
    [() => I([4097, -46339]).square(), i([16785409, 2147302921])],
    [() => tf.range(BIG - 2, BIG + 3, 1, 'int32'), i([BIG - 2, BIG - 1, BIG, BIG + 1, BIG + 2])],
    [() => I([BIG, -BIG]).abs().add(I(2)), i([BIG + 2, BIG + 2])],
    [() => I([BIG, BIG - 1]).greater(I(BIG - 1)), b([1, 0])],
    [() => I([BIG - 1, BIG, BIG - 1]).argMax(), i([1], [])],
    [() => tf.topk(I([BIG - 1, BIG, MIN]), 2).values, i([BIG, BIG - 1])],
    [() => I([BIG, 2, 2]).cumsum(), i([BIG, BIG + 2, BIG + 4])],
    [() => I([MAX, -MAX]).floorDiv(I(2)), i([2 ** 30 - 1, -(2 ** 30)])],
    [() => I([3, -7]).pow(I([19, 11])), i([1162261467, -1977326743])],
    [
      () =>
        I([BIG])
          .pad([[1, 0]], BIG + 2)
          .relu()
          .round(),
      i([BIG + 2, BIG]),
    ],
    [() => tf.maxPool(I([BIG - 1, BIG, -5, MIN], [1, 1, 4, 1]), [1, 2], 2, 'valid'), i([BIG, -5], [1, 1, 2, 1])],
    [() => tf.image.resizeNearestNeighbor(I([BIG], [1, 1, 1]), [1, 2]), i([BIG, BIG], [1, 2, 1])],
    [
      () => runKernel('DepthToSpace', { x: I([BIG, 1, 2, 3], [1, 1, 1, 4]) }, { blockSize: 2 }),
      i([BIG, 1, 2, 3], [1, 2, 2, 1]),
    ],
    [() => tf.oneHot(I([1]), 2, BIG, -BIG), i([-BIG, BIG], [1, 2])],
    [() => tf.unsortedSegmentSum(I([BIG, 2]), I([0, 0]), 1), i([BIG + 2])],
    [() => tf.scatterND(I([[1], [1]]), I([BIG, 2]), [2]), i([0, BIG + 2])],
    [() => tf.sparse.sparseSegmentMean(I([BIG, BIG + 1, -2, -5]), [0, 1, 2, 3], [0, 0, 1, 1]), i([BIG, -3])],
    [
      () => tf.fused.matMul({ a: I([[BIG], [-1]]), b: I([[1]]), bias: I([1]), activation: 'relu' }),
      i([BIG + 1, 0], [2, 1]),
    ],
    [
      () => tf.conv3d(I([BIG, 2], [1, 2, 1, 1, 1]), I([1, 3], [2, 1, 1, 1, 1]), 1, 'same'),
      i([BIG + 6, 2], [1, 2, 1, 1, 1]),
    ],
    [() => tf.searchSorted(I([BIG - 1, BIG]), I([BIG])), i([1], [1, 1])],
    [() => tf.einsum('i,i->', I([4097, 1]), I([4097, 2])), i([16785411], [])],
    [() => tf.dilation2d(I([BIG, 0], [1, 1, 2, 1]), I([2, 2], [1, 2, 1]), 1, 'valid'), i([BIG + 2], [1, 1, 1, 1])],
  ],
  'int32 wraps': [
    [() => I([MIN]).neg(), i([MIN])],
    [() => I([46341, 65536, MAX, MIN]).square(), i([-2147479015, 0, 1, 0])],
    [() => I([MAX, 123456789]).mul(I([MAX, 987654321])), i([1, -67153019])],
    [() => I([MAX, MIN]).add(I([1, -1])), i([MIN, MAX])],
    [() => I([65537, 65537, 3]).prod(), i([393219], [])],
    [() => I([[MAX, 1]]).matMul(I([[2], [5]])), i([3], [1, 1])],
    [() => I([MIN]).floorDiv(I(-1)), i([MIN])],
  ],
  'int32 is not read as float32': [
    [() => I([-9, 0, 3, 50]).clipByValue(-4, 7), i([-4, 0, 3, 7])],
    [() => I([-1, -5000, MAX, 3]).isFinite(), b([1, 1, 1, 1])],
    [() => I([-1, 0x7fc00000]).isNaN(), b([0, 0])],
    [() => I([MIN, -3, 0, 88, 89, MAX]).exp(), f([0, Math.exp(-3), 1, Math.exp(88), INF, INF])],
    [
      () =>
        I([
          [1, 2],
          [3, 4],
        ]).matMul(I([[5], [6]])),
      i([17, 39], [2, 1]),
    ],
    [() => I([-8, 0, 9]).sign(), i([-1, 0, 1])],
    [() => I([-8, 3, 9]).relu6(), i([0, 3, 6])],
    [() => I([1, 2]).mean(), f([1.5], [])],
    [() => I([1, 4]).reciprocal(), f([1, 0.25])],
  ],
  'booleans and casts': [
    [() => F([0.25, 0, -3, 256, -0, NaN]).cast('bool'), b([1, 0, 1, 1, 0, 1])],
    [() => I([256, 0, MIN, 65536]).cast('bool'), b([1, 0, 1, 1])],
    [() => F([-1.9, 1.9, -0.5]).cast('int32'), i([-1, 1, 0])],
    [() => I([BIG]).toFloat().toInt(), i([BIG - 1])],
    [
      () =>
        B([
          [1, 0, 1],
          [1, 1, 1],
        ]).min(1),
      b([0, 1]),
    ],
    [() => B([1, 1, 0, 1, 1, 1]).all(), b([0], [])],
    [() => tf.ones([300], 'bool').sum(), i([300], [])],
    [() => tf.ones([256], 'bool').any(), b([1], [])],
    [() => tf.fill([2], 256, 'bool'), b([1, 1])],
  ],
  'remainders and rounding': [
    [() => F([-7, 7, -7, 7.5]).mod([3, -3, -3, 2]), f([2, -2, -1, 1.5])],
    [() => I([-7, 7, -7, MIN]).mod(I([3, -3, -3, -1])), i([2, -2, -1, 0])],
    [() => F([-7.5, 1e12]).floorDiv(2), f([-4, 5e11])],
    [() => F([-1e-20, 1e-20, -1e-40]).floorDiv(F([1e20, 1e20, 2])), f([-1, 0, -1])],
    [() => F([-0, -0, -0]).sum(0, true).reciprocal(), f([Infinity])],
    [() => F([0.5, 1.5, 2.5, -1.5, -2.5, 8388609]).round(), f([0, 2, 2, -2, -2, 8388609])],
  ],
};

module.exports = integers;
