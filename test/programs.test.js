// The programs of examples/programs, at small sizes.
require('tsx/cjs');
const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const tf = require('tenrec');
const { postAll } = require('../bench/http-client.ts');
const { writeCrops } = require('../bench/photos.ts');
const { startService } = require('../examples/programs/service.ts');
const { trainClassifier } = require('../examples/programs/transfer.ts');
const { trainModel, createTransformer, generateText } = require('../examples/programs/transformer.ts');
const { photoFile, createTempDirectory } = require('./node/support');

test('the service returns the same responses to concurrent and sequential requests', async (t) => {
  const server = await startService(0);
  t.after(() => server.close());
  const [photo, other] = [photoFile, photoFile.replace('sample1', 'sample2')].map((file) => readFileSync(file));
  const files = [photo, photo.subarray(0, 5000), other, Buffer.from('no image')];
  const sequential = await postAll(server.address().port, files, 1);
  assert.deepEqual(
    sequential.map(({ status }) => status),
    [200, 400, 200, 400],
  );
  assert.match(sequential[0].body, /"person"/);
  assert.deepEqual(await postAll(server.address().port, [...files, ...files], 8), [...sequential, ...sequential]);
});

test('the transformer learns a text and continues it', () => {
  const model = createTransformer();
  const losses = trainModel(model, 'tenrec '.repeat(50), 100);
  assert.ok(losses.at(-1) < 0.05, `the last loss is ${losses.at(-1)}`);
  // Sampling is random, so some characters may be wrong.
  assert.match(generateText(model, 'ten', 110), /(tenrec ){3}/);
});

test('the classifier that transfer learning saves separates the classes', async (t) => {
  const directory = createTempDirectory(t);
  await writeCrops(join(directory, 'crops'), 8);
  // A dataset takes the seed of its shuffle from the clock.
  t.mock.method(tf.env().platform, 'now', () => 1);
  const accuracy = await trainClassifier(join(directory, 'crops'), join(directory, 'saved'), 12);
  assert.ok(accuracy > 0.8, `the accuracy is ${accuracy}`);
});
