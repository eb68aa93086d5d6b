const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { photoFile, createTempDirectory, createSmallModel } = require('../node/support');
const { createFunction, createGraphModel, createNode, createPlaceholder } = require('./graphs');
const {
  assertTensorsClose,
  runCommand,
  getHumanModelPath,
  toPlainTensor,
  readNpy,
  savedModelsDirectory,
  runCommandOrThrow,
} = require('./support');

/** Writes `files` (text, bytes, or else JSON) to a temporary directory. Returns a function from a name to its path. */
function createFiles(t, files) {
  const directory = createTempDirectory(t);
  for (const [name, contents] of Object.entries(files)) {
    const isRaw = typeof contents === 'string' || Buffer.isBuffer(contents);
    fs.writeFileSync(path.join(directory, name), isRaw ? contents : JSON.stringify(contents));
  }
  return (name = '') => path.join(directory, name);
}

const createGraphJson = (nodes, functions = []) => ({
  modelTopology: { node: nodes, library: { function: functions } },
});
const sumModel = createGraphJson([
  createPlaceholder('a'),
  createPlaceholder('b'),
  createNode('sum', 'AddV2', ['a', 'b']),
]);

function assertFails(pattern, ...args) {
  const { status, stderr } = runCommand(...args);
  assert.equal(status, 1, stderr);
  assert.match(stderr, /^error: .*\n$/);
  assert.match(stderr, pattern);
}

for (const [name, range] of [
  ['movenet-lightning', [0, 255]],
  ['blazeface', [-1, 1]],
  ['emotion', [-1, 1]],
]) {
  test(`run on a photo agrees with TF.js for ${name}`, async (t) => {
    const [model, directory] = [await tf.loadGraphModel(`file://${getHumanModelPath(name)}`), createTempDirectory(t)];
    const [{ shape, dtype }] = model.inputs;
    const photo = tf.node.decodeImage(fs.readFileSync(photoFile), shape[3]).expandDims();
    const scaled = tf.image
      .resizeBilinear(photo, shape.slice(1, 3), false, true)
      .mul((range[1] - range[0]) / 255)
      .add(range[0]);
    const expected = [model.execute(dtype === 'int32' ? scaled.round().toInt() : scaled)].flat();
    runCommandOrThrow(
      'run',
      getHumanModelPath(name),
      '--input',
      photoFile,
      '--range',
      range.join(),
      '--output',
      directory,
    );
    model.outputNodes.forEach((output, index) => {
      assertTensorsClose(
        readNpy(path.join(directory, `${output.replace(/:0$/, '')}.npy`)),
        toPlainTensor(expected[index]),
        output,
        1e-3,
      );
    });
  });
}

test('run takes many files for one input and one for another, and reads back what it wrote', (t) => {
  const getPath = createFiles(t, {
    'model.json': sumModel,
    'one.json': [[1, 2]],
    'two.json': '\ufeff[[3.5, 4]]',
    'b.json': 10,
  });
  const args = ['run', getPath(), '--input', `a=${getPath('one.json')}`, getPath('two.json'), `b=${getPath('b.json')}`];
  assert.equal(runCommandOrThrow(...args, '--output', getPath('out')), '');
  assert.deepEqual(readNpy(getPath('out/two/sum.npy')), { dtype: 'float32', shape: [1, 2], values: [13.5, 14] });
  assert.match(
    runCommandOrThrow(...args),
    /one\.json\n {2}sum {2}float32\[1, 2\] {2}\[11\.0000, 12\.0000\]\n.*two\.json\n/,
  );
  assert.match(
    runCommandOrThrow('run', getPath(), '-i', `a=${getPath('out/one/sum.npy')}`, '-i', `b=${getPath('b.json')}`),
    /21\.0000, 22\.0000/,
  );
});

test('run takes strings, a signature and selected outputs', (t) => {
  const getPath = createFiles(t, { 'words.json': ['two', 'six'], 'n.json': 1 });
  const ops = path.join(savedModelsDirectory, 'ops');
  assert.match(
    runCommandOrThrow('run', ops, '--signature', 'look_up', '-i', getPath('words.json')),
    /int64\[2\] +\[2, -1\]/,
  );
  assert.equal(
    runCommandOrThrow('run', ops, '--signature', 'numbered', '--fetch', '2', '-i', getPath('n.json')),
    '  2  int32[]  [3]\n',
  );
});

