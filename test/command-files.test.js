// How the `tenrec` command reads its input files and writes its output files.
const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { join, resolve } = require('node:path');
const { test } = require('node:test');
const { crc32 } = require('node:zlib');
const { BinaryWriter, WireType } = require('@bufbuild/protobuf/wire');
const sharp = require('sharp');
const { createTempDirectory, photoFile, root } = require('./node/support');

const executable = resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', 'release', 'tenrec');

/** The values of TensorFlow's `DataType` enum. */
const DATA_TYPES = {
  DT_FLOAT: 1,
  DT_DOUBLE: 2,
  DT_INT32: 3,
  DT_UINT8: 4,
  DT_INT8: 6,
  DT_STRING: 7,
  DT_INT64: 9,
  DT_BOOL: 10,
  DT_HALF: 19,
  DT_UINT64: 23,
};

/** Encodes a protobuf message. `fields` maps field numbers to an integer, a string, a message, or an array of those. */
function encodeMessage(fields) {
  const writer = new BinaryWriter();
  for (const [number, values] of Object.entries(fields)) {
    for (const value of [values].flat()) {
      if (typeof value === 'number') writer.tag(Number(number), WireType.Varint).int32(value);
      else
        writer
          .tag(Number(number), WireType.LengthDelimited)
          .bytes(typeof value === 'string' ? Buffer.from(value) : encodeMessage(value));
    }
  }
  return writer.finish();
}

/** A temporary SavedModel with `tags`, whose `outputNames` are copies of its input `x`, of `dtype` and unknown rank. */
class IdentityModel {
  constructor(t, dtype = 'DT_FLOAT', outputNames = ['y'], tags = ['serve']) {
    const createMapEntry = (key, value) => ({ 1: key, 2: value });
    const createTypeAttr = (key) => createMapEntry(key, { 6: DATA_TYPES[dtype] });
    const createTensorInfo = (name) => createMapEntry(name, { 1: `${name}:0`, 2: DATA_TYPES[dtype], 3: { 3: 1 } });
    const placeholder = { 1: 'x', 2: 'Placeholder', 5: createTypeAttr('dtype') };
    const identities = outputNames.map((name) => ({ 1: name, 2: 'Identity', 3: 'x', 5: createTypeAttr('T') }));
    const signature = createMapEntry('serving_default', {
      1: createTensorInfo('x'),
      2: outputNames.map(createTensorInfo),
    });
    const metaGraph = { 1: { 4: tags }, 2: { 1: [placeholder, ...identities] }, 5: signature };
    this.directory = createTempDirectory(t);
    fs.writeFileSync(join(this.directory, 'saved_model.pb'), encodeMessage({ 2: metaGraph }));
  }

  /** Runs the model on a file called `fileName` with `contents`, and returns the result of `spawnSync`. */
  run(fileName, contents, ...flags) {
    fs.writeFileSync(join(this.directory, fileName), contents);
    return spawnSync(executable, ['run', '.', '--input', fileName, ...flags], {
      cwd: this.directory,
      encoding: 'utf8',
    });
  }

  /** Like `run`, but returns the bytes of the output file `y.npy`. */
  runToFile(fileName, contents) {
    const { status, stderr } = this.run(fileName, contents, '--output', 'out');
    assert.equal(status, 0, stderr);
    return fs.readFileSync(join(this.directory, 'out', 'y.npy'));
  }
}

const createPhoto = () => sharp(photoFile).resize(40, 24);

/** Returns the PNG `file` with an EXIF chunk after its pixels, which holds `orientation` in big-endian order. */
function appendExifChunk(file, orientation) {
  const exif = Buffer.from(
    `4d4d002a000000080001011200030000000100${orientation.toString(16).padStart(2, '0')}000000000000`,
    'hex',
  );
  const chunk = Buffer.concat([Buffer.alloc(4), Buffer.from('eXIf'), exif, Buffer.alloc(4)]);
  chunk.writeUInt32BE(exif.length, 0);
  chunk.writeUInt32BE(crc32(chunk.subarray(4, -4)), chunk.length - 4);
  const endChunkOffset = file.length - 12;
  return Buffer.concat([file.subarray(0, endChunkOffset), chunk, file.subarray(endChunkOffset)]);
}

