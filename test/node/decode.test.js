// sharp (libjpeg, libpng and libwebp) writes the files and is the reference for their pixels.
const assert = require('node:assert/strict');
const { before, test } = require('node:test');
const { crc32 } = require('node:zlib');
const sharp = require('sharp');
const tf = require('tenrec');
const { computeMeanAbsoluteError, photoFile } = require('./support');

const { decodeBmp, decodeGif, decodeImage, decodeJpeg, decodePng } = tf.node;
const [WIDTH, HEIGHT] = [203, 131];
let rgb;

before(async () => (rgb = await sharp(photoFile).resize(WIDTH, HEIGHT).raw().toBuffer()));

const createPhoto = () => sharp(rgb, { raw: { width: WIDTH, height: HEIGHT, channels: 3 } });
const createGrayPhoto = () => createPhoto().toColourspace('b-w');
const createTranslucentPhoto = () => createPhoto().ensureAlpha(0.5);

function assertPixels(tensor, shape, pixels, tolerance = 0) {
  assert.deepEqual([tensor.dtype, tensor.shape], ['int32', shape]);
  const difference = computeMeanAbsoluteError(tensor.dataSync(), pixels);
  assert.ok(difference <= tolerance, `pixels differ by ${difference} on average`);
}

const FILES = [
  ['4:2:0 JPEG', () => createPhoto().jpeg(), 3, 0.5],
  ['4:4:4 JPEG', () => createPhoto().jpeg({ chromaSubsampling: '4:4:4' }), 3, 0.5],
  ['progressive JPEG', () => createPhoto().jpeg({ progressive: true }), 3, 0.5],
  ['gray JPEG', () => createGrayPhoto().jpeg(), 1, 0.5],
  ['RGB PNG', () => createPhoto().png(), 3],
  ['RGBA PNG', () => createTranslucentPhoto().png(), 4],
  ['gray PNG', () => createGrayPhoto().png(), 1],
  ['interlaced PNG', () => createPhoto().png({ progressive: true }), 3],
  ['16-bit PNG', () => createPhoto().toColourspace('rgb16').png(), 3],
  ['palette PNG', () => createPhoto().png({ palette: true, colours: 16, effort: 1 }), 3],
  ['palette PNG with alpha', () => createTranslucentPhoto().png({ palette: true, effort: 1 }), 4],
  ['lossless WebP', () => createPhoto().webp({ lossless: true }), 3],
  ['lossy WebP with alpha', () => createTranslucentPhoto().webp(), 4, 0.5],
];

for (const [name, createImage, channels, tolerance] of FILES) {
  test(`decodeImage reads a ${name}, and rejects its first half`, async () => {
    const file = await createImage().toBuffer();
    const expected = await sharp(file)
      .toColourspace(channels === 1 ? 'b-w' : 'srgb')
      .raw()
      .toBuffer();
    assertPixels(decodeImage(file), [HEIGHT, WIDTH, channels], expected, tolerance);
    assert.throws(
      () => decodeImage(file.subarray(0, file.length / 2)),
      /decodeImage: the \w+ data is corrupt or truncated/,
    );
  });
}

test('a CMYK JPEG is converted to RGB without a color profile', async () => {
  const file = await createPhoto().toColourspace('cmyk').jpeg().toBuffer();
  const cmyk = await sharp(file, { ignoreIcc: true })
    .pipelineColourspace('cmyk')
    .toColourspace('cmyk')
    .raw()
    .toBuffer();
  const expected = rgb.map((_, i) => {
    const pixel = 4 * Math.floor(i / 3);
    return Math.round(((255 - cmyk[pixel + (i % 3)]) * (255 - cmyk[pixel + 3])) / 255);
  });
  assertPixels(decodeJpeg(file), [HEIGHT, WIDTH, 3], expected, 1);
});

