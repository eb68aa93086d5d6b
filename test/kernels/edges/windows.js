// Edge cases of convolutions, pools and images.
const { runKernel, tf } = require('../support');
const { MIN, INF, F, I, R, Z, gradient, f, i, transform, IDENTITY, SHIFT } = require('./helpers');

const windows = {
  'padding and strides': [
    [() => tf.conv2d(R(1, 3, 4, 1), R(2, 1, 1, 1), [4, 2], 'same'), f([11, 17], [1, 1, 2, 1])],
    [() => tf.conv1d(R(1, 1, 3), R(1, 3, 2), 3, 0, 'NWC', 1, 'floor'), f([22, 28], [1, 1, 2])],
    [() => tf.conv2d(R(1, 1, 4, 1), R(1, 2, 1, 1), [1, 2], 0), f([5, 11], [1, 1, 2, 1])],
    [() => tf.conv3d(R(1, 6, 1, 1, 1), R(1, 1, 1, 1, 1), 3, 'same'), f([1, 4], [1, 2, 1, 1, 1])],
    [() => tf.maxPool(R(1, 4, 5, 1), 1, [3, 2], 'valid'), f([1, 3, 5, 16, 18, 20], [1, 2, 3, 1])],
    [() => tf.maxPool(R(1, 3, 3, 1), 2, 2, 1, 'floor'), f([1, 3, 7, 9], [1, 2, 2, 1])],
    [() => tf.avgPool(R(1, 1, 3, 1), [1, 2], 2, 'same'), f([1.5, 3], [1, 1, 2, 1])],
    [() => gradient((x) => tf.avgPool(x, [1, 2], 2, 'same'), R(1, 1, 3, 1)), f([0.5, 0.5, 1], [1, 1, 3, 1])],
  ],
  'channels first': [
    [() => tf.conv2d(R(1, 2, 3, 3), R(2, 2, 2, 1), 1, 'valid', 'NCHW'), f([316, 352, 424, 460], [1, 1, 2, 2])],
    [() => tf.depthwiseConv2d(R(1, 2, 1, 3), R(1, 2, 2, 1), 1, 'valid', 'NCHW'), f([7, 11, 28, 34], [1, 2, 1, 2])],
    [() => tf.depthToSpace(R(1, 4, 1, 2), 2, 'NCHW'), f([1, 3, 2, 4, 5, 7, 6, 8], [1, 1, 2, 4])],
    [
      () =>
        runKernel(
          'MaxPool3D',
          { x: R(1, 2, 2, 1, 1) },
          { filterSize: [2, 1, 1], strides: 1, pad: 'valid', dataFormat: 'NCDHW' },
        ),
      f([2, 4], [1, 2, 1, 1, 1]),
    ],
  ],
  'transposed convolutions and filter gradients': [
    [
      () => tf.conv2dTranspose(R(1, 2, 2, 2), R(2, 2, 3, 2), [1, 4, 4, 3], 2, 'same').slice([0, 3]),
      f([149, 171, 193, 215, 237, 259, 203, 233, 263, 293, 323, 353], [1, 1, 4, 3]),
    ],
    [
      () => tf.conv2dTranspose(R(1, 1, 2, 1), R(1, 1, 1, 1), [1, 1, 5, 1], 3, 'valid'),
      f([1, 0, 0, 2, 0], [1, 1, 5, 1]),
    ],
    ...['conv2d', 'depthwiseConv2d'].map((name) => [
      () => gradient((filter) => tf[name](R(1, 3, 3, 1), filter, 1, 'valid'), R(2, 2, 1, 1)),
      f([12, 16, 24, 28], [2, 2, 1, 1]),
    ]),
  ],
  'initial values': [
    [() => tf.dilation2d(R(1, 2, 3, 1).neg(), Z(2, 2, 1), 1, 'valid'), f([-1, -2], [1, 1, 2, 1])],
    [() => tf.dilation2d(F([-1e30], [1, 1, 1, 1]), Z(2, 2, 1), 1, 'same'), f([-1e30], [1, 1, 1, 1])],
    [() => tf.maxPool(F([-INF, -3e38], [1, 1, 2, 1]), 2, 1, 'same'), f([-3e38, -3e38], [1, 1, 2, 1])],
    [() => tf.maxPool3d(R(1, 2, 1, 1, 1).neg(), 3, 1, 'same'), f([-1, -1], [1, 2, 1, 1, 1])],
    [() => tf.maxPoolWithArgmax(F([-INF, -INF], [1, 1, 2, 1]), 1, 1, 'same').indexes, i([0, 1], [1, 1, 2, 1])],
    [() => F([-INF, -INF]).max(), f([-INF], [])],
    [() => I([MIN, MIN]).argMax(), i([0], [])],
  ],
  images: [
    [() => transform(R(1, 2, 2, 1), [IDENTITY], -1, [3, 3]), f([1, 2, -1, 3, 4, -1, -1, -1, -1], [1, 3, 3, 1])],
    [() => transform(R(1, 2, 3, 1), [SHIFT]), f([2, 3, 0, 5, 6, 0], [1, 2, 3, 1])],
    [() => transform(R(2, 1, 3, 1), [IDENTITY, SHIFT]), f([1, 2, 3, 5, 6, 0], [2, 1, 3, 1])],
    [() => transform(R(2, 1, 3, 1), [SHIFT]), f([2, 3, 0, 5, 6, 0], [2, 1, 3, 1])],
    [
      () => tf.image.resizeBilinear(R(1, 2, 2, 1), [3, 4], false, true),
      f([1, 1.25, 1.75, 2, 2, 2.25, 2.75, 3, 3, 3.25, 3.75, 4], [1, 3, 4, 1]),
    ],
    [() => tf.image.cropAndResize(R(1, 1, 30, 1), [[0, 0, 1, 1]], I([0]), [1, 8]).max(), f([30], [])],
    [
      () =>
        tf.image.nonMaxSuppression(
          [
            [0, 0, 1, 1],
            [2, 2, 3, 3],
            [1, 1, 0, 0],
          ],
          [3, 2, 1],
          3,
          0,
        ),
      i([0, 1]),
    ],
  ],
};

module.exports = windows;
