// An application for a bundler: it computes in the page with `tenrec`, and in a worker with `tenrec/backend`.
import * as tf from 'tenrec';

async function runInPage() {
  await tf.ready();
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [3], kernelInitializer: 'ones' })] });
  return [tf.getBackend(), ...(await model.predict(tf.tensor([[1, 2, 3]])).data())];
}

function runInWorker() {
  const worker = new Worker(new URL('./worker.mjs', import.meta.url), { type: 'module' });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
  });
}

Promise.all([runInPage(), runInWorker()]).then((results) => (window.results = results));
