// The parts of tfjs-core's engine that are outside its public API. TF.js has one engine per process.
import {
  engine,
  getGradient,
  Optimizer,
  registerGradient,
  scalar,
  Tensor,
  tidy,
  variable,
  Variable,
  version_core,
} from '@tensorflow/tfjs-core';
import type { DataId, GradConfig, KernelBackend, NamedAttrMap, TensorInfo } from '@tensorflow/tfjs-core';
import { createVersionedSymbol } from '../package-version';
import { findPropertyOwner, interceptMethod, type Interceptor, type Override, probeMethods } from './patch';

/** One differentiable call on the gradient tape. `saved` holds the clones that its gradient function reads. */
export interface TapeNode {
  /** The kernel's name. For `customGrad` and `Engine.clone`, the name of the enclosing scope, such as `mul__op`. */
  kernelName: string;
  inputs: Record<string, Tensor | undefined>;
  outputs: Tensor[];
  saved: Tensor[];
}

export interface GradientsResult {
  value: Tensor;
  /** The gradient of each of `xs`; undefined if `value` does not depend on it. */
  grads: (Tensor | undefined)[];
}

/** The argument of `customGrad`. */
type CustomForward = (...args: unknown[]) => { value: Tensor; gradFunc: (dy: Tensor, saved: Tensor[]) => unknown };

/** The engine's methods that Tenrec intercepts. */
export interface EngineMethods {
  runKernel: (this: unknown, kernelName: string, inputs: TapeNode['inputs'], attrs?: NamedAttrMap) => Tensor | Tensor[];
  keep: (this: unknown, tensor: Tensor) => Tensor;
  makeTensor: (this: unknown, values: ArrayLike<unknown>, shape: number[], ...rest: unknown[]) => Tensor;
  makeVariable: (this: unknown, initialValue: Tensor, ...rest: unknown[]) => Variable;
  addTapeNode: (
    this: unknown,
    kernelName: string,
    inputs: TapeNode['inputs'],
    outputs: Tensor[],
    customGradient: unknown,
    saved: Tensor[],
    attrs?: NamedAttrMap,
  ) => void;
  customGrad: (this: unknown, forward: CustomForward) => (...inputs: Tensor[]) => Tensor;
  gradients: (this: unknown, f: () => Tensor, xs: Tensor[], dy?: Tensor, allowNoGradients?: boolean) => GradientsResult;
}

interface EngineInternals extends EngineMethods {
  state: {
    activeScope: { name: string; track: Tensor[] };
    activeTape: TapeNode[] | null;
    gradientDepth: number;
    kernelDepth: number;
    profiling: boolean;
    registeredVariables: Record<string, Variable>;
    tensorInfo: WeakMap<DataId, { backend: KernelBackend; shape: number[] }>;
  };
  nextTensorId(): number;
}

const ENGINE_METHODS = `runKernel keep makeTensor makeVariable addTapeNode customGrad gradients nextTensorId
  makeTensorFromTensorInfo moveData removeDataId`.split(/\s+/);
const STATE_TYPES = {
  gradientDepth: 'number',
  kernelDepth: 'number',
  profiling: 'boolean',
  registeredVariables: 'object',
  tensorInfo: 'object',
};

function getInternals(): EngineInternals {
  return engine() as unknown as EngineInternals;
}

function probeEngine(): string | null {
  if (!/^[34]\./.test(version_core)) return `expected tfjs-core 3 or 4, got ${version_core}`;
  const internals = getInternals();
  for (const [key, type] of Object.entries(STATE_TYPES)) {
    const actual = typeof Reflect.get(internals.state ?? {}, key);
    if (actual !== type) return `expected a ${type} in TF.js's engine.state.${key}, got ${actual}`;
  }
  return (
    probeMethods('Engine', internals, ENGINE_METHODS) ??
    probeMethods('Tensor', Tensor.prototype, ['data', 'dataSync']) ??
    probeMethods('Variable', Variable.prototype, ['assign']) ??
    probeMethods('Optimizer', Optimizer.prototype, ['incrementIterations'])
  );
}

/** Null if the engine has the expected structure. Otherwise the mismatch, which turns all replay off. */
export const ENGINE_MISMATCH = probeEngine();

/** Returns the object that defines the engine's methods, for `patchMethod`. */
export function getEnginePrototype(): EngineMethods {
  return Object.getPrototypeOf(engine()) as EngineMethods;
}

