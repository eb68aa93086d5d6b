const tf = require('../..');
const { toPlainTensor } = require('../models/support');

const createInputs = (builder) => builder.inputs.map(({ values, shape, dtype }) => tf.tensor(values, shape, dtype));

/** Returns the outputs of `model` for the inputs of `builder`, as plain tensors. */
function predictPlain(model, builder) {
  let outputs;
  tf.tidy(() => void (outputs = [model.predict(createInputs(builder))].flat().map(toPlainTensor)));
  return outputs;
}

module.exports = { createInputs, predictPlain };
