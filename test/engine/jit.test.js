const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertCallsMatchCpu, assertEager, assertReplayed, countKernels, tf } = require('./support');

const random = new Random(1);

test('it records once for each shape, dtype and other argument', () => {
  let calls = 0;
  const scale = tf.jit((x, factor) => (calls++, x.mul(factor)));
  const results = [
    scale(tf.tensor([1, 2]), 2),
    scale(tf.tensor([3, 4]), 2),
    scale(tf.tensor([3, 4]), 3),
    scale(tf.tensor([[3, 4]]), 3),
    scale(tf.tensor([3, 4], [2], 'int32'), 3),
    scale(tf.tensor([5, 6]), 2),
  ];
  assert.deepEqual(
    results.map((result) => result.arraySync()),
    [[2, 4], [6, 8], [9, 12], [[9, 12]], [9, 12], [10, 12]],
  );
  assert.equal(calls, 4);
});

test('nested arguments and results keep their structure, and nothing leaks', () => {
  const fn = tf.jit(({ a, rest: [b] }) => ({ sum: a.add(b), both: [a, a.sub(b)], one: tf.scalar(1), label: 'text' }));
  const before = tf.memory().numTensors;
  for (const value of [1, 2, 3]) {
    const [a, b] = [tf.scalar(value), tf.scalar(10)];
    const { sum, both, one, label } = fn({ a, rest: [b] });
    assert.deepEqual(
      [[sum, ...both, one].map((tensor) => tensor.arraySync()), label],
      [[value + 10, value, value - 10, 1], 'text'],
    );
    tf.dispose([a, b, sum, both, one]);
  }
  assert.equal(tf.memory().numTensors, before);
});

test('one tensor passed twice does not alias the arguments of later calls', () => {
  const difference = tf.jit((a, b) => a.sub(b));
  const [x, y] = [tf.scalar(5), tf.scalar(2)];
  assert.deepEqual([difference(x, x).arraySync(), difference(x, y).arraySync()], [0, 3]);
});

test('each replay reads the variables, and each result keeps the values of its call', () => {
  const weight = tf.variable(tf.scalar(2));
  const fn = tf.jit((x) => x.mul(weight.square()));
  const results = [2, 3, 4].map((value) => (weight.assign(tf.scalar(value)), fn(tf.scalar(10))));
  assert.deepEqual(
    results.map((result) => result.arraySync()),
    [40, 90, 160],
  );
  const x = tf.scalar(1);
  assert.equal(
    countKernels(() => fn(x)),
    0,
  );
});

test('a whole training step replays', () => {
  const [x, y, start] = [random.floats([16, 4]), random.floats([16, 1]), random.floats([4, 1])];
  const train = (wrap) => {
    const [weight, optimizer] = [tf.variable(start), tf.train.momentum(0.01, 0.9)];
    const step = wrap((x, y) =>
      optimizer.minimize(() => tf.losses.meanSquaredError(y, x.matMul(weight)), true, [weight]),
    );
    return [Array.from({ length: 8 }, () => step(x, y).arraySync()), countKernels(() => step(x, y))];
  };
  const [[eager], [replayed, kernelCount]] = [train((fn) => fn), train(tf.jit)];
  assert.ok(eager[7] < eager[0]);
  eager.forEach((loss, step) => assert.ok(Math.abs(replayed[step] / loss - 1) < 1e-5));
  assert.equal(kernelCount, 0);
});

test('a function that reads its input or a variable runs eagerly', () => {
  const limit = tf.variable(tf.scalar(0));
  const byInput = tf.jit((x) => (x.sum().arraySync() > 0 ? x.square() : x.neg()));
  const byVariable = tf.jit((x) => x.add(limit.arraySync()));
  assert.deepEqual(
    [3, -3, 4].map((value) => byInput(tf.scalar(value)).arraySync()),
    [9, 3, 16],
  );
  assert.deepEqual(
    [1, 2, 3].map((value) => (limit.assign(tf.scalar(value)), byVariable(tf.scalar(0)).arraySync())),
    [1, 2, 3],
  );
});

test('results whose shapes depend on data are correct', () => {
  const distinct = tf.jit((x) => tf.unique(x).values);
  assert.deepEqual(
    [
      [1, 1, 2],
      [3, 3, 3],
      [4, 5, 6],
    ].map((x) => distinct(tf.tensor(x)).arraySync()),
    [[1, 2], [3], [4, 5, 6]],
  );
});

test('unseeded random numbers differ on each call', () => {
  const noisy = tf.jit((x) => x.add(tf.randomNormal([1])));
  assert.equal(new Set([0, 0, 0, 0].map((value) => noisy(tf.scalar(value)).dataSync()[0])).size, 4);
});

