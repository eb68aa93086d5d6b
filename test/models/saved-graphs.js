// Writes SavedModels. The field numbers are those of TensorFlow's `.proto` files.
const fs = require('node:fs');
const path = require('node:path');
const { BinaryWriter, WireType } = require('@bufbuild/protobuf/wire');
const tf = require('../..');
const { createTempDirectory } = require('../node/support');

/** For each dtype: its value in TensorFlow's enum, the field of `TensorProto` for its elements, and TF.js's dtype. */
const DATA_TYPES = {
  DT_FLOAT: [1, 5, 'float32'],
  DT_INT32: [3, 7, 'int32'],
  DT_UINT8: [4, 7, 'int32'],
  DT_STRING: [7, 8, 'string'],
  DT_INT64: [9, 10, 'int32'],
  DT_BOOL: [10, 11, 'bool'],
};

/** For each dtype, a function that describes a tensor, given nested arrays and, if they are empty, its shape. */
const [floats, ints, bytes, strings, longs, bools] = Object.keys(DATA_TYPES).map((type) => (value, shape) => {
  const tensor = tf.tensor(value, shape, DATA_TYPES[type][2]);
  return { type, tensor };
});

/** Encodes `fields` as `[number, value]` pairs. A number is a float, a bigint is a varint, and an array a message. */
function encodeMessage(fields) {
  const writer = new BinaryWriter();
  for (const [number, value] of fields) {
    if (typeof value === 'number') writer.tag(number, WireType.Bit32).float(value);
    else if (typeof value === 'bigint') writer.tag(number, WireType.Varint).int64(value);
    else
      writer
        .tag(number, WireType.LengthDelimited)
        .bytes(Array.isArray(value) ? encodeMessage(value) : Buffer.from(value));
  }
  return writer.finish();
}

/** Returns the fields of a repeated field `number` with `values`. */
const repeatField = (number, values) => Array.from(values, (value) => [number, value]);

/** Returns the fields of a message whose fields 1, 2 and so on are `values`. */
const numberFields = (...values) => values.map((value, index) => [index + 1, value]);

const encodeType = (type) => BigInt(DATA_TYPES[type][0]);
const encodeShape = (dims) => dims.map((dim) => [2, numberFields(BigInt(dim))]);

function encodeTensor({ type, tensor }) {
  const stored = tensor.dtype === 'string' ? tf.backend().readSync(tensor.dataId) : Array.from(tensor.dataSync());
  const elements = ['int32', 'bool'].includes(tensor.dtype) ? stored.map(BigInt) : stored;
  return [...numberFields(encodeType(type), encodeShape(tensor.shape)), ...repeatField(DATA_TYPES[type][1], elements)];
}

/** Returns the field of `AttrValue`, or of its list, for `value`. A shape is `{ dims }`. */
function encodeAttribute(value) {
  if (Array.isArray(value)) return [1, value.map(encodeAttribute)];
  if (typeof value === 'string') return value in DATA_TYPES ? [6, encodeType(value)] : [2, value];
  if (typeof value === 'boolean') return [5, BigInt(value)];
  if (typeof value === 'number') return Number.isInteger(value) ? [3, BigInt(value)] : [4, value];
  return value.dims ? [7, encodeShape(value.dims)] : [8, encodeTensor(value)];
}

function encodeNode([name, op, inputs = [], attributes = {}]) {
  const entries = Object.entries(attributes).map(([key, value]) => numberFields(key, [encodeAttribute(value)]));
  return [...numberFields(name, op), ...repeatField(3, inputs), ...repeatField(5, entries)];
}

/** Encodes each of `tensors`, which are keyed by their names in the graph, as the map field `number` of a signature. */
function encodeEndpoints(number, tensors) {
  const encodeInfo = (name, { type, tensor }) => numberFields(name, encodeType(type), encodeShape(tensor.shape));
  return Object.entries(tensors).map(([name, tensor]) => [number, numberFields(name, encodeInfo(name, tensor))]);
}

/**
 * Writes a SavedModel to a temporary directory of the test `t`, and returns that directory.
 * - `nodes`: each is `[name, op, inputs, attributes]`.
 * - `constants`, `inputs`, `outputs`: tensors by name. Of the last two, only the dtypes and shapes are used.
 * - `assets`: maps the name of a string placeholder to a file name in the directory `assets`.
 * - `mainOp`: the name of the node to run when the model is loaded.
 */
function writeSavedModel(t, { nodes, constants = {}, inputs = {}, outputs, assets = {}, mainOp }) {
  const allNodes = [
    ...Object.entries(constants).map(([name, value]) => [name, 'Const', [], { value, dtype: value.type }]),
    ...Object.entries(inputs).map(([name, { type }]) => [name, 'Placeholder', [], { dtype: type }]),
    ...Object.keys(assets).map((name) => [name, 'Placeholder', [], { dtype: 'DT_STRING' }]),
    ...nodes,
  ];
  const metaGraph = [
    ...numberFields([[4, 'serve']], repeatField(1, allNodes.map(encodeNode))),
    ...(mainOp ? [[4, numberFields('saved_model_main_op', numberFields(numberFields(mainOp)))]] : []),
    [5, numberFields('serving_default', [...encodeEndpoints(1, inputs), ...encodeEndpoints(2, outputs)])],
    ...Object.entries(assets).map(([name, fileName]) => [6, numberFields(numberFields(`${name}:0`), fileName)]),
  ];
  const directory = path.join(createTempDirectory(t), 'model');
  fs.mkdirSync(path.join(directory, 'assets'), { recursive: true });
  fs.writeFileSync(path.join(directory, 'saved_model.pb'), encodeMessage([[2, metaGraph]]));
  return directory;
}

module.exports = { bools, bytes, encodeMessage, floats, ints, longs, numberFields, strings, writeSavedModel };
