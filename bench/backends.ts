import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import util from 'node:util';
import type { Settings } from './case';
import type { Tf } from './inputs';

interface Backend {
  /** The packages to load, in order. The first one provides the API. */
  packages: string[];
  /** Its name in `tf.setBackend`. */
  name: string;
  /** The timeout of one call. */
  timeoutMs: number;
}

/** The first backend after `tenrec` that completes a case provides the reference values. */
export const BACKENDS: Record<string, Backend> = {
  tenrec: { packages: ['tenrec'], name: 'tenrec', timeoutMs: 30_000 },
  'tfjs-node': { packages: ['@tensorflow/tfjs-node'], name: 'tensorflow', timeoutMs: 30_000 },
  cpu: { packages: ['@tensorflow/tfjs'], name: 'cpu', timeoutMs: 1_500 },
  wasm: { packages: ['@tensorflow/tfjs', '@tensorflow/tfjs-backend-wasm'], name: 'wasm', timeoutMs: 30_000 },
};

function createBackendRequire(backend: string, { root, peers }: Settings): NodeJS.Require {
  return createRequire(join(backend === 'tenrec' ? root : peers, 'package.json'));
}

export function isInstalled(backend: string, settings: Settings): boolean {
  try {
    BACKENDS[backend].packages.forEach((name) => createBackendRequire(backend, settings).resolve(name));
    return true;
  } catch {
    return false;
  }
}

export async function loadBackend(backend: string, settings: Settings): Promise<Tf> {
  const { packages, name } = BACKENDS[backend];
  // tfjs-node calls two functions that Node has removed.
  if (backend === 'tfjs-node')
    Object.assign(util, { isArray: Array.isArray, isNullOrUndefined: (x: unknown) => x == null });
  const [tf] = packages.map(createBackendRequire(backend, settings)) as [Tf];
  const backendName = backend === 'tenrec' ? settings.tenrecBackend : name;
  if (!(await tf.setBackend(backendName))) throw new Error(`backend ${backendName} did not start`);
  return tf;
}

/** Returns the environment variables for the process of `backend`. */
export function getEnvironment(backend: string, { peers }: Settings): NodeJS.ProcessEnv {
  // A tfjs-node built on conda-forge's libtensorflow needs the C++ library that came with it.
  const library = join(peers, 'libtensorflow', 'lib', 'libstdc++.so.6');
  return backend === 'tfjs-node' && existsSync(library) ? { ...process.env, LD_PRELOAD: library } : process.env;
}
