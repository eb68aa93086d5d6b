// Generators of valid random calls that together cover every kernel. Each takes a `Random` and returns tensors. They
// avoid the defects of TF.js's cpu backend, so that it can be the reference, and the fuzzer mutates them.
module.exports = { ...require('./elementwise'), ...require('./reductions'), ...require('./indexing') };
