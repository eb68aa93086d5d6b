// Tensors without data, on which a guarded function runs while its kernels match the trace.
//
// A guarded function is the program's own code inside a model, such as a custom layer or a loss: see `trace.ts`.
import type { DataId, DataToGPUOptions, GPUData, KernelBackend, Tensor } from '@tensorflow/tfjs-core';
import { createTensor, findDataOwner, rebindTensor } from '../../tfjs-internals/engine';
import type { TracedTensor } from './trace';

/** The placeholders of one replay. TF.js takes this object for the backend that stores their data. */
export class Placeholders {
  private readonly created: [placeholder: Tensor, index: number][] = [];
  private readonly placeholdersByData = new Map<DataId, Tensor>();

  /** `materialize` is called when the data of a placeholder is read, and must call `bind`. */
  constructor(private readonly materialize: () => void) {}

  create({ index, shape, dtype }: TracedTensor): Tensor {
    const placeholder = createTensor({ dataId: {}, shape, dtype }, this as unknown as KernelBackend);
    this.created.push([placeholder, index]);
    return placeholder;
  }

  /** Returns true if `tensor` has the data of a placeholder that is not bound yet. */
  stores(tensor: Tensor): boolean {
    return findDataOwner(tensor.dataId) === (this as object);
  }

  /** Returns true if a placeholder other than `savedTensors` is kept beyond its scope. */
  isAnyKept(savedTensors: Set<Tensor>): boolean {
    return this.created.some(([tensor]) => tensor.kept && !tensor.isDisposed && !savedTensors.has(tensor));
  }

  /** Turns each placeholder into an alias of the element of `values` at its index in the trace. */
  bind(values: Tensor[]): void {
    for (const [placeholder, index] of this.created) {
      this.placeholdersByData.set(placeholder.dataId, placeholder);
      rebindTensor(placeholder, values[index]);
    }
  }

  // The methods of `KernelBackend` that TF.js calls for a tensor's data.

  readSync(dataId: DataId): unknown {
    this.materialize();
    return this.placeholdersByData.get(dataId)!.dataSync();
  }

  read(dataId: DataId): Promise<unknown> {
    return Promise.resolve(this.readSync(dataId));
  }

  readToGPU(dataId: DataId, options?: DataToGPUOptions): GPUData {
    this.materialize();
    return this.placeholdersByData.get(dataId)!.dataToGPU(options);
  }

  refCount(): number {
    return 1;
  }

  disposeData(): boolean {
    return true;
  }
}
