// Sends the example service valid and mutated images for a long time: npx tsx bench/soak.ts [MINUTES]
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import type { AddressInfo } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import sharp from 'sharp';
import * as tf from 'tenrec';
import { SAMPLE_PHOTO } from '../examples/demo/files';
import { startService } from '../examples/programs/service';
import { postAll } from './http-client';

const CONCURRENCY = 8;
/** The pause after each burst of requests. */
const PAUSE_MS = 500;
const REPORT_COUNT = 10;

function createValidFiles(): Promise<Buffer[]> {
  const formats = [['jpeg'], ['jpeg', { progressive: true }], ['png'], ['webp'], ['gif']] as const;
  const encodeFile = (width: number, [format, options]: (typeof formats)[number]) =>
    sharp(SAMPLE_PHOTO).resize(width).toFormat(format, options).toBuffer();
  return Promise.all([97, 320, 641, 1000].flatMap((width) => formats.map((format) => encodeFile(width, format))));
}

/** Returns a copy of `file` that is truncated, or has random bytes in its header or anywhere. */
function mutateFile(file: Buffer): Buffer {
  const [copy, kind] = [Buffer.from(file), randomInt(3)];
  if (kind === 0) return copy.subarray(0, randomInt(copy.length));
  for (let remaining = randomInt(1, 9); remaining > 0; remaining--)
    copy[randomInt(kind === 1 ? 200 : copy.length)] = randomInt(256);
  return copy;
}

async function main(minutes: number): Promise<void> {
  const [server, files] = [await startService(0), await createValidFiles()];
  const { port } = server.address() as AddressInfo;
  const expected = await postAll(port, files, 1);
  assert.ok(expected.every(({ status }) => status === 200));
  const counts = { valid: 0, mutated: 0, rejected: 0 };
  for (let report = 1; report <= REPORT_COUNT; report++) {
    for (const end = performance.now() + (minutes * 60_000) / REPORT_COUNT; performance.now() < end;) {
      const fileIndices = Array.from({ length: CONCURRENCY / 2 }, () => randomInt(files.length));
      const burst = fileIndices.flatMap((fileIndex) => [files[fileIndex], mutateFile(files[fileIndex])]);
      const responses = await postAll(port, burst, CONCURRENCY);
      fileIndices.forEach((fileIndex, index) => assert.deepEqual(responses[2 * index], expected[fileIndex]));
      const rejections = responses.filter(({ status }) => status === 400);
      rejections.forEach(({ body }) => assert.match(body, /decodeImage/));
      counts.valid += fileIndices.length;
      counts.mutated += fileIndices.length;
      counts.rejected += rejections.length;
      await setTimeout(PAUSE_MS);
    }
    const megabytes = Math.round(process.memoryUsage.rss() / 2 ** 20);
    console.log(JSON.stringify({ ...counts, tensors: tf.memory().numTensors, megabytes }));
  }
  server.close();
}

void main(Number(process.argv[2] ?? 10));
