// Runs a native model on TF.js's tensors.
import { backend as getActiveBackend, type Tensor } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import { isTenrec } from '../engine/register';
import { fromHandles, toHandles } from '../engine/tensor-handles';
import { CompiledModel } from './session';

/**
 * A model of the addon runs on whichever of the addon's backends is active. In every other case it runs on `owner`,
 * and TF.js moves its inputs and outputs between backends.
 */
export class ModelRunner {
  /** The model on each backend that has run it. They share their weights and variables. */
  private readonly instances: Map<TenrecBackend, CompiledModel>;

  /** `model` belongs to the session of `owner`. */
  constructor(
    private readonly owner: TenrecBackend,
    readonly model: CompiledModel,
  ) {
    this.instances = new Map([[owner, model]]);
  }

  /** Returns the outputs for `inputs`, both in the order of the model's summary. */
  run(inputs: Tensor[]): Tensor[] {
    const active = getActiveBackend();
    if (isTenrec(active)) active.onRead?.(null);
    const backend = isTenrec(active) && active.executor !== null && this.owner.executor !== null ? active : this.owner;
    return fromHandles(backend, this.getInstance(backend).run(toHandles(backend, inputs)));
  }

  dispose(): void {
    for (const instance of this.instances.values()) instance.dispose();
  }

  private getInstance(backend: TenrecBackend): CompiledModel {
    let instance = this.instances.get(backend);
    if (instance === undefined) {
      const { addonSession, models } = backend.executor!;
      const handle = addonSession.shareModel(this.owner.executor!.addonSession, this.model.getHandle());
      this.instances.set(backend, (instance = new CompiledModel(models, handle)));
    }
    return instance;
  }
}
