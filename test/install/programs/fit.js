const tf = require('tenrec');

const model = tf.sequential({ layers: [tf.layers.dense({ units: 5, inputShape: [4], name: 'only' })] });
model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
const callbacks = tf.node.tensorBoard('logs', { histogramFreq: 1 });
model
  .fit(tf.ones([8, 4]), tf.ones([8, 5]), { epochs: 3, validationSplit: 0.25, callbacks })
  .then(({ history }) => console.log(JSON.stringify(history)));