test('an index out of range throws by the first read, and later calls work', () => {
  const table = tf.tensor([10, 20]);
  const lookUp = tf.jit((index) =>
    tf.engine().runKernel('GatherV2', { x: table, indices: index }, { axis: 0, batchDims: 0 }),
  );
  const readAt = (index) => lookUp(tf.tensor([index], [1], 'int32')).arraySync();
  assert.deepEqual([readAt(0), readAt(1)], [[10], [20]]);
  assert.throws(() => readAt(2), /GatherV2/);
  assert.deepEqual(readAt(1), [20]);
});

test('gradients, nesting and other backends call the function eagerly', async () => {
  const cube = tf.jit((x) => x.square().mul(x));
  const outer = tf.jit((x) => cube(x).add(cube(x.neg().exp())));
  const x = random.floats([5, 7]);
  await assertCallsMatchCpu(() => [cube(x), outer(x), tf.grad(outer)(x), tf.jit(tf.grad(cube))(x)]);
});

test('an error leaks no tensor, and dispose discards the recorded constants', () => {
  let offset;
  const shift = tf.jit((x) => x.square().add(offset));
  const x = tf.scalar(2);
  const before = tf.memory().numTensors;
  assert.throws(() => shift(x), /must be a Tensor/);
  assert.equal(tf.memory().numTensors, before);
  const withOffset = (value) => ((offset = value), shift(x).arraySync());
  assert.deepEqual([withOffset(1), withOffset(2), (shift.dispose(), withOffset(3))], [5, 5, 7]);
  assert.throws(() => tf.jit(7), /jit: expected a function, got number/);
});

test('assignments that run no kernel still happen on each call', () => {
  const zero = tf.scalar(0);
  const [online, target] = [tf.variable(zero), tf.variable(zero)];
  const [sync, reset] = [tf.jit(() => target.assign(online)), tf.jit(() => online.assign(zero))];
  for (const value of [0, 5, 9]) {
    if (value > 0) online.assign(tf.scalar(value));
    sync();
    reset();
    assert.deepEqual([target.arraySync(), online.arraySync()], [value, 0]);
  }
});

test('a variable that is an argument stays a variable, and one that is no longer trainable stops training', () => {
  const optimizer = tf.train.sgd(1);
  const [a, b] = [tf.variable(tf.scalar(0)), tf.variable(tf.scalar(0))];
  const step = tf.jit((first, second) => void optimizer.minimize(() => first.add(second), false, [first, second]));
  for (let call = 0; call < 6; call++) {
    b.trainable = call < 4;
    step(a, b);
  }
  assert.deepEqual([a.arraySync(), b.arraySync()], [-6, -4]);
});

test('a function that keeps state, or changes or disposes its arguments, does so on each call', () => {
  let total = tf.scalar(0);
  const add = tf.jit((x) => void (total = tf.keep(total.add(x))));
  const [state, log] = [{ sum: tf.scalar(0) }, []];
  const update = tf.jit((state, x) => void (state.sum = tf.keep(state.sum.add(x))));
  const append = tf.jit((log, x) => void log.push(x));
  const consume = tf.jit((x) => x.dispose());
  const inputs = [1, 2, 3].map((value) => tf.scalar(value));
  for (const x of inputs)
    [() => add(x), () => update(state, x), () => append(log, x), () => consume(x)].forEach((call) => call());
  assert.deepEqual([total.arraySync(), state.sum.arraySync()], [6, 6]);
  assert.ok(inputs.every((x, index) => x.isDisposed && log[index] === x));
});

test('a variable among the results is returned by identity', () => {
  const weight = tf.variable(tf.scalar(2));
  const fn = tf.jit((x) => [x.mul(weight), weight]);
  for (const value of [1, 2]) {
    const [product, same] = fn(tf.scalar(value));
    assert.deepEqual([product.arraySync(), same === weight, weight.isDisposed], [2 * value, true, false]);
  }
});

test('an optimizer counts replayed steps, and follows its learning rate', () => {
  const train = (wrap, makeOptimizer, schedule) => {
    const [weight, optimizer] = [tf.variable(tf.scalar(0)), makeOptimizer(1)];
    const step = wrap((x) => {
      if (schedule) optimizer.learningRate = 1 / (1 + optimizer.iterations);
      optimizer.minimize(() => weight.mul(x), false, [weight]);
    });
    for (let call = 0; call < 8; call++) {
      if (call === 5) optimizer.setLearningRate ? optimizer.setLearningRate(0.25) : (optimizer.learningRate = 0.25);
      step(tf.scalar(2));
    }
    return [weight.arraySync().toFixed(4), optimizer.iterations];
  };
  for (const settings of [[tf.train.sgd], [tf.train.adam], [tf.train.adam, true]]) {
    assert.deepEqual(
      train(tf.jit, ...settings),
      train((fn) => fn, ...settings),
    );
  }
});