test('quantized weights are dequantized', (t) => {
  const createWeightSpec = (name, dtype, quantization) => ({ name, shape: [2], dtype, quantization });
  const weights = [
    createWeightSpec('half', 'float32', { dtype: 'float16' }),
    createWeightSpec('wide', 'float32', { dtype: 'uint16', min: -1, scale: 0.5 }),
    createWeightSpec('narrow', 'int32', { dtype: 'uint8', min: -3, scale: 0.9 }),
  ];
  const model = {
    ...createGraphJson(weights.map(({ name }) => createNode(name, 'Const'))),
    weightsManifest: [{ paths: ['a', 'b'], weights }],
  };
  const getPath = createFiles(t, {
    'model.json': model,
    a: Buffer.from([0, 0x3c, 0]),
    b: Buffer.from([0xc1, 0, 0, 0, 1, 0, 4]),
  });
  runCommandOrThrow('run', getPath(), '--output', getPath());
  assert.deepEqual(
    weights.map(({ name }) => readNpy(getPath(`${name}.npy`)).values),
    [
      [1, -2.5],
      [-1, 127],
      [-3, 1],
    ],
  );
});

test('node names are escaped in paths and on the terminal', (t) => {
  const names = ['../up', '/root', '..\\up', '\x1b[2Jclear'];
  const getPath = createFiles(t, {
    'model.json': createGraphJson([createPlaceholder('x'), ...names.map((name) => createNode(name, 'Neg', ['x']))]),
    'x.json': 1,
  });
  runCommandOrThrow('run', getPath(), '-i', getPath('x.json'), '-o', getPath('out'));
  assert.deepEqual(fs.readdirSync(getPath('out')).sort(), ['__2Jclear.npy', '___up-2.npy', '___up.npy', '_root.npy']);
  for (const output of [
    runCommandOrThrow('inspect', getPath()),
    runCommandOrThrow('run', getPath(), '-i', getPath('x.json')),
  ]) {
    assert.ok(output.includes('\\u{1b}[2Jclear') && !output.includes('\x1b'), output);
  }
});

test('inspect shows inputs, outputs, weights and layers', async (t) => {
  const directory = createTempDirectory(t);
  await createSmallModel(tf).save(`file://${directory}`);
  assert.deepEqual(JSON.parse(runCommandOrThrow('inspect', directory, '--json')), {
    format: 'layers',
    inputs: [{ name: 'hidden_input', dtype: 'float32', shape: [null, 3] }],
    outputs: [{ name: 'out', dtype: 'float32', shape: [null, 1] }],
    weights: 4,
    parameters: 21,
    ops: { Dense: 2 },
    unsupported: [],
  });
  assert.match(runCommandOrThrow('inspect', directory), /hidden_input +float32\[\?, 3\][^]*21 parameters[^]*Dense +2/);
});

test('bench reports latency and steps', () => {
  const attention = path.join(savedModelsDirectory, 'attention');
  const report = JSON.parse(runCommandOrThrow('bench', attention, '--shape', 'x=2,6', '--runs', '3', '--json'));
  assert.deepEqual([report.runs, report.inputs], [3, { x: [2, 6] }]);
  assert.ok(report.minMs <= report.medianMs && report.medianMs <= report.p90Ms);
  assert.ok(report.steps.some(({ name }) => /softmax/i.test(name)));
  assert.match(
    runCommandOrThrow('bench', getHumanModelPath('emotion'), '--runs', '1'),
    /GFLOP\/s[^]*1 runs on cpu[^]*median/,
  );
  assertFails(/input "x" is int32\[\?, \?\]: pass --input or --shape/, 'bench', attention);
});

