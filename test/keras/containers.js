// Writers of the two container formats of Keras: zip archives, and HDF5 files in the original layout that h5py uses.
const zlib = require('node:zlib');

/** Returns the little-endian bytes of `fields`. Each is a buffer, a string, or a pair of a size in bytes and a number. */
function packFields(...fields) {
  const packField = (field) => {
    if (!Array.isArray(field)) return Buffer.from(field, 'latin1');
    const bytes = Buffer.alloc(8);
    bytes.writeBigInt64LE(BigInt(field[1]));
    return bytes.subarray(0, field[0]);
  };
  return Buffer.concat(fields.map(packField));
}

/** Returns a zip archive of `entries`, which maps each name to its contents. */
function encodeZip(entries, { isCompressed = false } = {}) {
  const [records, directory] = [[], []];
  for (const [name, contents] of Object.entries(entries)) {
    const data = isCompressed ? zlib.deflateRawSync(contents) : Buffer.from(contents);
    const sizes = packFields([4, zlib.crc32(contents)], [4, data.length], [4, Buffer.byteLength(contents)]);
    const header = packFields([2, 20], [2, 0], [2, isCompressed ? 8 : 0], [4, 0], sizes, [4, name.length]);
    directory.push(packFields('PK\x01\x02', [2, 20], header, [2, 0], [8, 0], [4, Buffer.concat(records).length], name));
    records.push(packFields('PK\x03\x04', header, name, data));
  }
  const [body, index, count] = [Buffer.concat(records), Buffer.concat(directory), [2, records.length]];
  return packFields(body, index, 'PK\x05\x06', [4, 0], count, count, [4, index.length], [4, body.length], [2, 0]);
}

const UNDEFINED_ADDRESS = [8, -1];
const SUPERBLOCK_BYTES = 96;
/** Half the capacity of a symbol table node. Each group has one such node. */
const LEAF_NODE_K = 32;
const FLOAT32_DATATYPE = Buffer.from('11201f000400000000002000170800177f000000', 'hex');

const padBytes = (bytes, length = Math.ceil(bytes.length / 8) * 8) => Buffer.concat([Buffer.from(bytes)], length);
const encodeDataspace = (shape) => packFields([1, 1], [7, shape.length], ...shape.map((dim) => [8, dim]));

/** Returns the message of an attribute whose `value` is a string or a list of strings. */
function encodeAttribute([name, value]) {
  const strings = [value].flat();
  const length = Math.max(1, ...strings.map((text) => text.length));
  const [datatype, dataspace] = [
    packFields([4, 0x113], [4, length]),
    encodeDataspace(Array.isArray(value) ? [value.length] : []),
  ];
  const header = packFields([2, 1], [2, name.length + 1], [2, datatype.length], [2, dataspace.length]);
  return [
    0xc,
    packFields(header, padBytes(`${name}\0`), datatype, dataspace, ...strings.map((text) => padBytes(text, length))),
  ];
}

class Hdf5Writer {
  chunks = [];
  size = SUPERBLOCK_BYTES;

  /** Appends `bytes`, and returns their address. */
  append(bytes) {
    const address = this.size;
    this.size += this.chunks[this.chunks.push(padBytes(bytes)) - 1].length;
    return address;
  }

  /** `messages` are pairs of a type and its data. */
  appendObjectHeader(messages) {
    const encodeMessage = ([type, data]) => packFields([2, type], [6, padBytes(data).length], padBytes(data));
    const body = Buffer.concat(messages.map(encodeMessage));
    return this.append(packFields([2, 1], [2, messages.length], [4, 1], [8, body.length], body));
  }

  appendDataset({ shape, values }) {
    const address = this.append(Buffer.from(values.buffer));
    const layout = packFields([1, 3], [1, 1], [8, address], [8, values.byteLength]);
    return this.appendObjectHeader([
      [1, encodeDataspace(shape)],
      [3, FLOAT32_DATATYPE],
      [8, layout],
    ]);
  }

  appendGroup({ children, attributes }) {
    const [names, entries] = [[padBytes('\0')], []];
    let lastNameOffset = 0;
    for (const name of Object.keys(children).sort()) {
      const address = children[name].values ? this.appendDataset(children[name]) : this.appendGroup(children[name]);
      lastNameOffset = Buffer.concat(names).length;
      entries.push(padBytes(packFields([8, lastNameOffset], [8, address]), 40));
      names.push(padBytes(`${name}\0`));
    }
    const heapData = Buffer.concat(names);
    const heap = this.append(packFields('HEAP', [4, 0], [8, heapData.length], [8, 1], [8, this.append(heapData)]));
    const leaf = this.append(
      padBytes(packFields('SNOD', [2, 1], [2, entries.length], ...entries), 8 + 80 * LEAF_NODE_K),
    );
    const treeHeader = packFields(
      'TREE',
      [2, 0],
      [2, Math.min(entries.length, 1)],
      UNDEFINED_ADDRESS,
      UNDEFINED_ADDRESS,
    );
    const tree = this.append(padBytes(packFields(treeHeader, [8, 0], [8, leaf], [8, lastNameOffset]), 64));
    const symbolTable = [0x11, packFields([8, tree], [8, heap])];
    return this.appendObjectHeader([symbolTable, ...Object.entries(attributes).map(encodeAttribute)]);
  }
}

/**
 * Returns an HDF5 file. `datasets` maps each path to a `shape` and a Float32Array of `values`. `attributes` maps the
 * path of a group, which is empty for the root, to its attributes.
 */
function encodeHdf5(datasets, attributes = {}) {
  const createGroup = () => ({ children: {}, attributes: {} });
  const root = createGroup();
  const getObject = (path) =>
    (path.match(/[^/]+/g) ?? []).reduce((group, name) => (group.children[name] ??= createGroup()), root);
  for (const [path, dataset] of Object.entries(datasets)) Object.assign(getObject(path), dataset);
  for (const [path, entries] of Object.entries(attributes)) getObject(path).attributes = entries;
  const writer = new Hdf5Writer();
  const rootAddress = writer.appendGroup(root);
  const settings = packFields('\x89HDF\r\n\x1a\n', [5, 0], [1, 8], [2, 8], [2, LEAF_NODE_K], [6, 1]);
  const addresses = packFields(
    [8, 0],
    UNDEFINED_ADDRESS,
    [8, writer.size],
    UNDEFINED_ADDRESS,
    [8, 0],
    [8, rootAddress],
  );
  return packFields(padBytes(packFields(settings, addresses), SUPERBLOCK_BYTES), ...writer.chunks);
}

module.exports = { encodeHdf5, encodeZip };