test('a training step with an index out of range throws, and leaves the variables unchanged', () => {
  const [table, optimizer] = [tf.variable(tf.tensor([10, 20])), tf.train.sgd(1)];
  const step = tf.jit((index) => void optimizer.minimize(() => table.gather(index).sum(), false, [table]));
  const [first, second, outOfRange] = [0, 1, 2].map((index) => tf.tensor([index], [1], 'int32'));
  assert.throws(() => step(outOfRange), /is not in \[/);
  step(first);
  step(second);
  assertReplayed(step, 'call');
  const before = tf.memory().numTensors;
  assert.throws(() => step(outOfRange), /is not in \[/);
  assert.equal(tf.memory().numTensors, before);
  step(first);
  assert.deepEqual([table.arraySync(), optimizer.iterations], [[8, 19], 3]);
});

test('an optimizer continues from the state that setWeights restores between replays', async () => {
  const train = async (compile, optimizer) => {
    const weight = tf.variable(tf.tensor([1, 2]));
    const step = compile((x) => optimizer.minimize(() => weight.mul(x).square().sum(), true, [weight]));
    const runSteps = () => [1, 2, 3].forEach((x) => step(tf.scalar(x)));
    runSteps();
    const checkpoint = (await optimizer.getWeights()).map(({ name, tensor }) => ({ name, tensor: tensor.clone() }));
    runSteps();
    await optimizer.setWeights(checkpoint);
    runSteps();
    return [weight.arraySync().map((value) => value.toFixed(4)), optimizer.iterations];
  };
  for (const make of [() => tf.train.momentum(0.01, 0.9), () => tf.train.adam(0.1), () => tf.train.rmsprop(0.1)]) {
    assert.deepEqual(await train(tf.jit, make()), await train((step) => step, make()));
  }
});

test('a variable that is created from, or assigned, another variable follows that variable', () => {
  const [source, target] = [tf.variable(tf.scalar(0)), tf.variable(tf.scalar(0))];
  const copy = tf.jit((x) => {
    const local = tf.variable(source);
    target.assign(local);
    local.assign(local.add(x));
    const result = local.add(target);
    local.dispose();
    return result;
  });
  const results = [1, 2, 3].map((value) => (source.assign(tf.scalar(value)), copy(tf.scalar(10)).arraySync()));
  assert.deepEqual([results, target.arraySync()], [[12, 14, 16], 3]);
  assertReplayed(copy, 'call');
});

test('a variable that is reset to its initial tensor is read as reset', () => {
  const zero = tf.scalar(0);
  const total = tf.variable(zero);
  const resetAndAdd = tf.jit((x) => (total.assign(zero), total.add(x)));
  resetAndAdd(tf.scalar(1));
  total.assign(tf.scalar(50));
  assert.deepEqual([resetAndAdd(tf.scalar(2)).arraySync(), total.arraySync()], [2, 0]);
});

test('disposing an external tensor makes the function record again', () => {
  const uses = [(x, scale) => x.mul(scale), (x, scale) => x.mul(scale.arraySync()), (x, scale) => scale.clone()];
  for (const use of uses) {
    let scale = tf.scalar(2);
    const alias = scale.clone();
    const multiply = tf.jit((x) => use(x, scale));
    const call = () => multiply(tf.scalar(1)).arraySync();
    assert.deepEqual([call(), call()], [2, 2]);
    scale.dispose();
    assert.throws(() => (alias.dispose(), call()), /disposed|backend/);
    scale = tf.scalar(5);
    assert.deepEqual([call(), call()], [5, 5]);
    assertReplayed(multiply, 'call');
  }
});

test('a change to a layer, a model or a gradient that the function uses makes it record again', (t) => {
  class Scale extends tf.layers.Layer {
    static className = 'Scale';
    factors = [2];
    call = (x) => x.mul(this.factors[0]);
  }
  const [leaky, scale] = [tf.layers.leakyReLU({ alpha: 0.5, inputShape: [1] }), new Scale({})];
  const model = tf.sequential({ layers: [leaky] });
  const gradient = tf.getGradient('Neg');
  t.after(() => tf.registerGradient(gradient));
  const fn = tf.jit((x) => tf.concat([model.predict(x), scale.apply(x), tf.grad((y) => y.neg())(x)], 1));
  const changes = [
    [() => {}, [-2, -8, -1]],
    [() => (leaky.alpha = 0.25), [-1, -8, -1]],
    [() => (scale.factors[0] = 3), [-1, -12, -1]],
    [() => tf.registerGradient({ ...gradient, gradFunc: (dy) => ({ x: () => dy.mul(7) }) }), [-1, -12, 7]],
  ];
  for (const [change, expected] of changes) {
    change();
    for (let call = 0; call < 3; call++) assert.deepEqual(fn(tf.tensor([[-4]])).arraySync(), [expected]);
    assertReplayed(fn, 'call');
  }
});

test('a function that assigns the learning rate from its argument uses that rate', () => {
  const [weight, optimizer] = [tf.variable(tf.scalar(0)), tf.train.adagrad(1, 1e6)];
  const step = tf.jit((learningRate) => {
    optimizer.learningRate = learningRate;
    optimizer.minimize(() => weight.mul(1), false, [weight]);
  });
  for (const learningRate of [1, 1, 1, 100, 1, 100, 1, 1]) step(learningRate);
  assert.equal(Math.round(-1000 * weight.arraySync()), 206);
});

test('getReplayStatus returns why a function ran eagerly', async () => {
  const [variable, external] = [tf.variable(tf.scalar(1)), tf.scalar(1)];
  const cases = [
    [(x) => x.add(Math.random()), /Math.random/],
    [(x) => x.add(x.square().arraySync()), /reads computed data/],
    [(x) => x.add(variable.arraySync()), /reads the data of a variable/],
    [(x) => void tf.keep(x.neg()), /keeps a tensor/],
    [() => external, /did not create/],
    [() => new Date(), /class instance/],
    [(x) => tf.variable(x).add(1), /creates or disposes variables/],
  ];
  for (const [fn, reasonPattern] of cases) {
    const jitted = tf.jit(fn);
    assert.deepEqual(tf.getReplayStatus(jitted), {});
    for (let call = 0; call < 2; call++) jitted(tf.scalar(2));
    assertEager(jitted, 'call', reasonPattern);
  }
  const negate = tf.jit((x) => x.neg());
  negate(external);
  assert.deepEqual(tf.getReplayStatus(negate), { call: { mode: 'recorded', reason: null } });
  await tf.profile(() => negate(external));
  assertEager(negate, 'call', /tf.profile/);
  assert.throws(() => tf.getReplayStatus('model'), /expected a model, an optimizer or a jitted function, got string/);
});

test('a function whose recordings are never reused is recorded rarely, and replays once they are', () => {
  let scale;
  const multiply = tf.jit((x) => x.mul(scale));
  const x = tf.scalar(1);
  const modes = Array.from({ length: 300 }, (_, index) =>
    tf.tidy(() => {
      scale = tf.scalar(index);
      assert.equal(multiply(x).arraySync(), index);
      return tf.getReplayStatus(multiply).call.mode;
    }),
  );
  assert.ok(modes.filter((mode) => mode === 'recorded').length < 20);
  scale = tf.scalar(3);
  for (let call = 0; call < 600; call++) multiply(x).dispose();
  assertReplayed(multiply, 'call');
});

test('the cache holds many shapes, and evicts the least recently used recording when it is full', () => {
  const square = tf.jit((x) => x.square());
  const getMode = (length) => (tf.tidy(() => void square(tf.ones([length]))), tf.getReplayStatus(square).call.mode);
  const lengths = Array.from({ length: 100 }, (_, index) => index + 1);
  assert.deepEqual(new Set(lengths.map(getMode)), new Set(['recorded']));
  assert.deepEqual(new Set(lengths.map(getMode)), new Set(['replayed']));
  const fillers = Array.from({ length: 4096 }, () => tf.jit(() => Math.random()));
  fillers.forEach((filler, index) => (filler(), index % 100 === 0 && getMode(1)));
  assert.equal(getMode(1), 'replayed');
  assert.notEqual(getMode(2), 'replayed');
});

test('the constants of recordings count against the size of the cache', () => {
  const pick = tf.jit((x, index) =>
    tf
      .tensor(new Float32Array(2 ** 24).fill(index))
      .mul(x)
      .slice(0, 1),
  );
  const getMode = (index) => {
    assert.equal(
      tf.tidy(() => pick(tf.scalar(1), index).dataSync()[0]),
      index,
    );
    return tf.getReplayStatus(pick).call.mode;
  };
  // Each recording has a constant of 64 MB.
  for (let index = 0; index < 6; index++) getMode(index);
  assert.deepEqual([getMode(5), getMode(0)], ['replayed', 'recorded']);
  pick.dispose();
});