test('channels converts between gray, color and alpha', async () => {
  const encodePixel = (pixel) => tf.node.encodePng(tf.tensor3d(pixel, [1, 1, pixel.length], 'int32'));
  const conversions = [
    [[200, 100, 50, 7], { 1: [124], 2: [124, 7], 3: [200, 100, 50] }],
    [[200, 100, 50], { 1: [124], 4: [200, 100, 50, 255] }],
    [[90, 7], { 0: [90, 7], 1: [90], 3: [90, 90, 90], 4: [90, 90, 90, 7] }],
    [[90], { 3: [90, 90, 90], 4: [90, 90, 90, 255] }],
  ];
  for (const [pixel, results] of conversions) {
    for (const [channels, expected] of Object.entries(results)) {
      assertPixels(decodePng(await encodePixel(pixel), Number(channels)), [1, 1, expected.length], expected);
    }
  }
});

test('a PNG with a gamma is converted to gray in linear light', async () => {
  const png = Buffer.from(await tf.node.encodePng(tf.tensor3d([255, 0, 0], [1, 1, 3], 'int32')));
  const chunk = Buffer.from('\0\0\0\x01sRGB\0....', 'latin1');
  chunk.writeUInt32BE(crc32(chunk.subarray(4, 9)), 9);
  const headerEnd = 33;
  assertPixels(decodePng(png, 1), [1, 1, 1], [76]);
  assertPixels(
    decodePng(Buffer.concat([png.subarray(0, headerEnd), chunk, png.subarray(headerEnd)]), 1),
    [1, 1, 1],
    [147],
  );
});

test('ratio downscales a JPEG to the means of its blocks', async () => {
  const file = await createPhoto().jpeg({ chromaSubsampling: '4:4:4' }).toBuffer();
  for (const ratio of [2, 4, 8]) {
    const shrunk = decodeJpeg(file, 3, ratio);
    assert.deepEqual(shrunk.shape, [Math.ceil(HEIGHT / ratio), Math.ceil(WIDTH / ratio), 3]);
    const means = tf.avgPool(decodeJpeg(file).toFloat(), ratio, ratio, 'valid');
    assertPixels(shrunk.slice(0, means.shape), means.shape, means.dataSync(), 1);
  }
});

test('without fancyUpscaling, a 2x2 block of a JPEG shares its chroma', async () => {
  const file = await createPhoto().jpeg().toBuffer();
  const getNonuniformBlockFraction = (image) => {
    const redness = image
      .slice(0, [130, 202, 1])
      .sub(image.slice([0, 0, 1], [130, 202, 1]))
      .reshape([65, 2, 101, 2]);
    return redness
      .max([1, 3])
      .greater(redness.min([1, 3]))
      .toFloat()
      .mean()
      .arraySync();
  };
  // Blocks in which a channel clips are nonuniform either way.
  assert.ok(getNonuniformBlockFraction(decodeJpeg(file, 3, 1, false)) < 0.2);
  assert.ok(getNonuniformBlockFraction(decodeJpeg(file, 3, 1, true)) > 0.6);
  assertPixels(decodeJpeg(file, 3, 1, false), [HEIGHT, WIDTH, 3], decodeJpeg(file).dataSync(), 2);
});

test('a truncated JPEG is accepted only on request', async () => {
  const file = await createPhoto().jpeg().toBuffer();
  const truncated = file.subarray(0, (file.length * 2) / 3);
  const sliceRow = (image, y) => image.slice([y, 0, 0], [1, WIDTH, 3]);
  const accepted = { 128: decodeJpeg(truncated, 3, 1, true, true), 0: decodeJpeg(truncated, 3, 1, true, false, 0.3) };
  for (const [fillValue, image] of Object.entries(accepted)) {
    assertPixels(sliceRow(image, 10), [1, WIDTH, 3], sliceRow(decodeJpeg(file), 10).dataSync());
    assertPixels(sliceRow(image, HEIGHT - 1), [1, WIDTH, 3], new Array(WIDTH * 3).fill(Number(fillValue)));
  }
  assert.throws(() => decodeJpeg(truncated, 3, 1, true, false, 0.9), /truncated/);
});

