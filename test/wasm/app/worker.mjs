import * as tf from '@tensorflow/tfjs-core';
import 'tenrec/backend';

tf.ready()
  .then(() => tf.max(tf.matMul(tf.ones([300, 300]), tf.ones([300, 300]))).array())
  .then(
    (maximum) => postMessage([tf.getBackend(), maximum]),
    ({ message }) => postMessage(message),
  );
