// Passes tensors to and from GPU resources in a page. Each function returns data that can be cloned.
const { APIS, getOutcome } = require('./resources');

const getApi = () => APIS[tf.getBackend()];

async function exportTensor(tensor, options) {
  const data = tensor.dataToGPU(options);
  tensor.dispose();
  const values = await getApi().readData(data);
  data.tensorRef.dispose();
  return values;
}

/** Returns the values that the application reads for tensors of each dtype and origin. */
async function exportTensors() {
  const createMatrix = () => tf.range(0, 42).reshape([6, 7]);
  const product = tf.matMul(createMatrix(), createMatrix(), false, true);
  const { tensorRef } = product.dataToGPU();
  return {
    special: await exportTensor(tf.neg([NaN, Infinity, 0, -1.5, 1e-20])),
    uploaded: await exportTensor(tf.tensor1d([3, -4], 'int32')),
    mask: await exportTensor(tf.greater([1, -1, 2, 0, 5], 0)),
    empty: await exportTensor(tf.zeros([0, 3])),
    product: [await exportTensor(product), await tensorRef.reshape([-1]).array()],
    tensorRef: [tensorRef.shape, tensorRef.dtype],
  };
}

/** Creates tensors from resources that are destroyed before the results are computed. */
async function importTensors() {
  const api = getApi();
  const importAndDouble = (values, ...args) => {
    const data = api.createData(values);
    const tensor = tf.tensor(data, ...args);
    api.destroyData(data);
    return tensor.add(tensor).array();
  };
  return Promise.all([
    importAndDouble(Float32Array.of(1.5, NaN, -0, -Infinity, 4, 5, 6), [2, 3]),
    importAndDouble(Int32Array.of(-7, 1 << 20, 3, 4), [3], 'int32'),
    importAndDouble(Float32Array.of(1, 2, 3, 4), [0]),
  ]);
}

/** Returns the results of a jitted function that imports and exports, and the change in the number of tensors. */
async function transferInJittedFunction() {
  const [api, results] = [getApi(), []];
  let input, output;
  const add = tenrec.jit((x) => {
    output = tf.tensor(input, [4]).add(x).dataToGPU();
    return output.tensorRef;
  });
  const [one, { numTensors }] = [tf.ones([4]), tf.memory()];
  for (let value = 0; value < 5; value++) {
    input = api.createData(new Float32Array(4).fill(value));
    const result = add(one);
    results.push((await api.readData(output))[3]);
    result.dispose();
  }
  return { results, leakedCount: tf.memory().numTensors - numTensors };
}

/** Returns the error messages of invalid transfers, and a result that is computed after them. */
async function collectTransferErrors() {
  const api = getApi();
  const data = api.createData(new Float32Array(4));
  const other = APIS[tf.getBackend() === 'tenrec-gpu' ? 'tenrec-webgl' : 'tenrec-gpu'];
  const otherData = other.createData(new Float32Array(4), Object.values(await other.createOptions())[0]);
  const actions = [
    () => tf.complex([1], [2]).dataToGPU(),
    () => tf.gather([1, 2], tf.neg(tf.tensor1d([-5], 'int32'))).dataToGPU(),
    () => tf.tensor(data, [-1]),
    () => tf.tensor(otherData, [4]),
  ];
  return [...(await Promise.all(actions.map(getOutcome))), await tf.neg([1, 2]).array()];
}

/** Checks what is specific to `tf.tensor({ buffer })`. */
async function importBuffers() {
  const { device } = tf.backend();
  const { buffer } = getApi().createData(Float32Array.of(1, 2, 3, 4));
  const borrowed = tf.tensor({ buffer, zeroCopy: true });
  const doubled = borrowed.mul(2).array();
  device.queue.writeBuffer(buffer, 0, Float32Array.of(5));
  const [updated, pending] = [await borrowed.mul(2).array(), borrowed.mul(2)];
  borrowed.dispose();
  const stillUsable = await tf.tensor({ buffer }, [1]).array();
  const unaligned = tf.tensor({ ...getApi().createData(Float32Array.of(1, 2, 3, 4, 5)), zeroCopy: true });
  const createBuffer = (descriptor) => ({ buffer: device.createBuffer({ size: 16, ...descriptor }) });
  const actions = [
    () => tf.tensor({ buffer }, [5]),
    () => tf.tensor(createBuffer({ usage: GPUBufferUsage.STORAGE })),
    () => tf.tensor(createBuffer({ usage: buffer.usage, mappedAtCreation: true })),
  ];
  const errors = await Promise.all(actions.map(getOutcome));
  buffer.destroy();
  return {
    values: [await doubled, updated, stillUsable, await pending.array(), await unaligned.neg().array()],
    errors,
  };
}

