// Calls kernels with mutated arguments. A call may throw an error of Tenrec's own, and must not fail in any other way.
//   node test/kernels/fuzz.js [CALLS] [SEED] [--huge]
// With --huge, sizes reach the limit of 2^31 - 1 elements, so cap the memory first, as with `ulimit -d 2500000`.
const callGenerators = require('./call-generators');
const { Random, runKernel, tf } = require('./support');

/** Larger results are computed, but only one element of each is copied out. */
const MAX_READ_ELEMENTS = 100_000;
/** Errors that TF.js's test suite matches exactly, so that they cannot name their kernel. */
const VERBATIM = {
  Einsum: /^Output subscripts/,
  RaggedGather: /^(Ragged splits|indices\[\d+\]|params.rank)/,
  RaggedRange: /^(Requires|starts|limits|deltas)/,
  SparseFillEmptyRows: /^indices\(\d+, 0\)/,
  SparseReshape: /^size \d+ must/,
  SparseSegmentMean: /^segment id/i,
  SparseSegmentSum: /^segment id/i,
};

const EDGE_NUMBERS = [
  0,
  0,
  1,
  1,
  -1,
  -1,
  -2,
  2,
  3,
  5,
  7,
  16,
  17,
  33,
  0.5,
  -0,
  NaN,
  Infinity,
  -Infinity,
  2 ** 31,
  2 ** 32,
  1e300,
];
const HUGE_NUMBERS = [255, 1000, 46341, 65536, 2 ** 30, 2 ** 31 - 1, 2 ** 31 - 2];
const ATTR_STRINGS =
  'same valid NHWC NCHW NCDHW floor round ceil float32 int32 bool complex64 string prelu nearest ii->i (a*)*\\'.split(
    ' ',
  );

/** Returns the calls that the generators make with `seed`, grouped by kernel. Their tensors are not disposed. */
function recordCalls(seed) {
  const [engine, calls] = [tf.engine(), new Map()];
  const keep = (input) =>
    Array.isArray(input)
      ? input.map(keep)
      : input && tf.keep(engine.makeTensor(input.dataSync(), input.shape, input.dtype));
  engine.runKernel = (name, inputs, attrs) => {
    if (!calls.has(name)) calls.set(name, []);
    calls.get(name).push({ name, inputs: mapValues(inputs, keep), attrs: structuredClone(attrs ?? {}) });
    return Object.getPrototypeOf(engine).runKernel.call(engine, name, inputs, attrs);
  };
  Object.values(callGenerators).forEach((generateCalls, index) =>
    tf.tidy(() => void generateCalls(new Random(seed * 1000 + index))),
  );
  delete engine.runKernel;
  return [...calls.values()];
}

function mapValues(container, transform) {
  if (Array.isArray(container)) return container.map((value) => transform(value));
  return Object.fromEntries(Object.entries(container).map(([key, value]) => [key, transform(value)]));
}

class Mutator extends Random {
  constructor(seed, huge) {
    super(seed);
    this.huge = huge;
  }

  pickEdgeNumber() {
    return this.huge && this.chance(0.15)
      ? this.pick(HUGE_NUMBERS) * this.pick([1, 1, 1, -1])
      : this.pick(EDGE_NUMBERS);
  }

  /** Returns `list` with one element removed, appended or replaced by `transform`. */
  mutateList(list, transform) {
    const index = this.int(0, list.length);
    if (index === list.length || this.chance(0.15)) return [...list, transform(list.at(-1))];
    return this.chance(0.15) ? list.toSpliced(index, 1) : list.with(index, transform(list[index]));
  }

  mutateAttr(value) {
    if (this.chance(0.75) && Array.isArray(value)) return this.mutateList(value, (element) => this.mutateAttr(element));
    if (this.chance(0.75) && typeof value === 'number') return this.pickEdgeNumber();
    if (this.chance(0.75) && typeof value === 'boolean') return !value;
    if (this.chance(0.3) && typeof value === 'string')
      return this.mutateList([...value], () => this.pick('ijk,$\\(é')).join('');
    const list = () =>
      this.list(this.pick([0, 1, 2, 3, 4, 5, 17, 40]), () => (this.chance() ? 1 : this.pickEdgeNumber()));
    return this.pick([
      () => undefined,
      () => this.pickEdgeNumber(),
      () => this.pick(ATTR_STRINGS),
      () => true,
      list,
      () => list().map(list),
    ])();
  }

  mutateShape(shape) {
    if (this.chance(0.04)) return Array(this.int(15, 17)).fill(1);
    if (this.chance(0.2)) return this.list(this.int(0, 5), () => this.int(0, 3));
    const smallShape = shape.map((dim) => (HUGE_NUMBERS.includes(dim) ? 2 : dim));
    const changed = this.mutateList(smallShape, () => this.pick([0, 0, 1, 1, 2, 3, 4, 9]));
    // An empty tensor can have long axes index no cost.
    const enlargeDim = (dim) => (dim > 0 && this.chance(0.4) ? this.pick(HUGE_NUMBERS) : dim);
    return this.huge && changed.includes(0) && this.chance(0.3) ? changed.map(enlargeDim) : changed;
  }

