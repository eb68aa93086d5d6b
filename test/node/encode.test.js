const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const sharp = require('sharp');
const tf = require('tenrec');
const { computeMeanAbsoluteError, photoFile } = require('./support');

const { encodeJpeg, encodePng } = tf.node;
const PROGRESSIVE_FRAME = Buffer.from([0xff, 0xc2]);
const decodePhoto = (channels) => tf.node.decodeJpeg(fs.readFileSync(photoFile), channels, 8);

test('encodePng is lossless at every level, and higher levels are smaller', async () => {
  const image = decodePhoto(4);
  const files = await Promise.all([0, 1, 9, -1].map((level) => encodePng(image, level)));
  for (const file of files)
    assert.equal(computeMeanAbsoluteError(image.dataSync(), await sharp(file).raw().toBuffer()), 0);
  assert.ok(files[0].length > files[1].length && files[1].length > files[2].length);
});

test('encodeJpeg preserves the image in every mode', async () => {
  const image = decodePhoto(3);
  for (const [progressive, optimize, subsample] of [
    [false, false, true],
    [true, false, true],
    [false, true, true],
    [true, true, false],
  ]) {
    const file = await encodeJpeg(image, 'rgb', 95, progressive, optimize, subsample);
    const { chromaSubsampling } = await sharp(file).metadata();
    const isProgressive = Buffer.from(file).includes(PROGRESSIVE_FRAME);
    assert.deepEqual([isProgressive, chromaSubsampling], [progressive, subsample ? '4:2:0' : '4:4:4']);
    assert.ok(computeMeanAbsoluteError(image.dataSync(), await sharp(file).raw().toBuffer()) < 4);
    assert.ok(computeMeanAbsoluteError(image.dataSync(), tf.node.decodeJpeg(file).dataSync()) < 4);
  }
  assert.equal((await sharp(await encodeJpeg(decodePhoto(1), 'grayscale')).metadata()).channels, 1);
});

test('quality and optimizeSize shrink a JPEG', async () => {
  const getFileSize = async (...options) => (await encodeJpeg(decodePhoto(3), '', ...options)).length;
  assert.ok((await getFileSize(30)) < (await getFileSize(95)) / 2);
  assert.ok((await getFileSize(95, false, true)) < (await getFileSize(95)));
});

test('density and XMP are written to the header', async () => {
  const file = Buffer.from(await encodeJpeg(decodePhoto(3), '', 95, false, false, true, 'cm', 40, 50, '<x>é</x>'));
  assert.deepEqual([file[13], file.readUInt16BE(14), file.readUInt16BE(16)], [2, 40, 50]);
  assert.equal((await sharp(file).metadata()).xmp.toString(), '<x>é</x>');
});

test('fractional options are truncated, as in tfjs-node', async () => {
  const image = decodePhoto(3);
  const encodeWith = (quality, density) => encodeJpeg(image, '', quality, false, false, true, 'in', density, density);
  assert.deepEqual(await encodeWith(0.57 * 100, 72.6), await encodeWith(56, 72));
  assert.deepEqual(await encodeWith(100.5, -0.5), await encodeWith(100, 0));
  assert.deepEqual(await encodePng(image, 5.7), await encodePng(image, 5));
  assert.deepEqual(await encodePng(image, -1.5), await encodePng(image, -1));
  await assert.rejects(encodeWith(NaN, 72), /quality: expected a number from 0 to 100, got NaN/);
});

test('an invalid argument throws an error that names it', async () => {
  await assert.rejects(encodePng(tf.zeros([1, 2, 2, 3])), /encodePng: image.shape: expected/);
  await assert.rejects(encodePng(tf.zeros([0, 2, 3])), /encodePng: the image has no pixels/);
  await assert.rejects(encodePng(decodePhoto(3), 10), /compression/);
  await assert.rejects(encodeJpeg(decodePhoto(4)), /channel count: expected 1 or 3, got 4/);
  await assert.rejects(encodeJpeg(decodePhoto(3), 'grayscale'), /channel count: expected 1, got 3/);
  await assert.rejects(encodeJpeg(decodePhoto(3), '', 101), /quality/);
  await assert.rejects(encodeJpeg(tf.zeros([1, 70000, 1])), /at most 65535, got 70000/);
});

test('values are truncated and wrap, and the image may be disposed at once', async () => {
  // The native backend passes the tensor by handle, and any other backend passes an array.
  for (const backend of ['cpu', 'tenrec']) {
    await tf.setBackend(backend);
    const tensorCount = tf.memory().numTensors;
    const image = tf.tidy(() => tf.tensor([0, 255.9, 256, -1, 130.5, 1000, NaN], [1, 7, 1]).tile([4001, 1, 1]));
    const file = encodePng(image);
    image.dispose();
    assert.equal(tf.memory().numTensors, tensorCount);
    assert.deepEqual(
      [
        ...tf.node
          .decodePng(await file)
          .dataSync()
          .slice(-7),
      ],
      [0, 255, 0, 255, 130, 232, 0],
    );
  }
});

test('encodeJpeg matches libjpeg with and without strips, at any size and quality', async () => {
  const large = tf.node.decodeJpeg(fs.readFileSync(photoFile));
  const sizes = [1, 7, 16, 33].map((height, index) => [height, [1, 17, 8, 5][index]]);
  const images = [...sizes, [611, 1001]].map((size) => large.slice([3, 5], size));
  // Noise of full contrast has the largest coefficients.
  images.push(tf.randomUniformInt([40, 41, 3], 0, 2, 1).mul(255));
  const decodeToHex = async (file) => (await sharp(file).raw().toBuffer()).toString('hex');
  for (const image of images.flatMap((image) => [image, image.slice([0, 0, 1], [-1, -1, 1])])) {
    const [height, width, channels] = image.shape;
    const source = sharp(Uint8Array.from(image.dataSync()), { raw: { height, width, channels } });
    source.toColourspace(channels === 1 ? 'b-w' : 'srgb');
    for (const quality of [0, 80, 100]) {
      const subsample = quality < 100;
      const chromaSubsampling = subsample ? '4:2:0' : '4:4:4';
      const expected = await decodeToHex(await source.jpeg({ quality: quality || 1, chromaSubsampling }).toBuffer());
      // Optimized Huffman tables disable encoding in strips.
      for (const optimize of [false, true]) {
        const file = await encodeJpeg(image, '', quality, false, optimize, subsample);
        assert.ok((await decodeToHex(file)) === expected, `${image.shape} at ${quality}, optimize ${optimize}`);
      }
    }
  }
});
