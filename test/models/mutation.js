// Seeded mutations for the fuzz tests of model files.
const EDGE_VALUES = [null, -1, 0, 1, 2, 3, 1e12, 0.5, true, '', 'x0', '-1', '0', '7', [], [0], [2, 2, 2], [[]], {}];

let randomState = 1;
function pickRandom(options) {
  randomState = (randomState * 48271) % 0x7fffffff;
  return options[randomState % options.length];
}

/** Returns `[object, key]` for each nested property of `value`, except those that the importer ignores. */
function listProperties(value) {
  if (typeof value !== 'object' || value === null) return [];
  const keys = Object.keys(value).filter((key) => !/initializer|regularizer|constraint|trainable/.test(key));
  return keys.flatMap((key) => [[value, key], ...listProperties(value[key])]);
}

/** Returns the JSON of `value`, with one property replaced by an edge value or by another property. */
function mutateJson(value) {
  const copy = structuredClone(value);
  const [[target, key], [source, sourceKey]] = [pickRandom(listProperties(copy)), pickRandom(listProperties(copy))];
  target[key] = pickRandom([
    pickRandom(EDGE_VALUES),
    pickRandom(EDGE_VALUES),
    structuredClone(source[sourceKey]),
    undefined,
  ]);
  return JSON.stringify(copy);
}

module.exports = { mutateJson, pickRandom };
