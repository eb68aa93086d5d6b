const tf = require('@tensorflow/tfjs-core');
const { jit } = require('tenrec/backend');

async function main() {
  await tf.setBackend('tenrec');
  const x = tf.reshape(tf.range(0, 9), [1, 3, 3, 1]);
  const windowSums = jit((input) => tf.relu(tf.conv2d(input, tf.ones([2, 2, 1, 1]), 1, 'valid')));
  const sums = [1, 2, 3].map(() => [...windowSums(x).dataSync()]).at(-1);
  const squares = [...(await tf.square(tf.tensor([2, 3])).data())];
  console.log(JSON.stringify({ version: tf.version_core, backend: tf.getBackend(), sums, squares }));
}

main();
