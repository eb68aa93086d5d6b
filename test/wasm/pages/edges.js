// Evaluates the edge cases in a page.
const { configureWasm } = require('tenrec/backend');
const { collectEdgeResults } = require('../../kernels/edge-results');
const { tf } = require('../../kernels/support');

window.runEdges = async () => {
  configureWasm({ location: '/dist' });
  if (!(await tf.setBackend('tenrec-wasm'))) throw new Error('tenrec-wasm did not start');
  return collectEdgeResults();
};