for (const [format, options] of [['jpeg', { chromaSubsampling: '4:4:4' }], ['png'], ['webp', { lossless: true }]]) {
  test(`each EXIF orientation of a ${format} file is applied`, async (t) => {
    const model = new IdentityModel(t);
    for (let orientation = 1; orientation <= 8; orientation++) {
      const file = await createPhoto().withMetadata({ orientation }).toFormat(format, options).toBuffer();
      const { data, info } = await sharp(file, { ignoreIcc: true })
        .autoOrient()
        .raw()
        .toBuffer({ resolveWithObject: true });
      const output = model.runToFile('photo', file);
      assert.match(output.toString('latin1'), new RegExp(`\\(1, ?${info.height}, ?${info.width}, ?3`));
      const actual = new Float32Array(new Uint8Array(output.subarray(-4 * data.length)).buffer);
      // JPEG decoders round differently.
      const mismatchIndex = data.findIndex((expected, index) => Math.abs(actual[index] - expected) > 3);
      assert.equal(mismatchIndex, -1, `orientation ${orientation}`);
    }
  });
}

test('an EXIF chunk after the pixels of a PNG is applied, and an invalid orientation is ignored', async (t) => {
  const [model, file] = [new IdentityModel(t), await createPhoto().png().toBuffer()];
  const rotated = await sharp(file).rotate(90).png().toBuffer();
  assert.deepEqual(model.runToFile('photo', appendExifChunk(file, 6)), model.runToFile('photo', rotated));
  assert.deepEqual(model.runToFile('photo', appendExifChunk(file, 9)), model.runToFile('photo', file));
});

test('a JPEG may lack its end marker, but none of its data', async (t) => {
  const model = new IdentityModel(t);
  for (const progressive of [false, true]) {
    const file = await createPhoto().withMetadata({ orientation: 8 }).jpeg({ progressive }).toBuffer();
    assert.deepEqual(model.runToFile('photo', file.subarray(0, -2)), model.runToFile('photo', file));
    const lastScanOffset = file.lastIndexOf(Buffer.from([0xff, 0xda]));
    for (const length of [file.length - 4, lastScanOffset]) {
      assert.match(model.run('photo', file.subarray(0, length)).stderr, /JPEG data is corrupt or truncated/);
    }
  }
});

/** The extreme values of each dtype as JSON, with its NumPy type code and its typed array. */
const DTYPES = {
  int64: ['DT_INT64', '<i8', BigInt64Array, ['-9223372036854775808', '9007199254740993', '9223372036854775807']],
  float64: [
    'DT_DOUBLE',
    '<f8',
    Float64Array,
    ['5e-324', '1700000000.123456', '0.9999999999999999', '1.7976931348623157e308'],
  ],
  float16: ['DT_HALF', '<f2', Float16Array, ['-65504.0', '0.0999755859375']],
  int8: ['DT_INT8', '|i1', Int8Array, ['-128', '127']],
  uint8: ['DT_UINT8', '|u1', Uint8Array, ['0', '255']],
  uint64: ['DT_UINT64', '<u8', BigUint64Array, ['18446744073709551615']],
};

for (const [name, [dtype, typeCode, ArrayType, values]] of Object.entries(DTYPES)) {
  test(`${name} is read, printed and written exactly`, (t) => {
    const [model, json] = [new IdentityModel(t, dtype), `[${values.join(', ')}]`];
    const expected = Buffer.from(ArrayType.from(values).buffer);
    const file = model.runToFile('x.json', json);
    assert.deepEqual([file.includes(`'${typeCode}'`), file.subarray(-expected.length)], [true, expected]);
    assert.equal(model.run('x.npy', file).stdout, `  y  ${name}[${values.length}]  ${json}\n`);
  });
}

