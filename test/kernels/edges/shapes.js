// Edge cases of shapes, indices and strings.
const { runKernel, tf } = require('../support');
const { MAX, MIN, INF, F, I, B, R, Z, gradient, f, i, b, s, c } = require('./helpers');

const shapes = {
  'empty tensors': [
    [() => Z(2, 0).max(1), f([-INF, -INF])],
    [() => Z(0, 2).toInt().min(0), i([MAX, MAX])],
    [() => Z(2, 0).toBool().all(1), b([1, 1])],
    [() => Z(2, 0).toBool().any(1), b([0, 0])],
    [() => Z(2, 0).prod(1), f([1, 1])],
    [() => Z(2, 0).sum(1), f([0, 0])],
    [() => Z(0).mean(), f([NaN], [])],
    [() => Z(2, 0).argMax(1), /ArgMax: .*empty/],
    [() => tf.concat([Z(0, 2), R(2, 2)]), f([1, 2, 3, 4], [2, 2])],
    [() => Z(2, 0).matMul(Z(0, 1)), f([0, 0], [2, 1])],
    [() => Z(0, 3).softmax().cumsum(1).transpose(), f([], [3, 0])],
    [() => Z(0).pad([[1, 1]], 5), f([5, 5])],
    [() => R(3, 2).gather(I([])), f([], [0, 2])],
    [() => tf.conv2d(R(1, 4, 2, 1), R(3, 3, 1, 1), 1, 'valid'), f([], [1, 2, 0, 1])],
    [() => tf.conv2d(R(1, 6, 2, 2), R(3, 3, 2, 2), 2, 'valid'), f([], [1, 2, 0, 2])],
    [() => tf.maxPool(Z(0, 4, 4, 1), 2, 2, 'same'), f([], [0, 2, 2, 1])],
    [() => tf.image.nonMaxSuppression(Z(0, 4), Z(0), 5), i([])],
  ],
  broadcasting: [
    [() => R(2, 1, 1, 2).matMul(R(1, 3, 2, 1)), f([5, 11, 17, 11, 25, 39], [2, 3, 1, 1])],
    [() => R(2, 1, 2, 1).matMul(R(2, 2, 2, 1), true), f([5, 11, 39, 53], [2, 2, 1, 1])],
    [() => tf.complex([[1], [2]], [[3], [4]]).add(tf.complex([1, 2], [3, 4])), c([2, 6, 3, 7, 3, 7, 4, 8], [2, 2])],
    [() => tf.where(B([1]), R(1, 2, 3), R(1, 2, 3).neg()), f([1, 2, 3, 4, 5, 6], [1, 2, 3])],
    [() => R(2, 3).div([[2], [-4]]), f([0.5, 1, 1.5, -1, -1.25, -1.5], [2, 3])],
    [
      () => tf.batchNorm(R(1, 2, 1, 3), F([1, 10], [1, 2, 1, 1]), F([1, 4], [1, 2, 1, 1]), undefined, undefined, 0),
      f([0, 1, 2, -3, -2.5, -2], [1, 2, 1, 3]),
    ],
    [
      () =>
        R(2, 2)
          .neg()
          .prelu([[2], [3]]),
      f([-2, -4, -9, -12], [2, 2]),
    ],
    [() => tf.fused.matMul({ a: R(2, 1), b: R(1, 2), bias: F([[10], [20]]) }), f([11, 12, 22, 24], [2, 2])],
    [
      () =>
        tf.fused.conv2d({
          x: R(1, 1, 1, 2),
          filter: R(1, 1, 1, 2),
          strides: 1,
          pad: 'same',
          dataFormat: 'NCHW',
          bias: F([10, 20]),
        }),
      f([11, 12, 22, 24], [1, 2, 1, 2]),
    ],
  ],
  'high rank': [
    [
      () => R(1, 2, 1, 1, 1, 2).tile([1, 1, 2, 1, 1, 2]),
      f([1, 2, 1, 2, 1, 2, 1, 2, 3, 4, 3, 4, 3, 4, 3, 4], [1, 2, 2, 1, 1, 4]),
    ],
    [
      () => R(2, 1, 2, 1, 1, 1, 2).add(R(1, 2, 1, 1, 1, 1, 1)),
      f([2, 3, 4, 5, 3, 4, 5, 6, 6, 7, 8, 9, 7, 8, 9, 10], [2, 2, 2, 1, 1, 1, 2]),
    ],
    [
      () =>
        R(...Array(16).fill(2))
          .transpose()
          .flatten()
          .slice(0, 3),
      f([1, 32769, 16385]),
    ],
    [() => R(2, 1, 2, 1, 2, 1, 2, 1).sum([0, 1, 3, 4, 5, 7]), f([24, 28, 40, 44], [2, 2])],
  ],
  'slices and gathers': [
    [() => R(3, 4).gather(I([[3], [0], [2]]), 1, 1), f([4, 5, 11], [3, 1])],
    [() => R(2, 3).stridedSlice([0, 0, 1], [0, 2, 3], [1, 1, 1], 0, 0, 0, 1, 0), f([2, 3, 5, 6], [1, 2, 2])],
    [() => R(5).stridedSlice([9], [-9], [-2]), f([5, 3, 1])],
    [() => tf.oneHot(I(43), 86).toFloat().argMax(), i([43], [])],
    [() => R(2, 2).cumsum(-2), f([1, 2, 4, 6], [2, 2])],
    [() => tf.split(R(4), [-1, 1])[0], f([1, 2, 3])],
    [() => tf.einsum('ab,cb->ca', R(2, 3), R(2, 3).add(1)), f([20, 47, 38, 92], [2, 2])],
    [() => tf.einsum('ibj,jb->b', R(2, 2, 3), tf.ones([3, 2])), f([30, 48])],
    [() => tf.einsum('ijk,kb->bi', R(2, 2, 3), tf.ones([3, 1])), f([21, 57], [1, 2])],
    [() => gradient((x) => x.gather(I([2, 0, 2])), R(3, 2)), f([1, 1, 0, 0, 2, 2], [3, 2])],
    [() => tf.denseBincount(I([1, 1, 9]), Z(0), 3, true), f([0, 1, 0])],
    [() => tf.tensor(new Float32Array([9, 9, 1, 2, 3, 9]).subarray(2, 5)).add(1), f([2, 3, 4])],
  ],
  'indices out of range': [
    [() => R(3, 2).gather(I([7])), /GatherV2: the index value 7 is not in \[0, 2\], at indices\[0\]/],
    [() => tf.gatherND(R(2, 2), I([[0, 3]])), /GatherNd: .* 3 is not in \[0, 1\]/],
    [() => tf.gatherND(R(2, 2), I([[1, -1]])), /GatherNd: .* -1 is not in/],
    [() => tf.scatterND(I([[0, 2]]), [1], [2, 2]), /ScatterNd: .* 2 is not in/],
    [() => tf.tensorScatterUpdate(R(2), I([[MIN]]), [1]), /TensorScatterUpdate: .* is not in/],
    [() => tf.sparseToDense(I([3]), [1], [3]), /SparseToDense: .*sparseIndices\[0\]/],
    [() => tf.unsortedSegmentSum(R(2), I([0, 2]), 2), /UnsortedSegmentSum: .*segmentIds\[1\]/],
    [() => tf.bincount(I([-1]), [], 2), /Bincount: .*x\[0\]/],
    [() => tf.image.cropAndResize(R(1, 2, 2, 1), [[0, 0, 1, 1]], I([1]), [1, 1]), /CropAndResize: .*boxInd\[0\]/],
    [() => tf.oneHot(I([-1, 2]), 2), i([0, 0, 0, 0], [2, 2])],
    [() => tf.unsortedSegmentSum(R(2), I([MIN, 0]), 1), f([2])],
    [
      () =>
        tf.denseBincount(
          I([
            [MAX, 2],
            [0, MAX],
          ]),
          Z(0),
          2,
        ),
      f([0, 0, 1, 0], [2, 2]),
    ],
  ],
  strings: [
    [() => tf.tile(['a', 'bc'], [2]), s(['a', 'bc', 'a', 'bc'])],
    [
      () => runKernel('GatherV2', { x: tf.tensor(['a', 'b', 'c', 'é'], [2, 2]), indices: I([1]) }, { axis: 1 }),
      s(['b', 'é'], [2, 1]),
    ],
    [() => runKernel('PadV2', { x: tf.tensor(['a']) }, { paddings: [[1, 0]] }), s(['', 'a'])],
    [() => tf.string.stringToHashBucketFast(['abé'.repeat(32)], 1000003), i([242921])],
    [() => tf.less(['a', 'b', '😀'], '\uffff'), b([1, 1, 0])],
    [() => tf.string.staticRegexReplace(['ab'], '(a)(b)', '\\2\\1'), s(['ba'])],
  ],
};

module.exports = shapes;
