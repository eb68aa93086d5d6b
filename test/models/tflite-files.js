// Encodes the small TFLite model of the tests. The field indices are those of schema.fbs.

/**
 * Returns the FlatBuffer of the table `root`. A table is an object of fields by index. A field is an integer, a string,
 * a typed array, a table or an array of tables, and takes one 32-bit word.
 */
function encodeFlatBuffer(root, identifier) {
  const words = [];
  const appendBytes = (bytes) => {
    const padded = new Uint32Array(Math.floor(bytes.length / 4) + 1);
    new Uint8Array(padded.buffer).set(bytes);
    words.push(...padded);
  };
  /** Appends `value`, and stores the offset to it in the word at `index`. */
  const appendReferenced = (index, value) => {
    const isTable = value.length === undefined;
    const fields = isTable ? Object.assign([], value) : value;
    const vtableIndex = words.length;
    if (isTable) {
      const fieldOffsets = Array.from(fields, (field, fieldIndex) => (field === undefined ? 0 : 4 + 4 * fieldIndex));
      const sizes = [4 + 2 * fields.length, 4 + 4 * fields.length];
      appendBytes(new Uint8Array(Uint16Array.of(...sizes, ...fieldOffsets).buffer));
    }
    words[index] = 4 * (words.length - index);
    words.push(isTable ? 4 * (words.length - vtableIndex) : value.length);
    if (!Array.isArray(fields)) {
      appendBytes(typeof value === 'string' ? new TextEncoder().encode(value) : new Uint8Array(value.buffer));
      return;
    }
    const startIndex = words.length;
    words.push(...Array.from(fields, (field) => (typeof field === 'number' ? field : 0)));
    fields.forEach((field, offset) => typeof field !== 'number' && appendReferenced(startIndex + offset, field));
  };
  words.push(0, new Uint32Array(new TextEncoder().encode(identifier).buffer)[0]);
  appendReferenced(0, root);
  return new Uint8Array(Uint32Array.from(words).buffer);
}

const [FLOAT32, UINT8] = [0, 3];
const [ADD, DEQUANTIZE, QUANTIZE] = [0, 6, 114];

/**
 * Returns a model of any batch size that adds the float32 `offsets` to the quantized `pixels`. Its outputs are `sums` and
 * their quantized form `scores`. Its signature has other keys for those tensors.
 */
function encodeQuantizedAddModel() {
  const quantization = { 2: Float32Array.of(0.5), 3: BigInt64Array.of(128n) };
  const types = { pixels: UINT8, offsets: FLOAT32, values: FLOAT32, sums: FLOAT32, scores: UINT8 };
  const tensors = Object.entries(types).map(([name, type]) => ({
    ...{ 0: Int32Array.of(1, 2), 1: type, 3: name, 7: Int32Array.of(-1, 2) },
    ...(type === UINT8 && { 4: quantization }),
  }));
  const operators = [
    { 0: 0, 1: Int32Array.of(0), 2: Int32Array.of(2) },
    { 0: 1, 1: Int32Array.of(2, 1), 2: Int32Array.of(3) },
    { 0: 2, 1: Int32Array.of(3), 2: Int32Array.of(4) },
  ];
  const subgraph = { 0: tensors, 1: Int32Array.of(0, 1), 2: Int32Array.of(3, 4), 3: operators };
  const operatorCodes = [DEQUANTIZE, ADD, QUANTIZE].map((code) => ({ 0: code, 3: code }));
  const mapTensors = (...indices) => indices.map((index) => ({ 0: `key${index}`, 1: index }));
  const signature = { 0: mapTensors(1, 0), 1: mapTensors(4, 3), 2: 'serving_default' };
  return encodeFlatBuffer({ 0: 3, 1: operatorCodes, 2: [subgraph], 4: [{}], 7: [signature] }, 'TFL3');
}

module.exports = { encodeQuantizedAddModel };
