// The entry point of the bundle with the GPU drivers. A page fetches it on demand, and it imports nothing from TF.js.
import type { GpuModule } from '../wasm/layout';
import { Link } from './link';
import type { GpuOptions } from './settings';
import { WebGlDriver } from './webgl';
import { WebGlInterop } from './webgl-interop';
import { WebGpuDriver } from './webgpu';
import { WebGpuInterop } from './webgpu-interop';

/** Throws unless the option `name` is omitted or is an instance of the global class `className`, from any realm. */
function checkOption(name: string, value: unknown, className: string): void {
  const actual = Object.prototype.toString.call(value).slice('[object '.length, -1);
  if (value === undefined || actual === className) return;
  throw new Error(`configureGpu: expected a ${className} for ${name}, got ${actual}`);
}

export async function openLink(module: GpuModule, { device, context, hostElements }: GpuOptions): Promise<Link> {
  if (module === 'webgpu') {
    checkOption('device', device, 'GPUDevice');
    const driver = await WebGpuDriver.open(device);
    return new Link(driver, new WebGpuInterop(driver), hostElements);
  }
  checkOption('context', context, 'WebGL2RenderingContext');
  const driver = new WebGlDriver(context);
  return new Link(driver, new WebGlInterop(driver), hostElements);
}