/** Checks what is specific to textures. */
async function transferTextures() {
  const api = getApi();
  const [gl, data] = [api.getDevice(), api.createData([1, 2, 3, 4, 5, 6, 7, 8])];
  const createTexture = (internalFormat, format, bytes) => {
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, internalFormat, 1, 2, 0, format, gl.UNSIGNED_BYTE, Uint8Array.from(bytes));
    return { texture, width: 1, height: 2 };
  };
  const bytes = [255, 0, 0, 255, 0, 255, 0, 0];
  const foreignData = api.createData([1], api.createOptions().context);
  const actions = [
    () => tf.ones([9]).dataToGPU({ customTexShape: [2, 1] }),
    () => tf.tensor(foreignData),
    () => tf.tensor({ ...data, channels: 'RX' }),
    () => tf.tensor(createTexture(gl.RGBA8UI, gl.RGBA_INTEGER, bytes)),
  ];
  return {
    errors: await Promise.all(actions.map(getOutcome)),
    values: [
      await tf.tensor({ ...data, channels: 'BRG' }).array(),
      await tf.tensor({ ...data, channels: 'A' }, [3]).array(),
      await tf.tensor(createTexture(gl.RGBA8, gl.RGBA, bytes)).array(),
      await exportTensor(tf.range(0, 9).neg(), { customTexShape: [2, 3] }),
    ],
    shapes: [tf.ones([17]).dataToGPU().texShape, tf.ones([9]).dataToGPU({ customTexShape: [1, 3] }).texShape],
  };
}

/** Returns the shape and the color that `fromPixels` gives for each kind of source. All are filled with (255, 0, 51). */
async function readPixelSources() {
  const [canvas2d, webglCanvas] = [0, 1].map(() =>
    Object.assign(document.createElement('canvas'), { width: 80, height: 60 }),
  );
  const stream = canvas2d.captureStream();
  const context = Object.assign(canvas2d.getContext('2d'), { fillStyle: '#ff0033' });
  context.fillRect(0, 0, 80, 60);
  const gl = webglCanvas.getContext('webgl2', { preserveDrawingBuffer: true });
  gl.clearColor(1, 0, 0.2, 1);
  gl.clear(gl.COLOR_BUFFER_BIT);
  const image = Object.assign(new Image(), { src: canvas2d.toDataURL() });
  const video = Object.assign(document.createElement('video'), { srcObject: stream, muted: true });
  const redrawTimer = setInterval(() => context.fillRect(0, 0, 80, 60), 20);
  await Promise.all([image.decode(), video.play()]);
  clearInterval(redrawTimer);
  const sources = [
    canvas2d,
    webglCanvas,
    image,
    video,
    await createImageBitmap(canvas2d),
    context.getImageData(0, 0, 80, 60),
  ];
  // Video is converted through another color space, which may change a value by 1 or 2.
  const getColor = (x) => x.max([0, 1]).div(17).round().mul(17).arraySync();
  return sources.map((source) => tf.browser.fromPixels(source)).map((x) => [x.shape, getColor(x)]);
}

/** Returns how far `fromPixels` of a video is from the same through a canvas, and how often it read a canvas. */
async function importVideo() {
  const canvas = Object.assign(document.createElement('canvas'), { width: 38, height: 22 });
  const [context, stream] = [canvas.getContext('2d'), canvas.captureStream()];
  const drawFrame = () => {
    Object.assign(context, { fillStyle: '#ff0033' }).fillRect(0, 0, 38, 22);
    Object.assign(context, { fillStyle: '#20c080' }).fillRect(0, 0, 20, 8);
  };
  const video = Object.assign(document.createElement('video'), { srcObject: stream, muted: true });
  const redrawTimer = setInterval(drawFrame, 20);
  drawFrame();
  await video.play();
  clearInterval(redrawTimer);
  const { getImageData } = OffscreenCanvasRenderingContext2D.prototype;
  let readbackCount = 0;
  OffscreenCanvasRenderingContext2D.prototype.getImageData = function (...args) {
    readbackCount++;
    return getImageData.apply(this, args);
  };
  const frames = [1, 3, 4].map((channelCount) => tf.browser.fromPixels(video, channelCount));
  OffscreenCanvasRenderingContext2D.prototype.getImageData = getImageData;
  context.drawImage(video, 0, 0);
  const getError = (frame) => frame.sub(tf.browser.fromPixels(canvas, frame.shape[2])).abs().max().array();
  const errors = await Promise.all(frames.map(getError));
  return { readbackCount, dtype: frames[1].dtype, shape: frames[1].shape, maxError: Math.max(...errors) };
}

/** Starts `backend` on the application's device, whose state and errors are not Tenrec's, and computes on it. */
async function computeOnSuppliedDevice(backend) {
  const api = APIS[backend];
  const options = await api.createOptions();
  const [device] = Object.values(options);
  const data = api.createData(
    Float32Array.from({ length: 64 }, (_, index) => index),
    device,
  );
  tenrec.configureGpu({ ...options, hostElements: 0 });
  await tf.setBackend(backend);
  const disturb = (result) => (api.disturbDevice(device), result);
  const sum = disturb(tf.tensor(disturb(data), [64])).add(tf.range(0, 64));
  const values = await disturb(sum).data();
  const output = disturb(sum).dataToGPU();
  const isExported =
    (await disturb(tf.tensor(output.buffer ? output : toTextureData(output), [64])).data()).join() === values.join();
  return { isSameDevice: api.getDevice() === device, last: values[63], isExported, name: tf.backend().device.gpu };
}

function toTextureData({ texture, texShape: [height, width] }) {
  return { texture, height, width };
}

module.exports = {
  collectTransferErrors,
  computeOnSuppliedDevice,
  exportTensors,
  importBuffers,
  importTensors,
  importVideo,
  readPixelSources,
  transferInJittedFunction,
  transferTextures,
};
