// Support for `streamWeights`, with which a model's artifacts have `getWeightStream` and no `weightData`.
import { GraphModel, io } from '@tensorflow/tfjs';
import { withWeightData } from './weight-chunks';

/**
 * Returns a handler that loads what `handler` does, with any streamed weights read into memory. TF.js's layers would
 * ignore them, and leave the model randomly initialized.
 */
export function bufferStreamedWeights(handler: io.IOHandler): io.IOHandler {
  return {
    async load() {
      const artifacts = await handler.load!();
      return artifacts.getWeightStream == null ? artifacts : withWeightData(artifacts);
    },
  };
}

/** Returns `artifacts`, which `model` was loaded from, with `weightData` in place of a `getWeightStream`. */
async function encodeStreamedWeights(model: GraphModel, artifacts: io.ModelArtifacts): Promise<io.ModelArtifacts> {
  if (artifacts.getWeightStream == null) return artifacts;
  const tensors = (artifacts.weightSpecs ?? []).map(({ name }) => ({ name, tensor: model.weights[name][0] }));
  const { data, specs } = await io.encodeWeights(tensors);
  return { ...artifacts, getWeightStream: undefined, weightData: data, weightSpecs: specs };
}

/**
 * Patches `GraphModel.save` for a model that was loaded with `streamWeights`, whose artifacts have no `weightData`. The
 * weights come from the model's tensors, because a second read of the stream can fail or return a newer model's.
 */
export function registerStreamedModelSaving(): void {
  // eslint-disable-next-line @typescript-eslint/unbound-method
  const { save } = GraphModel.prototype;
  GraphModel.prototype.save = async function (this: GraphModel, destination, config) {
    const handlers = typeof destination === 'string' ? io.getSaveHandlers(destination) : [destination];
    // TF.js reports a destination that does not have exactly one handler with `save`.
    if (handlers.length !== 1 || handlers[0].save == null) return save.call(this, destination, config);
    const saveArtifacts: io.SaveHandler = async (artifacts) =>
      handlers[0].save!(await encodeStreamedWeights(this, artifacts));
    return save.call(this, { save: saveArtifacts }, config);
  };
}
