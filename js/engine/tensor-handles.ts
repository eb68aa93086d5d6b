// Converts between TF.js's tensors and the handles that the addon's executor and codecs take and return.
import { type Tensor, util } from '@tensorflow/tfjs-core';
import { createTensor } from '../tfjs-internals/engine';
import type { TenrecBackend } from './backend';
import type { TensorHandle } from './binding';

/** Returns the handles of `tensors`. The tensors retain ownership. */
export function toHandles(backend: TenrecBackend, tensors: Tensor[]): TensorHandle[] {
  // Disposed tensors are released first. Otherwise evaluating the inputs would also materialize those intermediates.
  backend.native.flushReleaseQueue();
  return tensors.map(({ dataId, shape, dtype }) => ({ handle: backend.getEntry(dataId).handle, shape, dtype }));
}

/** Returns tensors that own `handles`. It copies `handles` and each shape, which may belong to another realm. */
export function fromHandles(backend: TenrecBackend, handles: TensorHandle[]): Tensor[] {
  return Array.from(handles, ({ handle, shape, dtype }) => {
    const dataId = backend.registerHandle(handle, dtype, util.sizeFromShape(shape));
    return createTensor({ dataId, shape: [...shape], dtype }, backend);
  });
}
