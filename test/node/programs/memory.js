// Runs the scenario that the first argument names, and prints its resident memory in MB as JSON.
const { join } = require('node:path');
const { setImmediate } = require('node:timers/promises');
const tf = require('tenrec');
const { root } = require('../support');

const getRssMegabytes = () => process.memoryUsage.rss() / 2 ** 20;

const SCENARIOS = {
  /** Returns the RSS after every 1,000 inferences, which alternate between `data` and `dataSync`. */
  async inferences() {
    const model = await tf.loadGraphModel(`file://${join(root, 'node_modules/@vladmandic/human/models/emotion.json')}`);
    const pixels = Float32Array.from({ length: 64 * 64 }, Math.sin);
    const rssSamples = [];
    for (let call = 1; call <= 6000; call++) {
      const scores = tf.tidy(() => model.predict(tf.tensor(pixels, [1, 64, 64, 1])));
      await (call % 2 ? scores.data() : scores.dataSync());
      scores.dispose();
      if (call % 1000 > 0) continue;
      globalThis.gc();
      rssSamples.push(getRssMegabytes());
    }
    return rssSamples;
  },

  /** Returns the peak RSS while 8 GB of tensors are dropped without being disposed. */
  async leaks() {
    const values = new Float32Array(1 << 20).fill(1);
    let peak = 0;
    for (let iteration = 0; iteration < 2000; iteration++) {
      tf.tensor(values);
      await setImmediate();
      peak = Math.max(peak, getRssMegabytes());
    }
    return peak;
  },
};

SCENARIOS[process.argv[2]]().then((result) => console.log(JSON.stringify(result)));
