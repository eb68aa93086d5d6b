const assert = require('node:assert/strict');
const { test } = require('node:test');
const { tf } = require('./support');

/** Draws `image` on a mock canvas, and returns its height, width and bytes. */
function draw(image, options) {
  const context = {
    createImageData: (width, height) => ({ data: new Uint8ClampedArray(width * height * 4) }),
    putImageData: ({ data }) => (canvas.bytes = [...data]),
  };
  const canvas = { getContext: () => context };
  tf.browser.draw(image, canvas, options);
  return [canvas.height, canvas.width, canvas.bytes];
}

test('draw turns gray, RGB and RGBA images into bytes', () => {
  const halfTransparent = { imageOptions: { alpha: 0.5 } };
  assert.deepEqual(draw(tf.tensor([[0.2, 1]])), [1, 2, [51, 51, 51, 255, 255, 255, 255, 255]]);
  assert.deepEqual(draw(tf.tensor([1, 2, 3], [1, 1, 3], 'int32'), halfTransparent), [1, 1, [1, 2, 3, 128]]);
  assert.deepEqual(draw(tf.tensor([1, 2, 3, 4], [1, 1, 4], 'int32')), [1, 1, [1, 2, 3, 4]]);
});

test('draw rejects values out of range and other contexts', () => {
  assert.throws(() => draw(tf.tensor([[1.5]])), /Draw: expected image values in \[0, 1\], got 1.5/);
  assert.throws(() => draw(tf.tensor([[1]]), { contextOptions: { contextType: 'webgl' } }), /Draw: .*'webgl'/);
});
