// Edge cases by category: an expression, and the shape, dtype and values that TensorFlow or NumPy returns for it.
// A regular expression instead of those is the expected error.
module.exports = { ...require('./integers'), ...require('./floats'), ...require('./shapes'), ...require('./windows') };
