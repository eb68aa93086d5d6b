// Copies between tensors and the textures and videos of an application on WebGL2. As in TF.js, a texture holds floats
// whatever the dtype, and its channels are the elements in row-major order.
import type { WebGLData } from '@tensorflow/tfjs-core';
import type { ElementLayout, ExportTarget, ImportSource, Interop, ReadRegion } from './driver';
import type { ArrayTexture, Pipeline, WebGlDriver } from './webgl';
import { GL } from './webgl-context';

const SHADER_HEADER = `#version 300 es
precision highp float;
precision highp int;
uniform int element_count, is_int, output_width;
int get_texel_index() { return int(gl_FragCoord.y) * output_width + int(gl_FragCoord.x); }
`;

/** Reads `channel_count` channels of each texel of `source`. Elements past its end are 0. */
const IMPORT_SHADER_SOURCE = `${SHADER_HEADER}
uniform highp sampler2D source;
uniform int width, height, channel_count, scale;
uniform ivec4 channels;
out uvec4 texel;
void main() {
  uvec4 bits;
  for (int lane = 0; lane < 4; lane++) {
    int index = 4 * get_texel_index() + lane, pixel = index / channel_count;
    vec2 center = (vec2(pixel % width, pixel / width) + 0.5) / vec2(width, height);
    float value = textureLod(source, center, 0.0)[channels[index % channel_count]];
    if (index >= element_count || pixel >= width * height) value = 0.0;
    bits[lane] = is_int != 0 ? uint(int(round(value * float(scale)))) : floatBitsToUint(value);
  }
  texel = bits;
}`;

/** Writes four elements of the array texture `source` to each texel, and zeros after the last. */
const EXPORT_SHADER_SOURCE = `${SHADER_HEADER}
uniform highp usampler2DArray source;
uniform int width, vec4s_per_layer;
out vec4 texel;
void main() {
  int index = get_texel_index(), offset = index % vec4s_per_layer;
  uvec4 bits = uvec4(0u);
  if (4 * index < element_count) bits = texelFetch(source, ivec3(offset % width, offset / width, index / vec4s_per_layer), 0);
  bits *= uvec4(lessThan(4 * index + ivec4(0, 1, 2, 3), ivec4(element_count)));
  texel = is_int != 0 ? vec4(ivec4(bits)) : uintBitsToFloat(bits);
}`;

const isPositiveInteger = (value: unknown): boolean => Number.isInteger(value) && (value as number) > 0;

export class WebGlInterop implements Interop<ArrayTexture> {
  private readonly gl: WebGL2RenderingContext;
  private readonly pipelines = new Map<string, Pipeline>();
  /** Overrides the filters of an application's texture, which could make it incomplete. */
  private readonly nearestSampler: WebGLSampler;
  private readonly exportFramebuffer: WebGLFramebuffer;
  /** Holds the latest video frame. */
  private readonly frameTexture: WebGLTexture;
  /** The application's textures that a draw has accepted. Checking for an error waits for the GPU process. */
  private readonly verifiedTextures = new WeakSet<WebGLTexture>();

  constructor(private readonly driver: WebGlDriver) {
    const gl = (this.gl = driver.gl);
    this.nearestSampler = gl.createSampler();
    for (const filter of [GL.TEXTURE_MIN_FILTER, GL.TEXTURE_MAG_FILTER])
      gl.samplerParameteri(this.nearestSampler, filter, GL.NEAREST);
    this.exportFramebuffer = gl.createFramebuffer();
    this.frameTexture = gl.createTexture();
  }

  exposeDevice(backend: object): void {
    const { driver } = this;
    const gpgpu = {
      get gl() {
        return driver.shareContext();
      },
    };
    Object.assign(backend, { gpgpu, getGPGPUContext: () => gpgpu });
  }

  /** Draws the bound framebuffer, which has `size`, with the shader `source` and its integer `uniforms`. */
  private drawShader(
    source: string,
    size: { width: number; height: number },
    uniforms: Record<string, number[]>,
  ): void {
    const { gl, driver } = this;
    const pipeline = this.pipelines.get(source) ?? driver.createPipeline(source);
    this.pipelines.set(source, pipeline);
    driver.usePipeline(pipeline, 0);
    for (const [name, values] of Object.entries({ ...uniforms, output_width: [size.width] }))
      gl[values.length === 4 ? 'uniform4iv' : 'uniform1iv'](gl.getUniformLocation(pipeline.program, name), values);
    gl.viewport(0, 0, size.width, size.height);
    gl.drawArrays(GL.TRIANGLES, 0, 3);
  }

  /** Copies `data` to `region`. If `isInt`, it multiplies each value by `scale` and rounds it. */
  private copyTexture(
    data: Required<WebGLData>,
    region: ReadRegion<ArrayTexture>,
    isInt: boolean,
    scale: number,
  ): void {
    const { gl, driver } = this;
    driver.beginDraws();
    driver.bindFramebuffer(region.buffer);
    gl.activeTexture(GL.TEXTURE0);
    gl.bindTexture(GL.TEXTURE_2D, data.texture);
    gl.bindSampler(0, this.nearestSampler);
    this.drawShader(IMPORT_SHADER_SOURCE, region.buffer, {
      element_count: [region.length],
      is_int: [Number(isInt)],
      width: [data.width],
      height: [data.height],
      channel_count: [data.channels.length],
      scale: [scale],
      channels: Array.from(data.channels.padEnd(4, 'R'), (channel) => 'RGBA'.indexOf(channel)),
    });
    gl.bindSampler(0, null);
    driver.endDraws();
  }

