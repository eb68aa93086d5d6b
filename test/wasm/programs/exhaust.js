// Fills the wasm memory in several ways. Prints each error, and the result of a matmul that runs afterwards.
const tf = require('tenrec');

const ALLOCATORS = {
  'one tensor': () => tf.add(tf.zeros([8192, 1]), tf.zeros([8192])).dataSync(),
  'large tensors'() {
    for (;;) tf.tensor(new Float32Array(1 << 20));
  },
  'tiny tensors'() {
    for (;;) tf.tensor(new Float32Array(100));
  },
  strings() {
    for (;;) tf.tensor(Array(1000).fill('x'.repeat(500)));
  },
  "a kernel's hash table": () => tf.unique(tf.range(0, 6e6, 1, 'int32')),
  'a matmul on all threads': () => tf.matMul(tf.ones([6000, 8]), tf.ones([8, 6000])).dataSync(),
};

async function main() {
  tf.configureWasm({ maxMegabytes: 64, threads: 2 });
  await tf.setBackend('tenrec-wasm');
  const outcomes = Object.entries(ALLOCATORS).map(([name, allocate]) => {
    let error;
    try {
      tf.tidy(() => void allocate());
    } catch ({ message }) {
      error = message;
    }
    const after = tf.tidy(() =>
      tf
        .matMul(tf.ones([500, 500]), tf.ones([500, 500]))
        .max()
        .arraySync(),
    );
    return { name, error, after, tensors: tf.memory().numTensors };
  });
  console.log(JSON.stringify(outcomes));
}

main();
