// Loads the Node addon, and connects a backend to one of its sessions. `crates/tenrec-node` implements it.
import { join } from 'node:path';
import type { Binding } from './engine/binding';
import type { NumericArray } from './engine/calls';
import type { AddonModelCalls } from './engine/executor';
import { awaitWithLocalErrors, toLocalError } from './errors';
import { DIST_DIRECTORY, platformName } from './platform';

/** An engine with its tensors. It also has the methods of `Codecs` in `node/codecs.ts`. */
export interface AddonSession
  extends AddonModelCalls, Required<Pick<Binding, 'readAsync' | 'runTask' | 'adjustExternalMemory'>> {
  readonly gpuName: string | null;
  isGpuLost(): boolean;
  getGpuCachedBytes(): number;
  /** Returns the function that runs the call in `argumentBuffer`. */
  createInvoker(): (argumentBuffer: ArrayBuffer, array?: NumericArray) => void;
}

interface Addon {
  NodeSession: {
    /** With `maxThreads` below the size of the process's thread pool, the session has its own pool. */
    openCpu(maxThreads?: number): AddonSession;
    hasHardwareGpu(): boolean;
    /** Work on tensors of at most `hostElements` elements stays on the CPU. */
    openGpu(hostElements?: number): AddonSession;
  };
}

let addon: Addon | undefined;
let cpuSession: AddonSession | undefined;
let hasWarned = false;

/** Loads the addon, once per thread. */
export function loadAddon(): Addon {
  return (addon ??= openLibrary(platformName()));
}

function openLibrary(platform: string): Addon {
  const module = { exports: {} };
  try {
    // Bundlers rewrite `require`, but not `dlopen`.
    process.dlopen(module, join(DIST_DIRECTORY, '..', 'prebuilds', platform, 'tenrec.node'));
  } catch (cause) {
    throw new Error(
      `Tenrec cannot load its addon for ${platform}: ${(cause as Error).message}\n` +
        'Install Tenrec from its git URL to build the addon here (this needs Rust). ' +
        'In a bundled application, mark the package as external.',
      { cause },
    );
  }
  return module.exports as Addon;
}

/** Returns this thread's session on the CPU. */
export function getCpuSession(): AddonSession {
  try {
    return (cpuSession ??= loadAddon().NodeSession.openCpu());
  } catch (error) {
    throw toLocalError(error);
  }
}

/**
 * Returns the result of `onAddon` for the CPU session or, if the addon cannot load, that of `onWasm`. The first
 * fallback emits a warning. `Session` is the part of the session's interface that the caller uses.
 */
export function withAddon<Session, T>(onAddon: (session: Session) => T, onWasm: () => T): T {
  try {
    loadAddon();
  } catch (error) {
    return fallBackToWasm((error as Error).message, onWasm);
  }
  return onAddon(getCpuSession() as Session);
}

function fallBackToWasm<T>(reason: string, onWasm: () => T): T {
  try {
    const result = onWasm();
    if (!hasWarned) process.emitWarning(`${reason}\nUntil then it runs on wasm, which is slower.`);
    hasWarned = true;
    return result;
  } catch (cause) {
    throw new Error(`${reason}\nIt cannot run on wasm either. ${(cause as Error).message}`, { cause });
  }
}

/** Returns a binding to `session`, whose errors belong to the realm of this module. */
export function createAddonBinding(session: AddonSession): Binding {
  const invokeNative = session.createInvoker();
  let argumentBuffer = new ArrayBuffer(0);
  const failureListeners: (() => void)[] = [];
  // The addon has no event for the loss of a GPU, so each failed call checks for it.
  const rethrowError = (error: unknown): never => {
    if (session.isGpuLost()) for (const listener of failureListeners.splice(0)) listener();
    throw toLocalError(error);
  };
  return {
    resizeArgumentBuffer(length) {
      const resized = new Float64Array(length);
      resized.set(new Float64Array(argumentBuffer));
      argumentBuffer = resized.buffer;
      return resized;
    },
    invoke(array) {
      try {
        if (array === undefined) invokeNative(argumentBuffer);
        else invokeNative(argumentBuffer, array);
      } catch (error) {
        rethrowError(error);
      }
    },
    allocate: (sizeBytes) => Buffer.allocUnsafeSlow(sizeBytes).buffer,
    readAsync: (tensor, destination) =>
      awaitWithLocalErrors(() => session.readAsync(tensor, destination)).catch(rethrowError),
    runTask: (task) => awaitWithLocalErrors(() => session.runTask(task)).catch(rethrowError),
    adjustExternalMemory: (deltaBytes) => session.adjustExternalMemory(deltaBytes),
    gpuName: session.gpuName ?? undefined,
    getGpuCachedBytes: () => session.getGpuCachedBytes(),
    addGpuFailureListener: (listener) => failureListeners.push(listener),
  };
}