type EngineMethod<Key extends keyof EngineMethods> = OmitThisParameter<EngineMethods[Key]>;

/** Returns an override that routes the calls of the engine's method `key` through `interceptor`. */
export function interceptEngineMethod<Key extends keyof EngineMethods>(
  key: Key,
  interceptor: (
    callOriginal: EngineMethod<Key>,
    ...args: Parameters<EngineMethods[Key]>
  ) => ReturnType<EngineMethods[Key]>,
): Override {
  const internals = getInternals();
  const callOriginal = (internals[key] as () => unknown).bind(internals) as EngineMethod<Key>;
  const value = (...args: Parameters<EngineMethods[Key]>) => interceptor(callOriginal, ...args);
  return [findPropertyOwner(internals, key), key, { value }];
}

let variablePrototype: Variable | undefined;

/** Returns the prototype of the engine's variables, which belongs to the copy of tfjs-core that was loaded first. */
function getVariablePrototype(): Variable {
  if (variablePrototype === undefined) {
    const probe = tidy(() => variable(scalar(0), false, 'tenrec/probe'));
    probe.dispose();
    variablePrototype = Object.getPrototypeOf(probe) as Variable;
  }
  return variablePrototype;
}

/** Returns an override that routes the calls of `Variable.assign` through `interceptor`. It needs an active backend. */
export function interceptAssignments(interceptor: Interceptor<Variable, Variable['assign']>): Override {
  return interceptMethod(getVariablePrototype(), 'assign', interceptor);
}

/** Returns the overrides that call `onRead` before the data of a tensor is read. It needs an active backend. */
export function interceptTensorReads(onRead: (tensor: Tensor) => void): Override[] {
  const prototype: Record<'data' | 'dataSync', () => unknown> = getVariablePrototype();
  return (['data', 'dataSync'] as const).map((key) =>
    interceptMethod(prototype, key, (tensor, read) => {
      onRead(tensor as Tensor);
      return read();
    }),
  );
}

/** Returns an int32 tensor of `shape` on the active backend, which must accept `bytes` without conversion. */
export function createInt32Tensor(bytes: Uint8Array, shape: number[]): Tensor {
  return engine().makeTensor(bytes, shape, 'int32');
}

/** Runs the kernel `kernelName` on the active backend. A kernel such as Unpack returns an array instead. */
export function runKernel(kernelName: string, inputs: TapeNode['inputs'], attrs?: NamedAttrMap): Tensor {
  return getInternals().runKernel(kernelName, inputs, attrs) as Tensor;
}

/** Returns a tensor for `info` in the current scope. The tensor takes ownership of one reference to `info.dataId`. */
export function createTensor(info: TensorInfo, backend?: KernelBackend): Tensor {
  return engine().makeTensorFromTensorInfo(info, backend);
}

/** Returns the backend that stores `dataId`, or undefined if the data is disposed. */
export function findDataOwner(dataId: DataId): KernelBackend | undefined {
  return getInternals().state.tensorInfo.get(dataId)?.backend;
}

/** Returns the shape of the tensor that `dataId` was created for. */
export function getDataShape(dataId: DataId): number[] {
  return getInternals().state.tensorInfo.get(dataId)!.shape;
}

/** Makes the next `setBackend(name)` call the backend's factory again, if `backend` is what that last returned. */
export function forgetBackend(name: string, backend: KernelBackend): void {
  const { registry } = engine();
  if (registry[name] === backend) delete registry[name];
}

/** Moves the data of `dataId` from the backend that stores it to `backend`. */
export function moveData(backend: KernelBackend, dataId: DataId): void {
  engine().moveData(backend, dataId);
}

/** Returns a tensor that shares the current data of `tensor` and belongs to no scope. It runs no kernel. */
export function retainData({ dataId, shape, dtype }: Tensor): Tensor {
  findDataOwner(dataId)!.incRef(dataId);
  return Object.assign(createTensor({ dataId, shape, dtype }), { kept: true });
}

/** Makes `placeholder` share the data of `tensor`, and its `id`, by which the gradient tape identifies it. */
export function rebindTensor(placeholder: Tensor, tensor: Tensor): void {
  Object.assign(placeholder, { id: tensor.id });
  if (placeholder.isDisposed) return;
  engine().removeDataId(placeholder.dataId, findDataOwner(placeholder.dataId)!);
  findDataOwner(tensor.dataId)!.incRef(tensor.dataId);
  placeholder.dataId = tensor.dataId;
}

