// Linear algebra, special functions, random numbers, audio and bit manipulation.
const { bytes, floats, ints, longs, strings } = require('../saved-graphs');

const square = floats([
  [1, 2],
  [3, -4],
]);
const symmetric = floats([
  [4, 1],
  [1, 3],
]);
const tall = floats([
  [1, 2],
  [3, -4],
  [0, 5],
]);
const column = floats([[1], [2]]);
const probabilities = floats([0.001, 0.4, 0.9]);
const integers = ints([5, -7, 2 ** 31 - 1]);
const seed = ints([3, 4]);
/** Two samples of one channel at 8000 Hz. */
const wavFile = strings(
  Buffer.from(
    '524946462800000057415645666d74201000000001000100401f0000803e000002001000646174610400000000400080',
    'hex',
  ),
);

module.exports = [
  ['MatrixInverse', [square], { adjoint: true }, [floats([0.4, 0.3, 0.2, -0.1], [2, 2])]],
  [
    'MatrixInverse',
    [
      floats([
        [1, 2],
        [2, 4],
      ]),
    ],
    {},
    /the matrix is not invertible/,
  ],
  ['MatrixDeterminant', [square], {}, [floats(-10)]],
  ['MatrixDeterminant', [tall], {}, /expected square matrices, got 3 rows and 2 columns/],
  ['LogMatrixDeterminant', [square], {}, [floats(-1), floats(2.30259)]],
  ['Lu', [square], {}, [floats([3, -4, 0.333333, 3.33333], [2, 2]), ints([1, 0])]],
  ['Cholesky', [symmetric], {}, [floats([2, 0, 0.5, 1.65831], [2, 2])]],
  ['MatrixSolve', [square, column], {}, [floats([0.8, 0.1], [2, 1])]],
  ['MatrixTriangularSolve', [square, column], { lower: false, adjoint: true }, [floats([1, -0], [2, 1])]],
  [
    'Qr',
    [tall],
    { full_matrices: true },
    [
      floats([-0.316228, 0.507092, -0.801784, -0.948683, -0.169031, 0.267261, 0, 0.845154, 0.534523], [3, 3]),
      floats([-3.16228, 3.16228, 0, 5.91608, 0, 0], [3, 2]),
    ],
  ],
  ['Svd', [tall], { compute_uv: false }, [floats([6.90331, 2.71005])]],
  ['SelfAdjointEigV2', [symmetric], { compute_v: false }, [floats([2.38197, 4.61803])]],
  [
    'MatrixDiagV3',
    [floats([1, 2]), ints(1), ints(-1), ints(-1), floats(9)],
    {},
    [floats([9, 1, 9, 9, 9, 2, 9, 9, 9], [3, 3])],
  ],
  [
    'MatrixDiagPartV3',
    [tall, ints([-1, 1]), floats(9)],
    { align: 'LEFT_RIGHT' },
    [floats([2, 9, 1, -4, 3, 5], [3, 2])],
  ],
  ['MatrixSetDiagV3', [tall, floats([7, 8]), ints(-1)], {}, [floats([1, 2, 7, -4, 0, 8], [3, 2])]],
  ['DiagPart', [square], {}, [floats([1, -4])]],
  ['Cross', [probabilities, floats([1, 2, 3])], {}, [floats([-0.6, 0.897, -0.398])]],
  ['Lgamma', [floats([0.5, -2.5, 30])], {}, [floats([0.572365, -0.0562437, 71.257])]],
  ['Digamma', [floats([0.5, -2.5, 30])], {}, [floats([-1.96351, 1.10316, 3.38444])]],
  ['Erfinv', [probabilities], {}, [floats([0.000886269, 0.370807, 1.16309])]],
  ['Ndtri', [probabilities], {}, [floats([-3.09023, -0.253347, 1.28155])]],
  ['Xlogy', [floats([0, 2]), floats([0, 3])], {}, [floats([0, 2.19722])]],
  ['L2Loss', [square], {}, [floats(15)]],
  [
    'SoftmaxCrossEntropyWithLogits',
    [
      square,
      floats([
        [0.5, 0.5],
        [0, 1],
      ]),
    ],
    {},
    [floats([0.813262, 7.00091])],
  ],
  ['SparseSoftmaxCrossEntropyWithLogits', [square, ints([0, 1])], {}, [floats([1.31326, 7.00091])]],
  [
    'FakeQuantWithMinMaxArgs',
    [probabilities],
    { min: -0.25, max: 0.75, num_bits: 3 },
    [floats([0, 0.428571, 0.714286])],
  ],
  [
    'FakeQuantWithMinMaxVarsPerChannel',
    [square, floats([-1, -3]), floats([4, 1])],
    { num_bits: 3 },
    [floats([0.714286, 1.14286, 2.85714, -2.85714], [2, 2])],
  ],
  ['QuantizeAndDequantizeV2', [probabilities, floats(0), floats(0)], { num_bits: 3 }, [floats([0, 0.3, 0.9])]],
  [
    'QuantizeAndDequantizeV4',
    [square, floats([-1, -3]), floats([4, 1])],
    { num_bits: 3, axis: 0, narrow_range: true },
    [floats([1.33333, 2, 2.66667, -4], [2, 2])],
  ],
  ['StatelessRandomUniform', [ints([3]), seed], {}, [floats([0.243287, 0.983506, 0.220417])]],
  [
    'StatelessTruncatedNormal',
    [ints([6]), seed],
    {},
    [floats([-0.173934, 1.67235, 0.34817, -1.70389, 0.638519, -1.30992])],
  ],
  ['StatelessRandomUniformInt', [ints([5]), seed, ints(-3), ints(90)], {}, [ints([43, 37, 36, 15, 54])]],
  ['StatelessMultinomial', [tall, ints(4), seed], {}, [longs([1, 1, 0, 1, 0, 0, 0, 0, 1, 1, 1, 1], [3, 4])]],
  [
    'DecodeWav',
    [wavFile],
    { desired_channels: 2, desired_samples: 3 },
    [floats([0.5, 0.5, -1, -1, 0, 0], [3, 2]), ints(8000)],
  ],
  ['DecodeWav', [strings('RIFF....WAVEfmt ....')], {}, /the WAV file has no complete "fmt " chunk/],
  [
    'AudioSpectrogram',
    [floats([1, 0, -2, 3, 0.5], [5, 1])],
    { window_size: 3, stride: 2, magnitude_squared: true },
    [floats([2.25, 2.25, 2.25, 6.89062, 5.20312, 3.51562], [1, 2, 3])],
  ],
  [
    'Mfcc',
    [floats([1, 2, 9, 4, 5, 3, 1, 7, 2], [1, 1, 9]), ints(8000)],
    { filterbank_channel_count: 3, dct_coefficient_count: 2 },
    [floats([3.00023, -0.747045], [1, 1, 2])],
  ],
  ['BitwiseXor', [integers, ints(-3)], {}, [ints([-8, 4, -2147483646])]],
  ['Invert', [bytes([0, 7])], {}, [bytes([255, 248])]],
  ['LeftShift', [integers, ints([2, 1, 31])], {}, [ints([20, -14, -2147483648])]],
  ['RightShift', [integers, ints([2, 1, 31])], {}, [ints([1, -4, 0])]],
];
