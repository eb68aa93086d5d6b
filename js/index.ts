// The package's main entry: TF.js with tfjs-node's additions, running on the Tenrec backend.
import * as tf from '@tensorflow/tfjs';
import { enableReplay, type MemoryStats, registerAlias } from './backend';
import { isGpuDefault } from './gpu/alias';
import { fileSystem, registerFileScheme } from './node/io/file-system';
import { nodeHTTPRequest } from './node/io/http';
import { registerStreamedModelSaving } from './node/io/streamed-weights';
import { registerWeightDecoder } from './node/io/weight-decoder';
import { registerProgressLogger } from './node/progress';

// `export *` alone would define a getter for each export, which adds about 10% to the time of a small op.
Object.assign(exports as object, tf);
export * from '@tensorflow/tfjs';
export { configureGpu, configureWasm, getReplayStatus, jit, profileSteps } from './api';
export type { GpuOptions, Jitted, ReplayReport, ReplayStatus, StepProfile, TenrecBackend, WasmOptions } from './api';
export type { ImportedModel, MemoryStats, ModelSource } from './api';
export { loadOnnxModel, loadTFLiteModel } from './models/node';
export { node } from './node';

/** `tf.memory`. Its result has the fields of `MemoryStats` while a Tenrec backend is active. */
export const memory: () => tf.MemoryInfo & Partial<MemoryStats> = tf.memory;
export { loadLayersModel } from './keras/node';

/** `tf.io`, with handlers for Node. */
export const io = { ...tf.io, fileSystem, nodeHTTPRequest };

// The constant above would otherwise shadow the types that `tf.io` also exports.
// eslint-disable-next-line @typescript-eslint/no-namespace
export declare namespace io {
  export type IOHandler = tf.io.IOHandler;
  export type IOHandlerSync = tf.io.IOHandlerSync;
  export type LoadHandler = tf.io.LoadHandler;
  export type LoadOptions = tf.io.LoadOptions;
  export type ModelArtifacts = tf.io.ModelArtifacts;
  export type ModelArtifactsInfo = tf.io.ModelArtifactsInfo;
  export type ModelJSON = tf.io.ModelJSON;
  export type ModelStoreManager = tf.io.ModelStoreManager;
  export type OnProgressCallback = tf.io.OnProgressCallback;
  export type RequestDetails = tf.io.RequestDetails;
  export type SaveConfig = tf.io.SaveConfig;
  export type SaveHandler = tf.io.SaveHandler;
  export type SaveResult = tf.io.SaveResult;
  export type TrainingConfig = tf.io.TrainingConfig;
  export type WeightData = tf.io.WeightData;
  export type WeightGroup = tf.io.WeightGroup;
  export type WeightsManifestConfig = tf.io.WeightsManifestConfig;
  export type WeightsManifestEntry = tf.io.WeightsManifestEntry;
}

/** The versions of the TF.js packages. `tfjs-node` is the version of the API that Tenrec implements. */
export const version = { ...tf.version, 'tfjs-node': tf.version.tfjs };

const usesGpu = isGpuDefault();
registerAlias('tensorflow', usesGpu);
// The backend starts synchronously, so it is active on return even if another was in use.
void tf.setBackend(usesGpu ? 'tenrec-gpu' : 'tenrec');
enableReplay(tf);
registerFileScheme();
registerStreamedModelSaving();
registerWeightDecoder();
registerProgressLogger();
