// Adds a backend and its kernels to TF.js's registries.
import { findBackendFactory, getBackend, getKernel, registerBackend, registerKernel } from '@tensorflow/tfjs-core';
import type { KernelBackend, KernelFunc, TensorInfo } from '@tensorflow/tfjs-core';
import { createVersionedSymbol } from '../package-version';
import { findDataOwner, forgetBackend } from '../tfjs-internals/engine';
import type { TenrecBackend } from './backend';
import { draw } from './draw';
import { type KernelSchema, VIEW_KERNELS } from './kernels';
import { checkAssignments } from './variables';

/** Higher than the priority of each of TF.js's own backends. */
export const DEFAULT_BACKEND_PRIORITY = 10;

/** Marks Tenrec's backends and native kernels, also for other copies of this version of the package. */
const TENREC_MARKER = createVersionedSymbol('backend');

/** The backend that the kernels of one name run on. It changes when a GPU backend starts again after a failure. */
interface KernelTarget {
  backend: TenrecBackend;
}

/** Registers `backend` and its kernels under `name`, unless a backend has that name. */
export function registerStarted(name: string, backend: TenrecBackend, priority = DEFAULT_BACKEND_PRIORITY): void {
  if (findBackendFactory(name) !== null) return;
  attachBackend(name, { backend });
  registerBackend(name, () => backend, priority);
}

/** Like `registerStarted`, for a backend that is created by `start` when TF.js first uses it. */
export function registerOnDemand(
  name: string,
  start: () => TenrecBackend | Promise<TenrecBackend>,
  priority = 0,
): void {
  if (findBackendFactory(name) !== null) return;
  const target = {};
  const attach = (backend: TenrecBackend): TenrecBackend => attachBackend(name, Object.assign(target, { backend }));
  const factory = () => {
    const backend = start();
    return 'then' in backend ? backend.then(attach) : attach(backend);
  };
  registerBackend(name, factory, priority);
}

/** Registers `kernelFunc`, unless the program or an earlier start has registered that kernel. */
export function registerMissingKernel(kernelName: string, backendName: string, kernelFunc: KernelFunc): void {
  if (getKernel(kernelName, backendName) === undefined) registerKernel({ kernelName, backendName, kernelFunc });
}

function createKernelFunc(target: KernelTarget, schema: KernelSchema): KernelFunc {
  const runNative: KernelFunc = ({ inputs, attrs }) => {
    const outputs = target.backend.runKernel(schema, inputs, attrs);
    return schema.returnsList ? outputs : outputs[0];
  };
  const getShape = VIEW_KERNELS.get(schema.name);
  if (getShape === undefined) return runNative;
  return (args) => {
    const x: TensorInfo | undefined = args.inputs.x;
    return (x?.dataId == null ? null : target.backend.tryCreateView(x, getShape(x, args.attrs))) ?? runNative(args);
  };
}

/** Registers the kernels of `target` under `name`, and returns its backend. */
function attachBackend(name: string, target: KernelTarget): TenrecBackend {
  const { backend } = target;
  const marker = { [TENREC_MARKER]: true };
  for (const schema of backend.kernelSchemas) {
    registerMissingKernel(schema.name, name, Object.assign(createKernelFunc(target, schema), marker));
  }
  // Draw has no marker, because a replay would skip its side effect.
  registerMissingKernel('Draw', name, draw);
  checkAssignments(findOwningBackend);
  backend.native.binding.addGpuFailureListener?.(() => forgetBackend(name, backend));
  return Object.assign(backend, marker);
}

export function isTenrec(backend: KernelBackend): backend is TenrecBackend {
  return TENREC_MARKER in backend;
}

/** Returns the backend that stores the data of `tensor`, if it is one of Tenrec's. */
export function findOwningBackend(tensor: TensorInfo): TenrecBackend | undefined {
  const owner = findDataOwner(tensor.dataId);
  return owner !== undefined && isTenrec(owner) ? owner : undefined;
}

/** Returns whether the active backend's kernel `name` is one of Tenrec's native kernels. */
export function isOwnKernel(name: string): boolean {
  return TENREC_MARKER in (getKernel(name, getBackend())?.kernelFunc ?? {});
}
