// A child process that calls the export of `probes.js` that each message names, and replies with the result.
require('tenrec');
const probes = require('./probes');

process.on('message', async ([name, ...args]) => {
  try {
    process.send({ result: await probes[name](...args) });
  } catch (error) {
    process.send({ error });
  }
});
