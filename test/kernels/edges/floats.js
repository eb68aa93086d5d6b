// Edge cases of floats and complex numbers.
const { runKernel, tf } = require('../support');
const { INF, F, I, R, f, i, b, c } = require('./helpers');

const floats = {
  'NaN and infinities': [
    [() => F([1, 1, -1, NaN]).pow([NaN, INF, INF, 0]), f([1, 1, 1, 1])],
    [() => F([-9, -2, -2]).pow([0.5, 3, 2]), f([NaN, -8, 4])],
    [() => F([NaN, -INF, 2, NaN, 0]).isNaN(), b([1, 0, 0, 1, 0])],
    [() => F([NaN, INF, -INF, -0, 1e-45, 3.4e38]).isFinite(), b([0, 0, 0, 1, 1, 1])],
    [
      () =>
        F([
          [NaN, 1, 7],
          [1, NaN, 7],
          [1, 7, NaN],
        ]).max(1),
      f([NaN, NaN, NaN]),
    ],
    [
      () =>
        F([
          [NaN, 1],
          [1, 2],
        ]).min(0),
      f([NaN, 1]),
    ],
    [() => F([NaN, 3]).maximum([3, NaN]), f([NaN, NaN])],
    [() => F([NaN, 3]).minimum([3, NaN]), f([NaN, NaN])],
    [() => F([NaN, -5, 5]).clipByValue(-1, 1), f([NaN, -1, 1])],
    [() => F([NaN, -INF, INF]).relu().relu6(), f([NaN, 0, 6])],
    [
      () =>
        F([
          [0.25, -1e9, -1e9],
          [1, 1, -INF],
        ]).softmax(),
      f([1, 0, 0, 0.5, 0.5, 0], [2, 3]),
    ],
    [
      () => F([NaN, INF, -INF, -0, 88.7, 88.8, -87, -110]).exp(),
      f([NaN, INF, 0, 1, 3.325977e38, INF, 1.6458115e-38, 0]),
    ],
    [() => F([NaN, -INF, -0, 1.8e19, 1.9e19, 1e-30]).square(), f([NaN, INF, 0, 3.24e38, INF, 0])],
    [
      () =>
        F([-INF, INF, 100])
          .sigmoid()
          .add(F([-INF, INF, 100]).tanh()),
      f([-1, 2, 2]),
    ],
    [() => tf.where([true, false], [1, NaN], [INF, 2]), f([1, 2])],
    [() => tf.unsortedSegmentSum(F([INF, 1]), I([0, 1]), 2), f([INF, 1])],
    [() => tf.fused.matMul({ a: [[NaN], [-1]], b: [[1]], activation: 'relu' }), f([NaN, 0], [2, 1])],
    [
      () => tf.conv2dTranspose(F([INF, 1], [1, 1, 2, 1]), R(1, 2, 1, 1), [1, 1, 4, 1], [1, 2], 'valid'),
      f([INF, INF, 1, 2], [1, 1, 4, 1]),
    ],
    [() => tf.unique([NaN, 0, NaN, -0]).indices, i([0, 1, 0, 1])],
  ],
  'signed zero': [
    [
      () => F([NaN, INF, -INF, 0, -0, -0.5, 8388607.5, -8388607.5, 3e9]).ceil(),
      f([NaN, INF, -INF, 0, -0, -0, 8388608, -8388607, 3e9]),
    ],
    [() => F([NaN, INF, -INF, 0, -0, 3e38]).neg(), f([NaN, -INF, INF, -0, 0, -3e38])],
    [() => F([-0, -0.25]).round(), f([-0, -0])],
    [() => F([-0]).sin().tanh().expm1().sqrt(), f([-0])],
    [
      () =>
        F([-0])
          .pad([[0, 1]], -0)
          .reciprocal(),
      f([-INF, -INF]),
    ],
  ],
  'range reduction': ['sin', 'cos', 'tan'].map((name, _, __, x = [1e6, 1e9, 3e12, 1e20, -3e38].map(Math.fround)) => [
    () => tf[name](x),
    f(x.map(Math[name])),
  ]),
  'long sums': [
    [() => tf.fill([1e6], 0.1).sum(), f([1e5], [])],
    [() => tf.fill([1e6, 2], 0.1).mean(0), f([0.1, 0.1])],
    [() => tf.unsortedSegmentSum(tf.fill([1e6], 0.1), tf.zeros([1e6], 'int32'), 1), f([1e5])],
    [() => tf.bincount(tf.zeros([2e7], 'int32'), [], 1), f([2e7])],
    [() => tf.avgPool(tf.fill([500, 501, 1], 0.1), 500, 1, 'valid'), f([0.1, 0.1], [1, 2, 1])],
    [() => tf.ones([2e7]).sum(), f([2e7], [])],
    [() => tf.fill([1e6], 0.1).cumsum().slice(999_999), f([1e5])],
    [() => tf.range(0, 1e5, 0.1).slice(999_999), f([99_999.9])],
    [() => tf.linspace(0, 1, 1e6).slice(999_999), f([1])],
  ],
  'complex numbers': [
    [() => tf.complex([1, 2], [5, -1]).mul(tf.complex([2, 0], [1, 3])), c([-3, 11, 3, 6], [2])],
    [() => tf.complex([3e30], [4e30]).abs(), f([5e30])],
    [() => tf.real(tf.spectral.rfft(F([3, 1, 4, 1, 5, 9]))), f([23, 2.5, -5.5, 1])],
    [
      () =>
        tf
          .complex([1, 2], [3, 4])
          .reverse()
          .pad([[0, 1]]),
      c([2, 4, 1, 3, 0, 0], [3]),
    ],
    ...[32768, 10007].map((length) => [
      (x = tf.range(0, length).sin()) =>
        tf.real(x.cast('complex64').fft().ifft()).flatten().sub(x).abs().max().less(1e-5),
      b([1], []),
    ]),
  ],
  'complex arithmetic': [
    [() => tf.complex([1, 3e30], [2, 4e30]).div(tf.complex([3, 1e30], [4, 2e30])), c([0.44, 0.08, 2.2, -0.4], [2])],
    [() => tf.complex([2], [-1]).div(tf.complex([0], [0])), c([INF, -INF], [1])],
    [() => tf.complex([1], [2]).square().neg(), c([3, -4], [1])],
    [() => tf.complex([1], [2]).pow(2), c([-3, 4], [1])],
    [() => tf.complex([1], [2]).exp(), c([-1.1312044, 2.4717267], [1])],
    [() => tf.complex([1e-20], [2e-20]).expm1(), c([1e-20, 2e-20], [1])],
    [() => runKernel('Sqrt', { x: tf.complex([-3], [-4]) }), c([1, -2], [1])],
    [() => runKernel('Tanh', { x: tf.complex([-1000], [0]) }), c([-1, 0], [1])],
    [() => tf.complex([3], [4]).sign(), c([0.6, 0.8], [1])],
    [() => tf.complex([1, 1], [2, 3]).equal(tf.complex([1], [2])), b([1, 0])],
    [() => tf.complex([1, 3], [2, 5]).sum(), c([4, 7], [])],
    [() => tf.complex([1, 3], [2, 5]).mean(), c([2, 3.5], [])],
    [() => tf.complex([1, 3], [2, 5]).prod(), c([-7, 11], [])],
    [() => tf.complex([1, 3], [2, 5]).cumsum(), c([1, 2, 4, 7], [2])],
    [() => tf.complex([1, 3], [2, 5]).cumprod(0, true, true), c([3, 5, 1, 0], [2])],
    [() => tf.complex([[1, 3]], [[2, 5]]).matMul(tf.complex([[1], [3]], [[2], [5]])), c([-19, 34], [1, 1])],
    [(z = tf.complex([[1, 3]], [[2, 5]])) => z.matMul(z, false, true), c([39, 0], [1, 1])],
    [(z = tf.complex([1, 3], [2, 5])) => tf.einsum('i,i->', z, z), c([-19, 34], [])],
    [() => tf.unsortedSegmentSum(tf.complex([1, 3], [2, 5]), I([1, 1]), 2), c([0, 0, 4, 7], [2])],
  ],
};

module.exports = floats;
