// Prints the outputs of libraries for a photo, using the packages of the project in the working directory.
//   node run-libraries.js PHOTO_DIRECTORY LIBRARY...
// expected.json is this program's output in a project that has @tensorflow/tfjs-node 4.22.
require('tsx/cjs');
const { readFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { join, resolve } = require('node:path');
const { LIBRARIES, loadLibrary } = require('../../bench/libraries.ts');

const SAMPLE_COUNT = 8;

/** Returns up to `SAMPLE_COUNT` evenly spaced elements of `values`. */
function subsample(values) {
  const count = Math.min(SAMPLE_COUNT, values.length);
  return Array.from({ length: count }, (_, i) =>
    Number(values[Math.floor((i * values.length) / count)].toPrecision(6)),
  );
}

async function main(photoDirectory, ...libraries) {
  const outputs = {};
  for (const name of libraries) {
    const { size } = LIBRARIES[name];
    const analyze = await loadLibrary(name, createRequire(resolve('package.json')));
    const fromPng = await analyze(readFileSync(join(photoDirectory, `${size}.png`)));
    const fromJpeg = await analyze(readFileSync(join(photoDirectory, `${size}.jpg`)));
    outputs[name] = { labels: [fromPng.labels, fromJpeg.labels], values: fromPng.values.map(subsample) };
  }
  console.log(JSON.stringify(outputs));
}

main(...process.argv.slice(2));
