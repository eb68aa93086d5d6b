// Encodes the small ONNX models of the tests. The field numbers are those of onnx.proto.
const { BinaryWriter, WireType } = require('@bufbuild/protobuf/wire');

/** ONNX Runtime's names of the element types, by their numbers in `TensorProto.DataType`. */
const ELEMENT_TYPES = [
  ...[undefined, 'float32', 'uint8', 'int8', 'uint16', 'int16', 'int32', 'int64', 'string', 'bool', 'float16'],
  ...['float64', 'uint32', 'uint64'],
];

/** Encodes `fields`, each of which is a field number and an integer, a string or the bytes of a message. */
function encodeMessage(...fields) {
  const writer = new BinaryWriter();
  for (const [fieldNumber, value] of fields) {
    if (typeof value === 'number') writer.tag(fieldNumber, WireType.Varint).int64(value);
    else if (typeof value === 'string') writer.tag(fieldNumber, WireType.LengthDelimited).string(value);
    else writer.tag(fieldNumber, WireType.LengthDelimited).bytes(value);
  }
  return writer.finish();
}

const toFields = (fieldNumber, values) => values.map((value) => [fieldNumber, value]);

/** A dimension of `shape` is a size or a symbolic name. */
function encodeValueInfo([name, type, shape]) {
  const dims = shape.map((dim) => encodeMessage([typeof dim === 'number' ? 1 : 2, dim]));
  const tensorType = encodeMessage([1, ELEMENT_TYPES.indexOf(type)], [2, encodeMessage(...toFields(1, dims))]);
  return encodeMessage([1, name], [2, encodeMessage([1, tensorType])]);
}

/** `data` is a typed array, or the location of a file of external data. */
function encodeInitializer([name, type, shape, data]) {
  const header = [...toFields(1, shape), [2, ELEMENT_TYPES.indexOf(type)], [8, name]];
  if (typeof data !== 'string') return encodeMessage(...header, [9, new Uint8Array(data.buffer)]);
  return encodeMessage(...header, [13, encodeMessage([1, 'location'], [2, data])], [14, 1]);
}

function encodeNode([opType, inputs, outputs]) {
  return encodeMessage(...toFields(1, inputs), ...toFields(2, outputs), [4, opType]);
}

function encodeModel({ inputs, outputs, nodes, initializers = [] }) {
  const graph = encodeMessage(
    ...toFields(1, nodes.map(encodeNode)),
    ...toFields(5, initializers.map(encodeInitializer)),
    ...toFields(11, inputs.map(encodeValueInfo)),
    ...toFields(12, outputs.map(encodeValueInfo)),
  );
  return encodeMessage([1, 8], [7, graph], [8, encodeMessage([2, 18])]);
}

const EMBEDDINGS = Float32Array.of(1, 2, -3, 4, 5, -6);

/** Returns a model that looks up `ids` in `embeddings`: `rowCount` rows of 2 floats, or the name of their file. */
function encodeEmbeddingModel(embeddings = EMBEDDINGS, rowCount = 3) {
  return encodeModel({
    inputs: [
      ['ids', 'int64', ['length']],
      ['scale', 'float32', []],
    ],
    outputs: [
      ['vectors', 'float32', ['length', 2]],
      ['squares', 'int64', ['length']],
    ],
    initializers: [['embeddings', 'float32', [rowCount, 2], embeddings]],
    nodes: [
      ['Gather', ['embeddings', 'ids'], ['rows']],
      ['Mul', ['rows', 'scale'], ['vectors']],
      ['Mul', ['ids', 'ids'], ['squares']],
    ],
  });
}

/** Returns a model that transposes its input `x`, a matrix of `type`. */
function encodeTransposeModel(type) {
  return encodeModel({
    inputs: [['x', type, ['rows', 'columns']]],
    outputs: [['y', type, ['columns', 'rows']]],
    nodes: [['Transpose', ['x'], ['y']]],
  });
}

/** Returns a model that multiplies the square matrix `x` by itself `matmulCount` times. */
function encodeMatrixPowerModel(matmulCount) {
  const getName = (index) => (index === 0 ? 'x' : index === matmulCount ? 'y' : `power${index}`);
  return encodeModel({
    inputs: [['x', 'float32', ['size', 'size']]],
    outputs: [['y', 'float32', ['size', 'size']]],
    nodes: Array.from({ length: matmulCount }, (_, index) => ['MatMul', [getName(index), 'x'], [getName(index + 1)]]),
  });
}

module.exports = { EMBEDDINGS, encodeEmbeddingModel, encodeMatrixPowerModel, encodeModel, encodeTransposeModel };
