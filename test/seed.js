// TF.js takes every seed that it is not given from `Math.random`, so loading this file makes a test deterministic.

/** Returns a pseudorandom generator of numbers in [0, 1) for `seed`: a Weyl sequence through an integer hash. */
function createGenerator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  return () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  };
}

/** Replaces `Math.random` with a new generator for `seed`. */
function reseed(seed = 0) {
  Math.random = createGenerator(seed);
}

reseed();

module.exports = { createGenerator, reseed };
