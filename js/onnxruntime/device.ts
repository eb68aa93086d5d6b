// Loads and runs ONNX models on a native session. It has no run-time import of onnxruntime-common, so that the bundle of
// the proxy worker stays small.
import type { Binding, TensorHandle } from '../engine/binding';
import { NativeSession } from '../engine/session';
import type { FileAccess } from '../models/files';
import { loadModelFile } from '../models/load';
import { type CompiledModel, type EngineDType, type ExternalFile, ModelSession } from '../models/session';
import type { ModelSummary } from '../models/session';
import { type HostTensor, readTensor, writeTensor } from './tensors';

export interface DeviceModel {
  readonly summary: ModelSummary;
  /** Resolves to the outputs at `outputIndices`. It copies `inputs`, which are in the summary's order, before it returns. */
  run(inputs: HostTensor[], outputIndices: number[]): Promise<HostTensor[]>;
  dispose(): void;
}

/** The CPU or a GPU. All of its models share one native session. */
export interface ModelDevice {
  readonly access: FileAccess;
  loadModel(source: string | Uint8Array, externalFiles: ExternalFile[]): Promise<DeviceModel>;
}

function freeTensors(session: NativeSession, tensors: TensorHandle<EngineDType>[]): void {
  for (const { handle } of tensors) session.deferFree(handle);
  session.releaseDisposedMemory();
}

function startRun(model: CompiledModel, inputs: HostTensor[]): Promise<TensorHandle<EngineDType>[]> {
  const { native } = model.session;
  const handles: TensorHandle<EngineDType>[] = [];
  try {
    for (const input of inputs) handles.push(writeTensor(native, input));
    return model.runAsync(handles, false);
  } finally {
    freeTensors(native, handles);
  }
}

async function runModel(model: CompiledModel, inputs: HostTensor[], outputIndices: number[]): Promise<HostTensor[]> {
  const outputs = await startRun(model, inputs);
  const reads = outputIndices.map((index) => readTensor(model.session.native, outputs[index]));
  freeTensors(model.session.native, outputs);
  return Promise.all(reads);
}

export function createDevice(binding: Binding, access: FileAccess): ModelDevice {
  const session = new ModelSession(new NativeSession(binding));
  return {
    access,
    async loadModel(source, externalFiles) {
      const model = await loadModelFile(session, { source, format: 'Onnx', access, externalFiles });
      return {
        summary: model.summary,
        run: (inputs, outputIndices) => runModel(model, inputs, outputIndices),
        dispose: () => model.dispose(),
      };
    },
  };
}