  createImportSource(data: WebGLData, { isInt }: ElementLayout): ImportSource<ArrayTexture> {
    const { gl, driver, verifiedTextures } = this;
    const [{ texture, width, height }, channels] = [data, data.channels || 'RGBA'];
    if (!(texture instanceof WebGLTexture)) throw new Error("tensor: expected a texture; a buffer needs 'tenrec-gpu'");
    if (!gl.isTexture(texture)) {
      driver.checkErrors();
      throw new Error("tensor: expected a texture of the backend's context; pass yours to configureGpu({ context })");
    }
    if (!/^[RGBA]{1,4}$/.test(channels)) throw new Error(`tensor: expected channels from "RGBA", got "${channels}"`);
    if (![width, height].every(isPositiveInteger))
      throw new Error(`tensor: expected a positive integer width and height, got ${width} and ${height}`);
    const copyTo = (region: ReadRegion<ArrayTexture>) => {
      const isVerified = verifiedTextures.has(texture);
      if (!isVerified) driver.checkErrors();
      this.copyTexture({ texture, width, height, channels }, region, isInt, 1);
      if (!isVerified && driver.checkErrors() !== GL.NO_ERROR)
        throw new Error('tensor: expected a 2D texture with a float or normalized format');
      verifiedTextures.add(texture);
    };
    return { copyTo };
  }

  createVideoSource(video: HTMLVideoElement, channelCount: number): ImportSource<ArrayTexture> {
    const { gl, driver, frameTexture: texture } = this;
    const { videoWidth: width, videoHeight: height } = video;
    if (Math.max(width, height) > driver.maxTextureSize)
      throw new Error(`expected at most ${driver.maxTextureSize} pixels, got ${width}x${height}`);
    driver.beginTransfer();
    gl.bindTexture(GL.TEXTURE_2D, texture);
    gl.texImage2D(GL.TEXTURE_2D, 0, GL.RGBA8, GL.RGBA, GL.UNSIGNED_BYTE, video);
    const channels = 'RGBA'.slice(0, channelCount) as Required<WebGLData>['channels'];
    return { copyTo: (region) => this.copyTexture({ texture, width, height, channels }, region, true, 255) };
  }

  /** Returns the rows and the columns of the texture for `length` elements. The default is TF.js's. */
  private getExportShape(length: number, customTexShape: number[] | undefined): number[] {
    const texelCount = Math.max(Math.ceil(length / 4), 1);
    const defaultRows = Math.ceil(Math.sqrt(texelCount));
    const shape = customTexShape ?? [defaultRows, Math.ceil(texelCount / defaultRows)];
    const { maxTextureSize } = this.driver;
    if (shape.length !== 2 || !shape.every((size) => isPositiveInteger(size) && size <= maxTextureSize))
      throw new Error(
        `dataToGPU: expected two sizes from 1 to ${maxTextureSize} for the texture, got [${shape.join()}]`,
      );
    if (shape[0] * shape[1] < texelCount)
      throw new Error(`dataToGPU: customTexShape is too small: expected ${texelCount} texels, got [${shape.join()}]`);
    return shape;
  }

  private createFloatTexture(width: number, height: number): WebGLTexture {
    const { gl } = this;
    if (gl.getExtension('EXT_color_buffer_float') === null) {
      this.driver.checkErrors();
      throw new Error('dataToGPU: this GPU cannot draw to float32 textures (EXT_color_buffer_float)');
    }
    const texture = gl.createTexture();
    gl.bindTexture(GL.TEXTURE_2D, texture);
    gl.texStorage2D(GL.TEXTURE_2D, 1, GL.RGBA32F, width, height);
    for (const name of [GL.TEXTURE_MIN_FILTER, GL.TEXTURE_MAG_FILTER])
      gl.texParameteri(GL.TEXTURE_2D, name, GL.NEAREST);
    for (const name of [GL.TEXTURE_WRAP_S, GL.TEXTURE_WRAP_T]) gl.texParameteri(GL.TEXTURE_2D, name, GL.CLAMP_TO_EDGE);
    return texture;
  }

  createExportTarget(layout: ElementLayout, options: { customTexShape?: number[] }): ExportTarget<ArrayTexture> {
    const { gl, driver } = this;
    const [height, width] = this.getExportShape(layout.length, options.customTexShape);
    // Nothing is drawn for an empty tensor, so it must not get a texture that holds other elements.
    const key = `${width}x${height} ${layout.length === 0}`;
    const texture = driver.exportPool.takeResource(key) ?? this.createFloatTexture(width, height);
    const copyFrom = ({ buffer, length, vec4sPerLayer }: ReadRegion<ArrayTexture>) => {
      driver.beginDraws();
      gl.bindFramebuffer(GL.FRAMEBUFFER, this.exportFramebuffer);
      gl.framebufferTexture2D(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, GL.TEXTURE_2D, texture, 0);
      gl.activeTexture(GL.TEXTURE0);
      gl.bindTexture(GL.TEXTURE_2D_ARRAY, buffer.texture);
      const uniforms = { element_count: [length], is_int: [Number(layout.isInt)], width: [buffer.width] };
      this.drawShader(EXPORT_SHADER_SOURCE, { width, height }, { ...uniforms, vec4s_per_layer: [vec4sPerLayer] });
      gl.framebufferTexture2D(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, GL.TEXTURE_2D, null, 0);
      driver.endDraws();
    };
    const release = () => driver.exportPool.releaseResource(key, texture, 16 * width * height);
    return { fields: { texture, texShape: [height, width] }, copyFrom, release };
  }
}
