// Backward passes and optimizer updates replay without `jit`, while the forward pass runs on every step.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertEager, assertProgramMatchesCpu, assertReplayed, countKernels, tf } = require('./support');

/**
 * Minimizes `computeLoss({ x, weight, bias, step })` for 12 steps, and compares the losses and the variables with the
 * cpu backend. Returns the optimizer that ran on Tenrec.
 */
async function assertLoopMatchesCpu(computeLoss, createOptimizer = () => tf.train.adam(0.05)) {
  const optimizers = [];
  const train = () => {
    const random = new Random(5);
    const [weight, bias] = [[4, 4], [4]].map((shape) => tf.variable(random.floats(shape, -1, 1)));
    const optimizer = createOptimizer();
    optimizers.push(optimizer);
    const losses = Array.from({ length: 12 }, (_, step) => {
      optimizer.learningRate *= 0.9;
      const x = random.floats([4, 4]);
      return optimizer.minimize(() => computeLoss({ x, weight, bias, step }), true, [weight, bias]);
    });
    return [tf.stack(losses), weight, bias, tf.scalar(optimizer.iterations)];
  };
  await assertProgramMatchesCpu(train, String(computeLoss));
  return optimizers[0];
}

const project = ({ x, weight, bias }) => x.matMul(weight).add(bias);
const toImage = (x) => x.reshape([1, 2, 2, 4]);

const LOSSES = [
  (state) => project(state).square().mean(),
  // Constants, random numbers and data that the forward pass reads.
  (state) =>
    project(state)
      .mul(1 + state.step)
      .tanh()
      .sum(),
  (state) => tf.dropout(project(state), 0.5).square().sum(),
  (state) => project(state).div(project(state).abs().max().arraySync()).exp().sum(),
  // Kernels, attributes, shapes and edges that alternate.
  (state) => project(state)[state.step % 2 ? 'sin' : 'cos']().sum(),
  (state) =>
    tf
      .leakyRelu(project(state), state.step % 2 ? 0.1 : 0.7)
      .square()
      .sum(),
  (state) =>
    project(state)
      .slice(state.step % 2, 2)
      .square()
      .sum(),
  (state) =>
    project(state)
      .slice(0, 1 + (state.step % 2))
      .square()
      .sum(),
  ({ x, weight, step }) => (step % 2 ? x.matMul(weight) : weight.matMul(x)).sin().sum(),
  ({ x, weight, step }) => weight.mul(step % 2 ? weight : x).sum(),
  ({ weight, bias, step }) => (step % 2 ? weight : bias).square().sum(),
  ({ weight, step }) =>
    weight
      .gather([step % 4, 1])
      .square()
      .sum(),
  // TF.js's ops that use `customGrad`.
  ({ x, weight, bias, step }) =>
    tf.fused
      .matMul({ a: x, b: weight, bias, transposeB: step % 2 === 0 })
      .sin()
      .sum(),
  ({ x, weight, bias, step }) => {
    const [filter, pad] = [weight.reshape([1, 1, 4, 4]), step % 2 ? 'same' : 'valid'];
    return tf.fused
      .conv2d({ x: toImage(x), filter, bias, strides: 1, pad })
      .sin()
      .sum();
  },
  (state) => tf.logSigmoid(state.weight).mul(state.x).sum().add(tf.logSigmoid(state.bias).sum()),
  (state) => tf.logSoftmax(project(state)).mul(state.x).sum(),
  (state) => tf.losses.softmaxCrossEntropy(state.x.softmax(), project(state)),
  // A gradient penalty differentiates a backward pass.
  (state) =>
    tf
      .grad((x) =>
        project({ ...state, x })
          .tanh()
          .sum(),
      )(state.x)
      .square()
      .sum(),
  // A variable that changes during the forward pass.
  (state) => {
    const loss = project(state).square().mean();
    state.bias.assign(state.bias.mul(0.5));
    return loss.add(state.bias.square().sum());
  },
];

test('a loop of minimize replays, and follows every change of its forward pass', async () => {
  for (const computeLoss of LOSSES) {
    const optimizer = await assertLoopMatchesCpu(computeLoss);
    assertReplayed(optimizer, 'backward', String(computeLoss));
    assertReplayed(optimizer, 'update', String(computeLoss));
  }
});

test('a customGrad of the program runs on every step', async () => {
  const optimizer = await assertLoopMatchesCpu(
    (state) => {
      const reverse = tf.customGrad((x) => ({ value: x.clone(), gradFunc: (dy) => dy.mul(-state.step) }));
      return reverse(project(state)).sin().sum();
    },
    () => tf.train.rmsprop(0.01),
  );
  assertEager(optimizer, 'backward', /customGrad/);
  assertReplayed(optimizer, 'update');
});

test('a replayed step runs only the kernels of its forward pass, and leaks no tensor', () => {
  const [weight, optimizer] = [tf.variable(tf.ones([3])), tf.train.adam()];
  const step = () => {
    const { value, grads } = tf.variableGrads(() => weight.square().sum(), [weight]);
    optimizer.applyGradients(grads);
    tf.dispose([value, grads]);
  };
  for (let index = 0; index < 4; index++) step();
  const tensorCount = tf.memory().numTensors;
  step();
  assert.equal(tf.memory().numTensors, tensorCount);
  // Square and Sum, each with the clone of its saved input.
  assert.equal(countKernels(step), 4);
});

test('tf.grad and tf.grads replay with each dy, and keep their errors', () => {
  const multiply = tf.grads((a, b) => a.mul(b));
  for (const value of [1, 2, 3, 4]) {
    const gradients = multiply([tf.scalar(value), tf.scalar(10)], tf.scalar(value));
    assert.deepEqual(
      gradients.map((gradient) => gradient.arraySync()),
      [10 * value, value ** 2],
    );
  }
  assertReplayed(undefined, 'backward');
  for (let call = 0; call < 4; call++) {
    assert.throws(() => tf.grad(() => tf.scalar(1))(tf.scalar(1)), /Cannot compute gradient/);
    assert.throws(() => tf.grad(() => 7)(tf.scalar(1)), /must be a tensor/);
  }
});
