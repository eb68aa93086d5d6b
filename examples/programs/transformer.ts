// Trains a small transformer, written in ops, on the characters of a text, and then generates text.
//   npx tsx examples/programs/transformer.ts [TEXT_FILE] [STEPS]
import { readFileSync } from 'node:fs';
import * as tf from 'tenrec';

const [LAYER_COUNT, MODEL_DIM, HEAD_COUNT, CONTEXT_LENGTH, BATCH_SIZE] = [2, 64, 4, 96, 8];
const VOCABULARY_SIZE = 128;

type Layer = (x: tf.Tensor) => tf.Tensor;

let seed = 0;
const createWeights = (...shape: number[]) => tf.variable(tf.randomNormal(shape, 0, 0.05, 'float32', ++seed));

function createDense(inputs: number, outputs: number): Layer {
  const [kernel, bias] = [createWeights(inputs, outputs), tf.variable(tf.zeros([outputs]))];
  return (x) => x.reshape([-1, inputs]).matMul(kernel).add(bias).reshape([x.shape[0], -1, outputs]);
}

function createLayerNorm(): Layer {
  const [scale, shift] = [tf.variable(tf.ones([MODEL_DIM])), tf.variable(tf.zeros([MODEL_DIM]))];
  return (x) => {
    const { mean, variance } = tf.moments(x, -1, true);
    return x.sub(mean).mul(variance.add(1e-5).rsqrt()).mul(scale).add(shift);
  };
}

function createAttention(): Layer {
  const [qkvProjection, outputProjection] = [createDense(MODEL_DIM, 3 * MODEL_DIM), createDense(MODEL_DIM, MODEL_DIM)];
  return (x) => {
    const [batch, length] = x.shape;
    const toHeads = (part: tf.Tensor) => part.reshape([batch, length, HEAD_COUNT, -1]).transpose([0, 2, 1, 3]);
    const [query, key, value] = tf.split(qkvProjection(x), 3, -1).map(toHeads);
    const positions = tf.range(0, length);
    const causalMask = positions.greater(positions.expandDims(1)).cast('float32').mul(-1e9);
    const scores = tf.matMul(query, key, false, true).mul((MODEL_DIM / HEAD_COUNT) ** -0.5);
    return outputProjection(scores.add(causalMask).softmax().matMul(value).transpose([0, 2, 1, 3]).reshape(x.shape));
  };
}

function createBlock(): Layer {
  const [attentionNorm, attend, mlpNorm] = [createLayerNorm(), createAttention(), createLayerNorm()];
  const [upProjection, downProjection] = [createDense(MODEL_DIM, 4 * MODEL_DIM), createDense(4 * MODEL_DIM, MODEL_DIM)];
  const gelu: Layer = (x) => x.mul(x.mul(Math.SQRT1_2).erf().add(1)).mul(0.5);
  return (input) => {
    const x = input.add(attend(attentionNorm(input)));
    return x.add(downProjection(gelu(upProjection(mlpNorm(x)))));
  };
}

/** Creates a model from `[batch, length]` token ids to the next-token logits at each position. */
export function createTransformer(): Layer {
  const [tokenEmbeddings, positionEmbeddings] = [
    createWeights(VOCABULARY_SIZE, MODEL_DIM),
    createWeights(CONTEXT_LENGTH, MODEL_DIM),
  ];
  const layers = [
    ...Array.from({ length: LAYER_COUNT }, createBlock),
    createLayerNorm(),
    createDense(MODEL_DIM, VOCABULARY_SIZE),
  ];
  const embed: Layer = (ids) => tokenEmbeddings.gather(ids.flatten()).reshape([...ids.shape, MODEL_DIM]);
  return (ids) => layers.reduce((x, layer) => layer(x), embed(ids).add(positionEmbeddings.slice(0, ids.shape[1])));
}

const tokenize = (text: string) => Array.from(text, (character) => character.charCodeAt(0) % VOCABULARY_SIZE);

type Update = (ids: tf.Tensor, next: tf.Tensor) => tf.Scalar;

/** Returns the loss of each step. With `tf.jit` as `compile`, TF.js builds the gradient graph only once. */
export function trainModel(model: Layer, text: string, steps: number, compile = (update: Update) => update): number[] {
  const [tokens, optimizer] = [tokenize(text), tf.train.adam(0.003)];
  const loss: Update = (ids, next) => tf.losses.softmaxCrossEntropy(tf.oneHot(next, VOCABULARY_SIZE), model(ids));
  const update = compile((ids, next) => optimizer.minimize(() => loss(ids, next), true)!);
  const runStep = (index: number) => {
    const starts = Array.from(
      { length: BATCH_SIZE },
      (_, row) => ((index * BATCH_SIZE + row) * 7919) % (tokens.length - CONTEXT_LENGTH),
    );
    const sliceWindows = (shift: number) =>
      starts.map((start) => tokens.slice(start + shift, start + shift + CONTEXT_LENGTH));
    const [ids, next] = [0, 1].map((shift) => tf.tensor2d(sliceWindows(shift), undefined, 'int32'));
    return update(ids, next).arraySync();
  };
  const losses = Array.from({ length: steps }, (_, index) => tf.tidy(() => runStep(index)));
  optimizer.dispose();
  return losses;
}

/** Continues `prompt` to `length` characters. The context grows by one with each, until it is full. */
export function generateText(model: Layer, prompt: string, length = CONTEXT_LENGTH): string {
  const tokens = tokenize(prompt);
  while (tokens.length < length) {
    tf.tidy(() => {
      const context = tokens.slice(-CONTEXT_LENGTH);
      const logits = model(tf.tensor2d([context], undefined, 'int32')).slice([0, context.length - 1]);
      tokens.push(tf.multinomial(logits.flatten().div<tf.Tensor1D>(0.7), 1).dataSync()[0]);
    });
  }
  return String.fromCharCode(...tokens);
}

if (require.main === module) {
  const [file = require.resolve('../../LICENSE'), steps = '1000'] = process.argv.slice(2);
  const model = createTransformer();
  const losses = trainModel(model, readFileSync(file, 'utf8').replace(/\s+/g, ' '), Number(steps), tf.jit);
  console.log(`The loss fell from ${losses[0].toFixed(2)} to ${losses.at(-1)!.toFixed(2)}.`);
  console.log(generateText(model, 'The ', 400));
}