test('the statistics of a summary are exact, and propagate NaN', (t) => {
  const { stdout } = new IdentityModel(t, 'DT_INT64').run(
    'x.json',
    '[0, 9007199254740992, 9007199254740993, -1, 0, 0, 0]',
  );
  assert.match(stdout, /min -1, max 9007199254740993 at 2, mean/);
  const model = new IdentityModel(t);
  const file = model.runToFile('x.json', '[1, 2, 3, 4, 5, 6, 7]');
  assert.match(
    model.run('x.npy', file).stdout,
    /min 1\.0000, max 7\.0000 at 6, mean 4\.0000 {2}\[1\.0000, .*, \.\.\.\]/,
  );
  file.writeFloatLE(NaN, file.length - 8);
  assert.match(model.run('x.npy', file).stdout, /min NaN, max NaN at 5, mean NaN/);
});

test('an element that the dtype of its input cannot represent is named in the error', (t) => {
  const cases = [
    ['DT_UINT8', '[0, 256]', /element 1: expected a value that uint8 represents exactly, got 256/],
    ['DT_INT8', '-129', /element 0: .* int8 .* got -129/],
    ['DT_INT64', '[9223372036854775808]', /int64 .* got 9223372036854775808/],
    ['DT_INT64', '[9007199254740993.0]', /int64 represents exactly/],
    ['DT_BOOL', '[true, 2]', /element 1: .* bool .* got 2/],
    ['DT_FLOAT', '[1, null]', /element 1: expected a number or a boolean, got null/],
    ['DT_STRING', '["a", 1]', /element 1: expected a string, got 1/],
  ];
  for (const [dtype, json, message] of cases)
    assert.match(new IdentityModel(t, dtype).run('x.json', json).stderr, message);
  const wideFile = new IdentityModel(t, 'DT_INT64').runToFile('x.json', '[4294967297]');
  assert.match(new IdentityModel(t, 'DT_INT32').run('x.npy', wideFile).stderr, /int32 .* got 4294967297/);
});

test('an image is read into a uint8 input, or shifted by -128 into an int8 input', async (t) => {
  const [file, expected] = await Promise.all([createPhoto().png().toBuffer(), createPhoto().raw().toBuffer()]);
  assert.deepEqual(new IdentityModel(t, 'DT_UINT8').runToFile('photo', file).subarray(-expected.length), expected);
  const shifted = expected.map((sample) => sample - 128);
  assert.deepEqual(new IdentityModel(t, 'DT_INT8').runToFile('photo', file).subarray(-expected.length), shifted);
});

test('--output replaces a file by renaming, and keeps its permissions', (t) => {
  const model = new IdentityModel(t);
  const [output, alias] = ['y.npy', 'alias'].map((name) => join(model.directory, 'out', name));
  const previous = model.runToFile('x.json', '1');
  fs.chmodSync(output, 0o600);
  const { mode } = fs.statSync(output);
  // A write in place would also change this hard link.
  fs.linkSync(output, alias);
  assert.notDeepEqual(model.runToFile('x.json', '2'), previous);
  assert.deepEqual([fs.readFileSync(alias), fs.statSync(output).mode], [previous, mode]);
  assert.deepEqual(fs.readdirSync(join(model.directory, 'out')), ['alias', 'y.npy']);
});

test('--output replaces no file if one of the outputs cannot be written', (t) => {
  const model = new IdentityModel(t, 'DT_FLOAT', ['y', 'z']);
  const outputDirectory = join(model.directory, 'out');
  const previous = model.runToFile('x.json', '1');
  fs.rmSync(join(outputDirectory, 'z.npy'));
  fs.mkdirSync(join(outputDirectory, 'z.npy'));
  assert.match(model.run('x.json', '2', '--output', 'out').stderr, /z\.npy.*is a directory/);
  assert.deepEqual(fs.readFileSync(join(outputDirectory, 'y.npy')), previous);
  assert.deepEqual(fs.readdirSync(outputDirectory), ['y.npy', 'z.npy']);
});

test('an empty --tags selects the meta graph that has no tags', (t) => {
  const model = new IdentityModel(t, 'DT_FLOAT', ['y'], []);
  const statuses = [[], ['--tags', ''], ['--tags=']].map((flags) => model.run('x.json', '1', ...flags).status);
  assert.deepEqual(statuses, [1, 0, 0]);
});