test('an animation decodes to all frames, or to the first', async () => {
  const frames = Buffer.from([10, 120, 250].flatMap((level) => new Array(4 * 5).fill([level, 0, 255 - level]).flat()));
  const createAnimation = () => sharp(frames, { raw: { width: 5, height: 12, channels: 3, pageHeight: 4 } });
  const [gif, webp] = [
    await createAnimation().gif().toBuffer(),
    await createAnimation().webp({ lossless: true }).toBuffer(),
  ];
  for (const file of [gif, webp]) {
    assertPixels(decodeImage(file, 3), [3, 4, 5, 3], frames);
    assertPixels(decodeImage(file, 3, 'int32', false), [4, 5, 3], frames.subarray(0, 60));
  }
  assertPixels(decodeGif(gif), [3, 4, 5, 3], frames);
  assert.deepEqual(decodeImage(await createPhoto().gif({ effort: 1 }).toBuffer()).shape, [1, HEIGHT, WIDTH, 3]);
});

test('a GIF that ends early decodes to its complete frames, as in TensorFlow', () => {
  const [header, redFrame, blueFrame] = [
    '47494638396101000100800000ff00000000ff',
    '2c0000000001000100000202440100',
    '2c00000000010001000002024c0100',
  ];
  const decodeHex = (hex) => decodeGif(Buffer.from(hex, 'hex')).reshape([-1, 3]).arraySync();
  const [red, blue] = [
    [255, 0, 0],
    [0, 0, 255],
  ];
  assert.deepEqual(decodeHex(header + redFrame), [red]);
  // The endings are nothing, padding, a newline, half of an extension, and a larger frame without its pixels.
  for (const ending of ['', '0000', '0a', '21f90400', '2c0000000009000900000202']) {
    assert.deepEqual(decodeHex(header + redFrame + blueFrame + ending), [red, blue], ending);
  }
  assert.throws(() => decodeHex(header + redFrame.slice(0, -6)), /GIF data is corrupt or truncated/);
});

test('EXIF orientation is ignored and the JPEG end marker is required, as in TensorFlow', async () => {
  const file = await createPhoto().withMetadata({ orientation: 6 }).jpeg().toBuffer();
  assert.deepEqual(decodeImage(file).shape, [HEIGHT, WIDTH, 3]);
  assert.throws(() => decodeImage(file.subarray(0, -2)), /corrupt or truncated/);
});

/** Creates an uncompressed BMP. Its rows are stored from the bottom up unless `height` is negative. */
function createBmp(width, height, bits, rows, palette = []) {
  const header = Buffer.alloc(54);
  header.write('BM');
  const fields = {
    10: 54 + palette.length,
    14: 40,
    18: width,
    22: height,
    26: 1 + (bits << 16),
    46: palette.length / 4,
  };
  for (const [offset, value] of Object.entries(fields)) header.writeInt32LE(value, Number(offset));
  return Buffer.concat([header, Buffer.from(palette), Buffer.from(rows)]);
}

test('decodeBmp reads 8, 24 and 32 bits in either row order', () => {
  const rows = [1, 2, 3, 4, 5, 6, 7, 8];
  assertPixels(decodeBmp(createBmp(1, 2, 24, rows)), [2, 1, 3], [7, 6, 5, 3, 2, 1]);
  assertPixels(decodeBmp(createBmp(1, 2, 32, rows)), [2, 1, 4], [7, 6, 5, 8, 3, 2, 1, 4]);
  assertPixels(decodeBmp(createBmp(1, -2, 32, rows)), [2, 1, 4], [3, 2, 1, 4, 7, 6, 5, 8]);
  assertPixels(decodeBmp(createBmp(2, 1, 8, [1, 0, 0, 0], [5, 5, 5, 0, 9, 9, 9, 0])), [1, 2, 1], [9, 5]);
  assertPixels(decodeBmp(createBmp(2, 1, 8, [1, 0, 0, 0], rows)), [1, 2, 3], [7, 6, 5, 3, 2, 1]);
});

