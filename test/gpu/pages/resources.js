// What an application does with each graphics API, for the checks in this directory. It runs in a page.

const webgpu = {
  getDevice: () => tf.backend().device,
  async createOptions() {
    return { device: await (await navigator.gpu.requestAdapter()).requestDevice() };
  },
  loseDevice: (device) => device.destroy(),
  /** Returns the argument of `tf.tensor` for `values`, a typed array. */
  createData(values, device = tf.backend().device) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: values.byteLength, usage });
    device.queue.writeBuffer(buffer, 0, values);
    return { buffer };
  },
  destroyData: ({ buffer }) => buffer.destroy(),
  /** Returns the elements of the result of `dataToGPU()`. */
  async readData({ buffer, tensorRef }) {
    const { device, queue } = tf.backend();
    const staging = device.createBuffer({
      size: buffer.size,
      usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST,
    });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, staging, 0, buffer.size);
    queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ);
    return Array.from(new (tensorRef.dtype === 'float32' ? Float32Array : Int32Array)(staging.getMappedRange()));
  },
  /** Makes an invalid call, as a faulty application would. */
  disturbDevice: (device) => device.createBuffer({ size: 4, usage: 0 }),
};

const webgl = {
  getDevice: () => tf.backend().gpgpu.gl,
  createOptions: () => ({ context: document.createElement('canvas').getContext('webgl2') }),
  loseDevice: (gl) => gl.getExtension('WEBGL_lose_context').loseContext(),
  /** The texture has one row, and the default filters, which make it incomplete. */
  createData(values, gl = tf.backend().gpgpu.gl) {
    const [texture, width] = [gl.createTexture(), Math.ceil(values.length / 4)];
    const texels = Float32Array.from({ length: 4 * width }, (_, index) => (index < values.length ? values[index] : 0));
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA32F, width, 1, 0, gl.RGBA, gl.FLOAT, texels);
    return { texture, width, height: 1, channels: 'RGBA' };
  },
  destroyData: ({ texture }) => tf.backend().gpgpu.gl.deleteTexture(texture),
  readData({ texture, texShape: [height, width], tensorRef }) {
    const { gl } = tf.backend().getGPGPUContext();
    const values = new Float32Array(4 * width * height);
    gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
    gl.readPixels(0, 0, width, height, gl.RGBA, gl.FLOAT, values);
    if (values.subarray(tensorRef.size).some((value) => value !== 0)) throw new Error('the padding is not zero');
    return Array.from(values.subarray(0, tensorRef.size));
  },
  /** Leaves the state of a renderer, and an error. */
  disturbDevice(gl) {
    for (const capability of [gl.BLEND, gl.CULL_FACE, gl.SCISSOR_TEST, gl.RASTERIZER_DISCARD]) gl.enable(capability);
    gl.cullFace(gl.FRONT_AND_BACK);
    gl.blendFunc(gl.ZERO, gl.ZERO);
    gl.scissor(0, 0, 1, 1);
    gl.colorMask(false, true, true, true);
    gl.enableVertexAttribArray(0);
    gl.bindSampler(0, gl.createSampler());
    gl.pixelStorei(gl.UNPACK_FLIP_Y_WEBGL, true);
    gl.pixelStorei(gl.PACK_SKIP_ROWS, 1);
    gl.bindBuffer(gl.PIXEL_UNPACK_BUFFER, gl.createBuffer());
    gl.enable(-1);
  },
};

const APIS = { 'tenrec-gpu': webgpu, 'tenrec-webgl': webgl };

/** Resolves to the error message of `action`, or to its result if it succeeds. */
const getOutcome = (action) => (async () => action())().catch((error) => error.message);

module.exports = { APIS, getOutcome };
