const assert = require('node:assert/strict');
const { test } = require('node:test');
const { evaluate, runKernel, tf } = require('./support');

const Z = (...shape) => tf.zeros(shape);
const I = (...values) => tf.tensor1d(values, 'int32');
const SAME = { strides: 1, pad: 'same' };

/** A kernel, its inputs, its attributes, and the expected error message after the kernel's name. */
const CALLS = [
  ...['Erf', 'Ceil', 'Relu', 'IsFinite'].map((name) => [
    name,
    () => ({ x: tf.complex([1], [2]) }),
    {},
    /expected x to have a dtype .*, got complex64\[1\]/,
  ]),
  ...['Exp', 'Ceil', 'Neg', 'Square', 'Sign', 'Sum'].map((name) => [
    name,
    () => ({ x: tf.tensor(['a']) }),
    {},
    /expected x to have .*, got string\[1\]/,
  ]),
  ['Maximum', () => ({ a: tf.complex([1], [2]), b: Z(1) }), {}, /for which Maximum is defined, got complex64/],
  ['Exp', () => ({}), {}, /input x is missing/],
  ['Add', () => ({ a: Z(2), b: Z(3) }), {}, /shapes \[2\] and \[3\] do not broadcast, where a is float32\[2\], b is/],
  ['Cast', () => ({ x: Z(1) }), { dtype: 'float64' }, /expected dtype to be one of .*, got 'float64'/],
  ['BatchMatMul', () => ({ a: Z(2, 3), b: Z(4, 2) }), {}, /inner shapes \(3\) and \(4\)/],
  ['BatchMatMul', () => ({ a: Z(3), b: Z(3, 2) }), {}, /expected a to have rank 2 or more, got float32\[3\]/],
  ['_FusedMatMul', () => ({ a: Z(1, 1), b: Z(1, 2), bias: Z(3) }), {}, /expected bias to have .*, got float32\[3\]/],
  ['_FusedMatMul', () => ({ a: Z(1, 1), b: Z(1, 2) }), { activation: 'gelu' }, /activation .*'relu6'.*, got 'gelu'/],
  ['Conv2D', () => ({ x: Z(1, 4, 4, 2), filter: Z(1, 1, 7, 1) }), SAME, /filter has 7 input channels, but x has 2/],
  [
    'Conv2D',
    () => ({ x: Z(1, 4, 4, 2), filter: Z(1, 1, 2, 1) }),
    { ...SAME, strides: [1, 0] },
    /strides to be positive, got \[1, 0\]/,
  ],
  ['Conv2D', () => ({ x: Z(1, 4, 4, 2), filter: Z(1, 1, 2, 1) }), { ...SAME, pad: 'full' }, /pad .*, got 'full'/],
  ['Conv2D', () => ({ x: Z(1, 1, 1, 1), filter: Z(5, 1, 1, 1) }), { pad: 'valid' }, /filter spans 5/],
  [
    'Conv2DBackpropInput',
    () => ({ dy: Z(1, 3, 3, 1), filter: Z(1, 1, 1, 1) }),
    { ...SAME, inputShape: [1, 4, 4, 1] },
    /expected dy to have .*\[1, 4, 4, 1\]/,
  ],
  ['MaxPool', () => ({ x: Z(4, 4) }), { ...SAME, filterSize: 2 }, /expected x to have rank 4, got float32\[4, 4\]/],
  ['Sum', () => ({ x: Z(2, 2) }), { axis: [0, 2] }, /expected an axis in range \[-2, 2\), got 2/],
  ['Transpose', () => ({ x: Z(2, 2) }), { perm: [0, 0] }, /perm is \[0, 0\]/],
  ['Reshape', () => ({ x: Z(6) }), { shape: [4, -1] }, /cannot infer the -1 of shape/],
  ['Slice', () => ({ x: Z(3) }), { begin: [2], size: [2] }, /begin \[2\] and size \[2\] are out of bounds/],
  ['PadV2', () => ({ x: Z(3) }), { paddings: [[-1, 0]] }, /paddings .*, got \[\[-1, 0\]\]/],
  ['Concat', () => [Z(1, 2), Z(1, 3)], { axis: 0 }, /cannot concatenate float32\[1, 2\] and float32\[1, 3\]/],
  [
    'GatherV2',
    () => ({ x: Z(3), indices: Z(1) }),
    { axis: 0 },
    /expected indices to have an integer dtype, got float32\[1\]/,
  ],
  [
    'ScatterNd',
    () => ({ indices: I(0, 1), updates: Z(3) }),
    { shape: [4] },
    /expected updates to have shape \[2\], got float32\[3\]/,
  ],
  [
    'SparseToDense',
    () => ({ sparseIndices: I(0), sparseValues: Z(), defaultValue: Z() }),
    { outputShape: [2, 2] },
    /expected sparseIndices to have a column for each/,
  ],
  ['TopK', () => ({ x: Z(3) }), { k: 4 }, /k is 4/],
  ['Range', () => ({}), { start: 0, stop: 1, step: 0 }, /expected a step .*, got 0/],
  ['StaticRegexReplace', () => ({ x: tf.tensor(['a']) }), { pattern: '(', rewrite: '' }, /invalid pattern '\('/],
  ['Fill', () => ({}), { shape: [65536, 65536], value: 1 }, /exceeds the limit of 2147483647 elements/],
  ['Tile', () => ({ x: Z(2, 2) }), { reps: [2 ** 30, 2 ** 30] }, /exceeds the limit/],
  ['Add', () => ({ a: Z(70000, 1), b: Z(70000) }), {}, /exceeds the limit/],
  ['OneHot', () => ({ indices: I(0, 1) }), { depth: 2 ** 31 - 1 }, /exceeds the limit/],
  ['ResizeBilinear', () => ({ images: Z(1, 1, 1, 1) }), { size: [1e5, 1e5] }, /exceeds the limit/],
  ['ExpandDims', () => ({ input: Z(...Array(16).fill(1)) }), { dim: 0 }, /rank 17 exceeds the limit of 16/],
];

for (const [name, inputs, attrs, message] of CALLS) {
  test(`${name} throws ${message}`, () => {
    const call = () => tf.tidy(() => void runKernel(name, inputs(), attrs));
    assert.throws(call, (error) => error.message.startsWith(`${name}: `));
    assert.throws(call, message);
    assert.equal(tf.backend().numDataIds(), 0);
    assert.deepEqual(evaluate(() => tf.add([1], 2))[0].values, [3]);
  });
}

test('an allocation that fails throws at the call', { skip: process.platform !== 'linux' && 'needs ulimit -d' }, () => {
  const script = `
    const { tf } = require(${JSON.stringify(require.resolve('./support'))});
    try { tf.fill([2e9], 1); } catch (error) { console.log(error.message); }
    console.log(tf.add(1, 2).arraySync());`;
  const command = ['-c', 'ulimit -d 3000000 && exec "$0" -e "$1"', process.execPath, script];
  assert.match(
    require('node:child_process').execFileSync('sh', command, { encoding: 'utf8' }),
    /^Fill: out of memory.*\n3\n$/,
  );
});
