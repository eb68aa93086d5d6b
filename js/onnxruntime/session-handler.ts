// The implementation of an `InferenceSession`. onnxruntime-common validates the arguments of its methods.
import { type InferenceSession, type InferenceSessionHandler, type SessionHandler, Tensor } from 'onnxruntime-common';
import type { TensorSpec } from '../models/session';
import type { DeviceModel } from './device';
import { type HostTensor, toHostTensor, viewBytes } from './tensors';

type DimensionOverrides = InferenceSession.SessionOptions['freeDimensionOverrides'];

function toMetadata({ name, dtype, shape }: TensorSpec, overrides: DimensionOverrides): InferenceSession.ValueMetadata {
  if (dtype === null) return { name, isTensor: false };
  const dims = (shape ?? []).map((dim) => (typeof dim === 'string' ? (overrides?.[dim] ?? dim) : dim));
  return { name, isTensor: true, type: dtype as Tensor.Type, shape: dims };
}

function getInput(feeds: SessionHandler.FeedsType, name: string): HostTensor {
  try {
    return toHostTensor(feeds[name]);
  } catch (cause) {
    throw new Error(`input "${name}": ${(cause as Error).message}`, { cause });
  }
}

/** Returns the output `name` as a `Tensor`, which is the preallocated `destination` if there is one. */
function createOutput(name: string, output: HostTensor, destination: Tensor | null): Tensor {
  if (destination === null) return new Tensor(output.type, output.data, output.dims);
  const [expected, actual] = [output, destination].map(({ type, dims }) => `${type}[${dims.join(', ')}]`);
  if (expected !== actual) throw new Error(`output "${name}": expected a tensor of ${expected}, got ${actual}`);
  if (Array.isArray(output.data)) Object.assign(destination.data, output.data);
  else viewBytes(destination.data as ArrayBufferView).set(viewBytes(output.data));
  return destination;
}

export class TenrecSessionHandler implements InferenceSessionHandler {
  readonly inputNames: string[];
  readonly outputNames: string[];
  readonly inputMetadata: InferenceSession.ValueMetadata[];
  readonly outputMetadata: InferenceSession.ValueMetadata[];

  constructor(
    private readonly model: DeviceModel,
    { freeDimensionOverrides }: InferenceSession.SessionOptions,
  ) {
    const { inputs, outputs } = model.summary;
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map((spec) => toMetadata(spec, freeDimensionOverrides));
    this.outputMetadata = outputs.map((spec) => toMetadata(spec, freeDimensionOverrides));
  }

  /** It copies `feeds` before it returns. */
  async run(feeds: SessionHandler.FeedsType, fetches: SessionHandler.FetchesType): Promise<SessionHandler.ReturnType> {
    const inputs = this.inputNames.map((name) => getInput(feeds, name));
    const names = Object.keys(fetches);
    const outputIndices = names.map((name) => this.outputNames.indexOf(name));
    const outputs = await this.model.run(inputs, outputIndices);
    return Object.fromEntries(names.map((name, index) => [name, createOutput(name, outputs[index], fetches[name])]));
  }

  dispose(): Promise<void> {
    this.model.dispose();
    return Promise.resolve();
  }

  /** Tenrec writes no profile file, so this does nothing. */
  startProfiling(): void {}

  /** Does nothing, like `startProfiling`. */
  endProfiling(): void {}
}
