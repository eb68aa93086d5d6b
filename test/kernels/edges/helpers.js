const { tf } = require('../support');

const [MAX, MIN, BIG, INF] = [2 ** 31 - 1, -(2 ** 31), 2 ** 24 + 1, Infinity];

/** Shorthand for inputs of dtype float32, int32 and bool. */
const F = (values, shape) => tf.tensor(values, shape, 'float32');
const I = (values, shape) => tf.tensor(values, shape, 'int32');
const B = (values, shape) => tf.tensor(values, shape, 'bool');
/** The floats from 1 up, in `shape`. */
const R = (...shape) => tf.range(1, tf.util.sizeFromShape(shape) + 1).reshape(shape);
const Z = (...shape) => tf.zeros(shape);
const gradient = (f, x) => tf.grad((x) => f(x).sum())(x);

const createExpectation =
  (dtype) =>
  (values, shape = [values.length]) => ({ dtype, values, shape });
/** Shorthand for expected results, by the first letter of their dtype. */
const [f, i, b, s, c] = ['float32', 'int32', 'bool', 'string', 'complex64'].map(createExpectation);

const transform = (image, matrices, ...rest) => tf.image.transform(image, F(matrices), 'nearest', 'constant', ...rest);
const [IDENTITY, SHIFT] = [
  [1, 0, 0, 0, 1, 0, 0, 0],
  [1, 0, 1, 0, 1, 0, 0, 0],
];

module.exports = { MAX, MIN, BIG, INF, F, I, B, R, Z, gradient, f, i, b, s, c, transform, IDENTITY, SHIFT };
