// What every entry exports, whatever it runs on.
export type { Device, MemoryStats, TenrecBackend } from './engine/backend';
export { configureGpu, type GpuOptions } from './gpu/settings';
export { profileSteps, type StepProfile } from './engine/profile';
export type { ModelSource } from './models/files';
export type { ImportedModel } from './models/imported-model';
export { jit, type Jitted } from './replay/jit';
export type { ReplayStatus } from './replay/cache';
export { enableReplay, type ModelClasses } from './replay/enable';
export { getReplayStatus, type ReplayOperation, type ReplayReport } from './replay/status';
export { configureWasm, type WasmOptions } from './wasm/settings';