test('an image of over 268 million pixels is rejected from its header', async () => {
  const jpeg = await createPhoto().jpeg().toBuffer();
  jpeg.writeUInt32BE(0x4001_4000, jpeg.indexOf(Buffer.from([0xff, 0xc0])) + 5);
  const png = await createPhoto().png().toBuffer();
  png.writeBigUInt64BE(0x4001_0000_4000n, 16);
  png.writeUInt32BE(crc32(png.subarray(12, 29)), 29);
  // Each frame is one pixel on a canvas of 8192 by 8192, so only the frame count exceeds the limit.
  const gif = Buffer.from(
    `47494638396100200020800000000000ffffff${'2c0000000001000100000202440100'.repeat(5)}3b`,
    'hex',
  );
  for (const file of [jpeg, png, gif, createBmp(16385, 16384, 24, [])]) {
    assert.throws(() => decodeImage(file), /has \d+ pixels, but at most 268435456/);
  }
});

test('a file that is too short for its pixels is rejected from its header', async () => {
  const withInflatedSize = async (image, marker, sizeOffset) => {
    const file = await image.toBuffer();
    const start = file.indexOf(Buffer.from(marker)) + sizeOffset;
    return file.fill(0x30, start, start + 4);
  };
  const files = [
    await withInflatedSize(createPhoto().jpeg(), [0xff, 0xc0], 5),
    await withInflatedSize(createPhoto().jpeg({ progressive: true }), [0xff, 0xc2], 5),
    await withInflatedSize(createPhoto().gif({ effort: 1 }), [0x2c, 0, 0, 0, 0, WIDTH], 5),
  ];
  for (const file of files) assert.throws(() => decodeImage(file), /expected at least \d+ bytes for its dimensions/);
  const flat = sharp({ create: { width: 2000, height: 2000, channels: 3, background: 'black' } });
  assert.deepEqual(decodeImage(await flat.gif({ effort: 1 }).toBuffer()).shape, [1, 2000, 2000, 3]);
});

test('a mutated file decodes or throws an error, and never panics', async () => {
  const createThumbnail = () => createPhoto().resize(24, 17);
  const files = [
    createThumbnail().jpeg(),
    createThumbnail().jpeg({ progressive: true }),
    createThumbnail().png(),
    createThumbnail().gif(),
    createThumbnail().webp(),
  ];
  for (const file of await Promise.all(files.map((image) => image.toBuffer()))) {
    for (let i = 0; i < file.length; i += 3) {
      const mutated = Buffer.from(file);
      mutated[i] ^= 1 << (i % 4);
      try {
        decodeImage(mutated).dispose();
      } catch (error) {
        assert.match(error.message, /corrupt or truncated|expected an image|pixels/);
      }
    }
  }
});

test('fractional options are truncated, as in tfjs-node', async () => {
  const file = await createPhoto().jpeg().toBuffer();
  assert.deepEqual(decodeJpeg(file, 1.9, 2.5, true, false, -1).arraySync(), decodeJpeg(file, 1, 2).arraySync());
  assert.deepEqual(decodeImage(file, null).shape, [HEIGHT, WIDTH, 3]);
});

test('an invalid argument throws an error that names it', async () => {
  const file = await createPhoto().jpeg().toBuffer();
  assert.throws(() => decodeImage('photo.jpg'), /decodeImage: contents: expected the file's bytes.*'photo.jpg'/);
  assert.throws(() => decodeImage(Buffer.alloc(0)), /expected an image.*no data/);
  assert.throws(() => decodeImage(Buffer.from('<html>\x1b[2J')), /starts "<html>\\x1b\[2J"/);
  assert.throws(() => decodeImage(file, 5), /channels: expected a number from 0 to 4, got 5/);
  assert.throws(() => decodeImage(file, 3, 'float32'), /dtype: expected 'int32'/);
  assert.throws(() => decodeJpeg(file, 3, 3), /ratio: expected 1 or 2 or 4 or 8/);
  assert.throws(() => decodeJpeg(file, 3, 1, true, false, 1, 'FLOAT'), /dctMethod/);
});