test('a model that cannot be loaded prints one message that names the cause', async (t) => {
  const createCall = (name, f) => createNode(name, 'PartitionedCall', ['x'], { f: { func: { name: f } } });
  const createSequentialJson = (...layers) => ({ modelTopology: { class_name: 'Sequential', config: { layers } } });
  const withWeightPaths = (paths) => ({
    ...sumModel,
    weightsManifest: [{ paths, weights: [{ name: 'w', shape: [2], dtype: 'float32' }] }],
  });
  const createReluLayer = (name, source) => ({
    name,
    class_name: 'ReLU',
    config: {},
    inbound_nodes: [[[source, 0, 0, {}]]],
  });
  const cyclic = {
    layers: [createReluLayer('a', 'b'), createReluLayer('b', 'a')],
    input_layers: [],
    output_layers: [['a', 0, 0]],
  };
  const createNestedModel = (depth) =>
    createSequentialJson(depth === 0 ? { class_name: 'ReLU', config: {} } : createNestedModel(depth - 1).modelTopology);
  const models = [
    [{ modelTopology: { class_name: 'Model', config: cyclic } }, /cycle through "[ab]" \(ReLU\)/],
    [createNestedModel(33), /layers are nested past the limit of 32 levels/],
    [
      createGraphJson([createPlaceholder('x'), createNode('y', 'Invented', ['x'])]),
      /unsupported ops or layers: \["Invented"\]/,
    ],
    [createSequentialJson({ class_name: 'PixelShuffle', config: {} }), /unsupported ops or layers: \["PixelShuffle"\]/],
    [
      createSequentialJson({ class_name: 'Dense', config: { name: 'top', units: 1 } }),
      /"top" \(Dense\): the model has no weight "kernel"/,
    ],
    [createGraphJson([createNode('a', 'Neg', ['b']), createNode('b', 'Neg', ['a'])]), /cycle through "[ab]" \(Neg\)/],
    [
      { ...sumModel, signature: { inputs: { a: { name: 'a' } } } },
      /"b" \(Placeholder\): an output depends on it, but it is not an input/,
    ],
    [createGraphJson([createNode('a', 'Neg', ['absent'])]), /"a" \(Neg\): there is no node "absent"/],
    [
      createGraphJson(
        [createPlaceholder('x'), createCall('y', 'f')],
        [createFunction('f', ['x'], [createCall('y', 'f')], ['y:output:0'])],
      ),
      /limit of 32 levels/,
    ],
    [withWeightPaths(['absent.bin']), /absent\.bin": No such file|absent\.bin": The system cannot find/],
    [withWeightPaths(['short.bin']), /\["short\.bin"\]: "w": the data ends early/],
    [withWeightPaths(['short.bin', 'short.bin', 'short.bin']), /4 bytes are left over/],
    [withWeightPaths(['../short.bin']), /"\.\.\/short\.bin" is not a file in the model's directory/],
    ['{"modelTopology":', /is not valid JSON/],
    [{ name: 'a package' }, /no modelTopology/],
  ];
  for (const [model, pattern] of models) {
    const getPath = createFiles(t, { 'model.json': model, 'short.bin': Buffer.alloc(4) });
    for (const subcommand of ['run', 'inspect', 'bench']) assertFails(pattern, subcommand, getPath());
  }
  assertFails(
    /no signature "absent", only \["serve", "serving_default"\]/,
    'run',
    path.join(savedModelsDirectory, 'attention'),
    '--signature',
    'absent',
  );
  assertFails(/has no model\.json or saved_model\.pb/, 'run', savedModelsDirectory);
});

test('an invalid input prints one message that names it', async (t) => {
  const getPath = createFiles(t, {
    'pair.json': [1, 2],
    'triple.json': [1, 2, 3],
    'ragged.json': [[1], [1, 2]],
    'half.json': [[0.5]],
    'a.png': 'text',
  });
  await (await createGraphModel(sumModel.modelTopology.node)).save(`file://${getPath()}`);
  const [pair, attention] = [getPath('pair.json'), path.join(savedModelsDirectory, 'attention')];
  assertFails(/pair\.json": input "x": expected int32\[\?, \?\], got int32\[2\]/, 'run', attention, '-i', pair);
  assertFails(
    /half\.json": input "x": element 0: expected a value that int32 represents exactly/,
    'run',
    attention,
    '-i',
    getPath('half.json'),
  );
  assertFails(
    /ragged\.json": input "x": the arrays at depth 2 differ in length/,
    'run',
    attention,
    '-i',
    getPath('ragged.json'),
  );
  assertFails(/a\.png": input "\w+": expected an image/, 'run', getHumanModelPath('emotion'), '-i', getPath('a.png'));
  assertFails(/no input "c", only \["a", "b"\]/, 'run', getPath(), '-i', `c=${pair}`);
  assertFails(/input "b", float32\[\.\.\.\], has no file/, 'run', getPath(), '-i', `a=${pair}`);
  assertFails(/expected NAME=FILE with a NAME out of \["a", "b"\]/, 'run', getPath(), '-i', pair);
  assertFails(
    /"sum" \(AddV2\): .*\[2\] and \[3\] do not broadcast/,
    'run',
    getPath(),
    '-i',
    `a=${pair}`,
    `b=${getPath('triple.json')}`,
  );
});

test('run keeps the dtypes of a signature', (t) => {
  const getPath = createFiles(t, { 'n.json': 2 ** 31 + 1, 'x.json': [1, 1, 1, 1], 'byte.json': [1, 2, 256] });
  const getArgs = (signature, file) => [
    'run',
    path.join(savedModelsDirectory, 'dtypes'),
    '--signature',
    signature,
    '-i',
    getPath(file),
  ];
  assert.match(runCommandOrThrow(...getArgs('wide_output', 'n.json')), /int64\[\] +\[4611686020574871552\]/);
  runCommandOrThrow(...getArgs('float64', 'x.json'), '--output', getPath('out'));
  assert.match(fs.readFileSync(getPath('out/output_0.npy'), 'latin1'), /'descr': '<f8'/);
  assertFails(/expected a value that uint8 represents exactly/, ...getArgs('uint8', 'byte.json'));
});
