import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';

const EXECUTABLE_NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Flags that run WebGPU and WebGL on SwiftShader. With only the first, a WebGPU canvas stays blank. */
export const SOFTWARE_GPU = [
  '--enable-unsafe-webgpu',
  '--enable-unsafe-swiftshader',
  '--use-angle=swiftshader',
  '--enable-features=Vulkan',
  '--use-vulkan=swiftshader',
];

/** Launches a headless browser with `flags`: the executable that `CHROMIUM` names, or else one on the PATH. */
export function launchChromium(flags: string[] = []): Promise<Browser> {
  const candidates = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((directory) => EXECUTABLE_NAMES.map((name) => join(directory, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (executablePath === undefined)
    throw new Error('Chromium is not on the PATH; install it, or set CHROMIUM to its path.');
  return chromium.launch({ executablePath, args: ['--disable-quic', ...flags] });
}