  mutateInput(input) {
    if (Array.isArray(input)) return this.mutateList(input, (element) => this.mutateInput(element));
    if (this.chance(0.03)) return undefined;
    const shape = this.chance(0.6) || !input ? this.mutateShape(input?.shape ?? []) : input.shape;
    const dtype =
      this.chance(0.8) && input ? input.dtype : this.pick(['float32', 'int32', 'bool', 'complex64', 'string']);
    const [size, edgeProbability] = [tf.util.sizeFromShape(shape), this.pick([0, 0.1, 1])];
    const originalValues = input?.size && input.dtype !== 'string' ? input.dataSync() : [0];
    const values = this.list(size * (dtype === 'complex64' ? 2 : 1), (i) =>
      this.chance(edgeProbability) ? this.pickEdgeNumber() : originalValues[i % originalValues.length],
    );
    const Typed = { int32: Int32Array, bool: Uint8Array }[dtype] ?? Float32Array;
    return tf.engine().makeTensor(dtype === 'string' ? values.map(String) : Typed.from(values), shape, dtype);
  }

  mutateCall({ name, inputs, attrs }) {
    for (let count = this.pick([1, 1, 1, 2, 2, 3, 8]); count > 0; count--) {
      const key = this.pick(Object.keys(attrs));
      if (key && this.chance()) attrs = { ...attrs, [key]: this.mutateAttr(attrs[key]) };
      else if (Array.isArray(inputs)) inputs = this.mutateInput(inputs);
      else inputs = this.mutateNamedInputs(inputs);
    }
    return { name, inputs, attrs };
  }

  /** Changes one input, or all that have its shape, since kernels require that many shapes match. */
  mutateNamedInputs(inputs) {
    const chosen = this.pick(Object.values(inputs));
    const [changed, mutatesAllMatches] = [this.mutateInput(chosen), this.chance(0.3)];
    const matches = (input) =>
      input === chosen || (mutatesAllMatches && String(input?.shape) === String(chosen?.shape));
    return mapValues(inputs, (input) => (matches(input) ? changed : input));
  }
}

const gatherFirstElement = (x) =>
  runKernel('GatherV2', { x: x.flatten(), indices: tf.tensor1d([0], 'int32') }, { axis: 0 });

const listArgumentNames = ({ inputs, attrs }) => [
  ...(Array.isArray(inputs) ? ['tensors'] : Object.keys(inputs)),
  ...Object.keys(attrs),
];

/** Whether the call succeeded. An error must mention one of `names`. Results are read, so that their primitives run. */
function tryCall({ name, inputs, attrs }, names) {
  try {
    for (const output of [runKernel(name, inputs, attrs)].flat().slice(0, 50)) {
      (output.size > MAX_READ_ELEMENTS ? gatherFirstElement(output) : output).dataSync();
    }
    return true;
  } catch (error) {
    const isExpected =
      new RegExp(`^${name}: .*\\b(${names.join('|')})\\b`, 's').test(error.message) ||
      /out of memory/.test(error.message) ||
      VERBATIM[name]?.test(error.message);
    if (!isExpected || error.message.includes('internal error')) throw error;
    return false;
  }
}

function formatCall({ name, inputs, attrs }) {
  const formatInput = (input) =>
    Array.isArray(input) ? input.map(formatInput) : input && `${input.dtype}[${input.shape}]`;
  return `${name} ${require('node:util').inspect([mapValues(inputs, formatInput), attrs], { depth: 5, breakLength: Infinity })}`;
}

/** Makes `count` calls, and returns the number that succeeded, the failures, and the call with the most CPU time. */
function fuzzKernels({ count, seed, huge = false, onCall = () => {} }) {
  const [mutator, report] = [new Mutator(seed, huge), { accepted: 0, failures: [], slowest: { seconds: 0 } }];
  let kernels = [];
  for (let index = 0; index < count; index++) {
    if (index % 10_000 === 0) {
      tf.dispose(kernels.flat().map(({ inputs }) => inputs));
      kernels = recordCalls(seed + index);
    }
    tf.tidy(() => {
      const valid = mutator.pick(mutator.pick(kernels));
      const [call, start] = [mutator.mutateCall(valid), process.cpuUsage()];
      onCall(() => formatCall(call));
      try {
        report.accepted += tryCall(call, listArgumentNames(valid));
      } catch (error) {
        report.failures.push(`${formatCall(call)}: ${error.message}`);
      }
      const { user, system } = process.cpuUsage(start);
      const seconds = (user + system) / 1e6;
      if (seconds > report.slowest.seconds) report.slowest = { seconds, call: formatCall(call) };
    });
  }
  tf.dispose(kernels.flat().map(({ inputs }) => inputs));
  return report;
}

if (require.main === module) {
  const options = { huge: { type: 'boolean' }, verbose: { type: 'boolean' } };
  const { values, positionals } = require('node:util').parseArgs({ options, allowPositionals: true });
  const [count = 100_000, seed = 1] = positionals.map(Number);
  const onCall = values.verbose ? (description) => console.error(description()) : undefined;
  const { accepted, failures, slowest } = fuzzKernels({ count, seed, huge: values.huge, onCall });
  console.log([...failures, `${count} calls, ${accepted} accepted, ${failures.length} failures`].join('\n'));
  console.log(`The slowest took ${slowest.seconds.toFixed(1)} s: ${slowest.call}`);
  process.exitCode = failures.length === 0 ? 0 : 1;
}

module.exports = { fuzzKernels };
