// Random programs: chains of ops over a pool of tensors that are read and disposed in a random order.
// A seed generates the same program on every backend. As a script, it prints the snapshots of the first N seeds.
const v8 = require('node:v8');
const { Random, snapshot, tf } = require('./support');

const STEPS = 40;
const MAX_SIZE = 150_000;

const pickAxis = (rng, x) => rng.int(0, x.rank - 1);
/** Clips `x` to a range in which sums and products of integers are exact in float32. */
const clipToExactRange = (x) => x.clipByValue(-8, 8);
/** Creates parameters of `shape` that preserve the variance of a sum of `fanIn` terms. */
const createWeights = (rng, shape, fanIn) => rng.floats(shape).div(Math.sqrt(fanIn));
const asImage = (x) => x.toFloat().reshape([-1, ...[1, 1, ...x.shape].slice(-3)]);
const asNumbers = (x) => (x.dtype === 'bool' ? x.toInt() : x);

/** Ops that map integral values to integral values. `y` broadcasts with `x`. */
const EXACT = [
  (rng, x, y) =>
    clipToExactRange(tf[rng.pick(['add', 'sub', 'mul', 'maximum', 'minimum'])](asNumbers(x), asNumbers(y))),
  (rng, x, y) => clipToExactRange(asNumbers(y).sub(asNumbers(x))),
  (rng, x) => tf[rng.pick(['neg', 'abs', 'relu', 'relu6', 'clone'])](asNumbers(x)),
  (rng, x, y) => tf.where(rng.bools(rng.broadcastableShape(x.shape)), x, y),
  (rng, x) => x.transpose(rng.permutation(x.rank)),
  (rng, x) => x.reverse(pickAxis(rng, x)),
  (rng, x) => x.reshape(rng.permutation(x.rank).map((axis) => x.shape[axis])),
  (rng, x) => (x.rank > 3 ? x.reshape([-1, x.shape.at(-1)]) : x.expandDims(pickAxis(rng, x))),
  (rng, x) => x.slice(x.shape.map((dim) => rng.int(0, dim >> 2))),
  (rng, x) =>
    tf.stridedSlice(
      x,
      x.shape,
      x.shape,
      rng.list(x.rank, () => rng.pick([1, 1, 2, -1])),
      255,
      255,
    ),
  (rng, x) =>
    x.pad(
      x.shape.map((_, axis) => (axis % 3 && rng.chance() ? [rng.int(0, 2), rng.int(0, 2)] : [0, 0])),
      rng.int(0, 1),
    ),
  (rng, x) => x.tile(rng.list(x.rank, () => rng.pick([1, 1, 2]))),
  (rng, x, y) => tf.concat([x.toFloat(), y.toFloat().broadcastTo(x.shape)], pickAxis(rng, x)),
  (rng, x, y, axis = pickAxis(rng, x)) => x.gather(rng.ints([rng.size()], 0, x.shape[axis] - 1), axis),
  (rng, x) => tf[rng.pick(['max', 'min'])](x, pickAxis(rng, x), true),
  (rng, x) => tf.maxPool(asImage(x), rng.int(1, 3), rng.int(1, 2), 'same'),
];

/** Ops that are discontinuous or sum many terms, and so are applied only to integral values. */
const DISCRETE = [
  (rng, x, y) => tf[rng.pick(['less', 'equal', 'greaterEqual'])](x, y),
  (rng, x) => x.cast(rng.pick(['float32', 'int32', 'bool'])),
  (rng, x) => clipToExactRange(x.sum(pickAxis(rng, x), true)),
  (rng, x) => clipToExactRange(x.cumsum(pickAxis(rng, x), rng.chance(), rng.chance())),
  (rng, x) => x.argMax(pickAxis(rng, x)).mod(tf.scalar(7, 'int32')).expandDims(),
  (rng, x) => tf.topk(asNumbers(x), rng.int(1, x.shape.at(-1))).values,
];

