// Calls `tf.browser.fromPixels` on each kind of source, in a page that has loaded TF.js and Tenrec.
const [WIDTH, HEIGHT] = [80, 60];

const createCanvas = () => Object.assign(document.createElement('canvas'), { width: WIDTH, height: HEIGHT });

function fill2d(canvas) {
  Object.assign(canvas.getContext('2d'), { fillStyle: '#ff0033' }).fillRect(0, 0, WIDTH, HEIGHT);
  return canvas;
}

function fillWebGl(canvas, contextType) {
  const gl = canvas.getContext(contextType, { preserveDrawingBuffer: true });
  gl.clearColor(1, 0, 0.2, 1);
  gl.clear(gl.COLOR_BUFFER_BIT);
  return canvas;
}

async function loadImage(src) {
  const image = Object.assign(new Image(), { src });
  await image.decode();
  return image;
}

async function playVideo() {
  const canvas = createCanvas();
  const video = Object.assign(document.createElement('video'), { srcObject: canvas.captureStream(), muted: true });
  const timer = setInterval(() => fill2d(canvas), 20);
  await video.play();
  clearInterval(timer);
  return video;
}

/** Resolves to each kind of source by name, filled with the color (255, 0, 51). */
async function createSources() {
  const [canvas2d, bitmapCanvas] = [fill2d(createCanvas()), createCanvas()];
  const imageData = canvas2d.getContext('2d').getImageData(0, 0, WIDTH, HEIGHT);
  bitmapCanvas.getContext('bitmaprenderer').transferFromImageBitmap(await createImageBitmap(canvas2d));
  return {
    canvas2d,
    bitmapCanvas,
    imageData,
    webglCanvas: fillWebGl(createCanvas(), 'webgl'),
    webgl2Canvas: fillWebGl(createCanvas(), 'webgl2'),
    offscreen2d: fill2d(new OffscreenCanvas(WIDTH, HEIGHT)),
    offscreenWebGl: fillWebGl(new OffscreenCanvas(WIDTH, HEIGHT), 'webgl2'),
    canvasLike: { width: WIDTH, height: HEIGHT, getContext: (type) => canvas2d.getContext(type) },
    pixelData: { width: WIDTH, height: HEIGHT, data: new Uint8Array(imageData.data) },
    image: await loadImage(canvas2d.toDataURL()),
    imageBitmap: await createImageBitmap(canvas2d),
    video: await playVideo(),
  };
}

function getErrorMessage(source) {
  try {
    return `read a tensor of shape ${tf.browser.fromPixels(source).shape}`;
  } catch (error) {
    return error.message;
  }
}

/** Resolves to the errors for two invalid sources, and then to the shape and the color of each valid source. */
window.readPixelSources = async (crossOriginImageUrl) => {
  await tf.ready();
  const truncatedData = { width: 2, height: 2, data: new Uint8Array(15) };
  const errors = [await loadImage(crossOriginImageUrl), truncatedData].map(getErrorMessage);
  const results = Object.entries(await createSources()).flatMap(([name, source]) =>
    [3, 4].map((channelCount) => {
      const pixels = tf.browser.fromPixels(source, channelCount);
      // Video passes through YUV, which may change a value by one or two.
      return { name, shape: pixels.shape, color: pixels.mean([0, 1]).div(17).round().mul(17).arraySync() };
    }),
  );
  return { backendName: tf.getBackend(), errors, results };
};