/** Returns true if a layer has attached a mask to `tensor`. */
export function hasKerasMask(tensor: Tensor): boolean {
  return Reflect.get(tensor, 'kerasMask') != null;
}

/** Returns a number that is above the `id` of every existing tensor, and below that of every later one. */
export function reserveTensorId(): number {
  return getInternals().nextTensorId();
}

/** Returns every variable that is not disposed. */
export function listVariables(): Variable[] {
  return Object.values(getInternals().state.registeredVariables);
}

/** Returns the tensors that the innermost `tidy` will dispose unless they are kept or returned. */
export function listScopeTensors(): Tensor[] {
  return getInternals().state.activeScope.track;
}

/** Returns the name of the innermost scope, which must exist. That of the op `mul` is `mul__op`. */
export function getScopeName(): string {
  return getInternals().state.activeScope.name;
}

/** Returns true during the forward pass of a gradient computation. */
export function isInForwardPass(): boolean {
  return getInternals().state.gradientDepth > 0;
}

/** Returns the number of nested gradient computations that are in their forward passes. */
export function getGradientDepth(): number {
  return getInternals().state.gradientDepth;
}

/** Returns the result of `work`, called at the given nesting depths of forward passes and of kernels. */
export function runAtDepth<Result>(gradientDepth: number, kernelDepth: number, work: () => Result): Result {
  const { state } = getInternals();
  const outerDepths = { gradientDepth: state.gradientDepth, kernelDepth: state.kernelDepth };
  Object.assign(state, { gradientDepth, kernelDepth });
  try {
    return work();
  } finally {
    Object.assign(state, outerDepths);
  }
}

/** Returns the result of `work`, whose kernels are not added to the gradient tape. */
export function runWithoutTape<Result>(work: () => Result): Result {
  return runAtDepth(getGradientDepth(), 1, work);
}

/** Calls `work` as a forward pass that appends to `tape`. No other forward pass may be running. */
export function runWithTape(tape: TapeNode[], work: () => void): void {
  setActiveTape(tape);
  try {
    runAtDepth(1, 0, work);
  } finally {
    setActiveTape(null);
  }
}

/** Returns the tape of the running forward pass. */
export function getActiveTape(): TapeNode[] {
  return getInternals().state.activeTape!;
}

/** Returns true inside a kernel or inside the forward function of `customGrad`. */
export function isInKernel(): boolean {
  return getInternals().state.kernelDepth > 0;
}

/** Returns true inside `tf.profile`. */
export function isProfiling(): boolean {
  return getInternals().state.profiling;
}

/** Makes `tape` the tape that the running `Engine.gradients` differentiates. Null releases the tape. */
export function setActiveTape(tape: TapeNode[] | null): void {
  getInternals().state.activeTape = tape;
}

/** The gradient function of each kernel, as registered when `captureBuiltInGradients` ran. */
const builtInGradients = new Map<string, unknown>();

/** Marks the gradients that Tenrec registers. */
const IS_TENREC_GRADIENT = createVersionedSymbol('gradient');

/** Registers `config` as a built-in gradient. */
export function registerBuiltInGradient(config: GradConfig): void {
  registerGradient(Object.assign(config, { [IS_TENREC_GRADIENT]: true }));
}

/** Takes the gradients of TF.js and of Tenrec as built-in, which means as pure functions of their arguments. */
export function captureBuiltInGradients(): void {
  const { _tfGlobals: globals } = engine().ENV.global as { _tfGlobals?: Map<string, Map<string, GradConfig>> };
  const configs = [...(globals?.get('gradRegistry') ?? [])];
  // TF.js registers its gradients in one loop, from Abs to ZerosLike. Other entries come from the program or Tenrec.
  const [first, last] = ['Abs', 'ZerosLike'].map((name) => configs.findIndex(([kernelName]) => kernelName === name));
  configs.forEach(([kernelName, config], index) => {
    const isBuiltIn = (first <= index && index <= last) || IS_TENREC_GRADIENT in config;
    if (isBuiltIn) builtInGradients.set(kernelName, config.gradFunc);
  });
}

/** Returns false if the program has added, replaced or removed the gradient of `kernelName`. */
export function hasBuiltInGradient(kernelName: string): boolean {
  return getGradient(kernelName)?.gradFunc === builtInGradients.get(kernelName);
}