const ROUNDED = [
  (rng, x) => tf[rng.pick(['tanh', 'sigmoid', 'sin', 'elu', 'softplus', 'softmax'])](x.toFloat()),
  (rng, x) => x.mean(pickAxis(rng, x), true),
  (rng, x, y) => x.toFloat().div(y.toFloat().square().add(1)),
  (rng, x, y, k = x.shape.at(-1)) => asImage(x).matMul(createWeights(rng, [k, rng.size()], k)),
  (rng, x, y, k = x.shape.at(-1), taps = rng.int(1, 3)) =>
    tf.conv2d(asImage(x), createWeights(rng, [taps, taps, k, rng.int(1, 24)], taps * taps * k), rng.int(1, 2), 'same'),
  (rng, x) => tf.depthwiseConv2d(asImage(x), createWeights(rng, [3, 3, x.shape.at(-1), 1], 9), rng.int(1, 2), 'same'),
  (rng, x) => tf.avgPool(asImage(x), rng.int(1, 3), rng.int(1, 2), 'same'),
  (rng, x) => tf.image.resizeBilinear(asImage(x), [2 ** rng.int(0, 4), 2 ** rng.int(0, 4)]),
];

/** Creates a pool entry with integral values of a random dtype. */
function createEntry(rng, shape) {
  return {
    tensor: tf.tidy(() => rng.ints(shape, -4, 4).cast(rng.pick(['float32', 'float32', 'int32', 'bool']))),
    isIntegral: true,
  };
}

function appendRandomOp(rng, pool) {
  // Recent tensors are more likely, which creates the chains that the planner fuses.
  const x = rng.chance(0.7) ? pool.at(-1) : rng.pick(pool);
  const sameShape = pool.filter(({ tensor }) => tf.util.arraysEqual(tensor.shape, x.tensor.shape));
  const y = rng.chance() ? rng.pick(sameShape) : createEntry(rng, rng.broadcastableShape(x.tensor.shape));
  const isIntegral = x.isIntegral && y.isIntegral;
  const ops = rng.pick(isIntegral ? [EXACT, EXACT, EXACT, DISCRETE, ROUNDED] : [EXACT, EXACT, ROUNDED]);
  const tensor = tf.tidy(() => rng.pick(ops)(rng, x.tensor, y.tensor).clone());
  if (!pool.includes(y)) y.tensor.dispose();
  if (tensor.size > MAX_SIZE) return tensor.dispose();
  pool.push({ tensor, isIntegral: isIntegral && ops !== ROUNDED });
}

/** Returns the snapshots that the program of `seed` reads. Every tenth has tensors large enough for several threads. */
async function runProgram(seed) {
  const rng = new Random(seed, seed % 10 === 9 ? 96 : 7);
  const [pool, snapshots] = [[], []];
  const removeEntry = () => pool.splice(rng.int(0, Math.max(pool.length - 2, 0)), 1)[0].tensor;
  for (let count = 0; count < STEPS; count++) {
    if (pool.length === 0 || rng.chance(0.08)) pool.push(createEntry(rng, rng.shape()));
    appendRandomOp(rng, pool);
    while (pool.length > 1 && rng.chance(0.45)) removeEntry().dispose();
    if (rng.chance(0.08)) snapshots.push(snapshot(rng.pick(pool).tensor));
    if (rng.chance(0.04)) {
      const { tensor } = rng.pick(pool);
      snapshots.push(
        tensor.data().then((values) => ({ shape: tensor.shape, dtype: tensor.dtype, values: [...values] })),
      );
    }
  }
  while (pool.length > 0) {
    const tensor = removeEntry();
    snapshots.push(snapshot(tensor));
    tensor.dispose();
  }
  return Promise.all(snapshots);
}

/** The snapshots of the programs of seeds 0 to `count - 1`. */
async function runPrograms(count) {
  const snapshots = [];
  for (let seed = 0; seed < count; seed++) snapshots.push(await runProgram(seed));
  return snapshots;
}

if (require.main === module)
  runPrograms(Number(process.argv[2])).then((all) => process.stdout.write(v8.serialize(all)));

module.exports = { runPrograms };
