// Builds the JSON of TF.js graph models.
const tf = require('../..');

const TYPE_NAMES = {
  float32: 'DT_FLOAT',
  int32: 'DT_INT32',
  bool: 'DT_BOOL',
  complex64: 'DT_COMPLEX64',
  string: 'DT_STRING',
};

/** Returns the JSON form of the attribute `value`. An object is already in that form. */
function encodeAttribute(value) {
  const getKind = (element) => (typeof element === 'string' ? 's' : Number.isInteger(element) ? 'i' : 'f');
  const encodeValue = (element) =>
    typeof element === 'string' ? btoa(element) : Number.isInteger(element) ? String(element) : element;
  if (Array.isArray(value)) return { list: { [getKind(value[0] ?? 0)]: value.map(encodeValue) } };
  if (typeof value === 'object') return value;
  if (typeof value === 'boolean') return { b: value };
  return /^DT_/.test(value) ? { type: value } : { [getKind(value)]: encodeValue(value) };
}

function createNode(name, op, input = [], attributes = {}) {
  const attr = Object.fromEntries(Object.entries(attributes).map(([key, value]) => [key, encodeAttribute(value)]));
  return { name, op, input, attr };
}

function createPlaceholder(name, dtype = 'float32') {
  return createNode(name, 'Placeholder', [], { dtype: TYPE_NAMES[dtype] });
}

/** Creates a function whose `parameters` are float32, and whose `results` are tensors of `nodeDef`. */
function createFunction(name, parameters, nodeDef, results) {
  const outputArg = results.map((_, index) => ({ name: `result_${index}` }));
  const inputArg = parameters.map((name) => ({ name, type: 'DT_FLOAT' }));
  const ret = Object.fromEntries(results.map((result, index) => [`result_${index}`, result]));
  return { signature: { name, inputArg, outputArg }, nodeDef, ret };
}

/** Loads a model with `nodes`. Adds a `Const` to the main graph for each of `weights` that has no node. */
async function createGraphModel(nodes, weights = {}, { functions = [], ...artifacts } = {}) {
  const allNodes = [
    ...nodes,
    ...functions.flatMap(({ nodeDef }) => nodeDef),
    ...(artifacts.modelInitializer?.node ?? []),
  ];
  const constants = Object.keys(weights).filter((name) => !allNodes.some((node) => node.name === name));
  const modelTopology = {
    node: [...constants.map((name) => createNode(name, 'Const')), ...nodes],
    library: { function: functions },
    versions: {},
  };
  const { data: weightData, specs: weightSpecs } = await tf.io.encodeWeights(weights);
  return tf.loadGraphModelSync(tf.io.fromMemorySync({ modelTopology, weightData, weightSpecs, ...artifacts }));
}

module.exports = { createFunction, createGraphModel, createNode, createPlaceholder };
