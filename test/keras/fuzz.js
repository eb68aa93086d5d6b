// Loads mutated Keras files, and prints how many loaded and how many were rejected. It fails on an internal error.
// FUZZ_ROUNDS multiplies the iteration count.
const assert = require('node:assert/strict');
const tf = require('../..');
const { mutateJson, pickRandom } = require('../models/mutation');
const { buildCase, CASE_NAMES } = require('./cases');
const { encodeZip } = require('./containers');

const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 1);

/** Returns a copy of `original` with a few bytes replaced. Most of a small file is padding, so it picks others. */
function mutateBytes(original) {
  const bytes = Buffer.from(original);
  const offsets = [...bytes.keys()].filter((offset) => bytes[offset] !== 0);
  for (let count = pickRandom([1, 2, 4]); count > 0; count--) {
    const offset = pickRandom(offsets) + pickRandom([0, 0, 1, 3, 7]);
    bytes[offset] = pickRandom([0, 1, 0x7f, 0xff, bytes[offset] + 8, bytes[pickRandom(offsets)]]);
  }
  return bytes;
}

async function main() {
  const counts = { loaded: 0, rejected: 0 };
  for (const builder of CASE_NAMES.map(buildCase)) {
    const [entries, hdf5File] = [builder.createArchiveEntries(), builder.encodeHdf5File()];
    const archive = encodeZip(entries, { isCompressed: true });
    const mutators = [
      () => mutateBytes(archive),
      () => mutateBytes(hdf5File),
      () => encodeZip({ ...entries, 'model.weights.h5': mutateBytes(entries['model.weights.h5']) }),
      () => encodeZip({ ...entries, 'config.json': mutateJson(builder.createConfig()) }),
    ];
    for (let round = 0; round < 40 * ROUNDS; round++) {
      try {
        (await tf.loadLayersModel(mutators[round % mutators.length]())).dispose();
        counts.loaded++;
      } catch (error) {
        assert.match(error.message, /^Cannot load the Keras model: (?!.*internal error)/s);
        counts.rejected++;
      }
    }
  }
  console.log(JSON.stringify({ ...counts, tensorCount: tf.memory().numTensors }));
}

main();
