// The TF.js model that `loadOnnxModel` and `loadTFLiteModel` resolve to.
import { cast, tidy } from '@tensorflow/tfjs-core';
import type { DataType, InferenceModel, ModelPredictConfig, ModelTensorInfo } from '@tensorflow/tfjs-core';
import type { NamedTensorMap, Tensor } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import { isTensor } from '../replay/structure';
import type { ModelSource } from './files';
import { loadModelFile, type LoadRequest } from './load';
import { ModelRunner } from './runner';
import { type EngineDType, ModelSession, type TensorSpec } from './session';

/** One tensor, an array in the order of `inputs`, or a map by name. */
type ModelInputs = Tensor | Tensor[] | NamedTensorMap;

/** Returns the dtype that TF.js has for `dtype`: float32 for any float, and int32 for any integer. */
function toTfjsDtype(dtype: EngineDType | null): DataType {
  if (dtype === null || dtype.startsWith('float')) return 'float32';
  return dtype.includes('int') ? 'int32' : (dtype as DataType);
}

/** `dynamicDim` stands for each dimension of any size. */
function toTensorInfo({ name, shape, dtype }: TensorSpec, dynamicDim: number): ModelTensorInfo {
  return { name, shape: shape?.map((dim) => (typeof dim === 'number' ? dim : dynamicDim)), dtype: toTfjsDtype(dtype) };
}

/** Returns `input` with the dtype of `spec`. As in tfjs-tflite, int32 and bool convert to any real dtype. */
function convertInput(input: unknown, spec: TensorSpec): Tensor {
  if (!isTensor(input)) throw new Error(`expected a tensor for input "${spec.name}", got type ${typeof input}`);
  const dtype = toTfjsDtype(spec.dtype);
  const isConvertible = ['int32', 'bool'].includes(input.dtype) && ['float32', 'int32', 'bool'].includes(dtype);
  return isConvertible && spec.dtype !== null && input.dtype !== dtype ? cast(input, dtype) : input;
}

/** An ONNX or TFLite model. */
export class ImportedModel implements InferenceModel {
  /** A dimension of any size is -1 in an ONNX model and, as in tfjs-tflite, 1 in a TFLite model. */
  readonly inputs: ModelTensorInfo[];
  readonly outputs: ModelTensorInfo[];

  /** @internal */
  constructor(private readonly runner: ModelRunner) {
    const { format, inputs, outputs } = runner.model.summary;
    const dynamicDim = format === 'Tflite' ? 1 : -1;
    this.inputs = inputs.map((spec) => toTensorInfo(spec, dynamicDim));
    this.outputs = outputs.map((spec) => toTensorInfo(spec, dynamicDim));
  }

  /** Returns the only output, or a map by name if there are several. It ignores `config`. */
  predict(inputs: ModelInputs, config?: ModelPredictConfig): Tensor | NamedTensorMap;
  predict(inputs: ModelInputs): Tensor | NamedTensorMap {
    const names = this.outputs.map(({ name }) => name);
    const outputs = this.execute(inputs, names) as Tensor[];
    return outputs.length === 1 ? outputs[0] : Object.fromEntries(names.map((name, index) => [name, outputs[index]]));
  }

  /** Returns the output `outputs`, or an array for an array of names. The default is the only output, or all in order. */
  execute(inputs: ModelInputs, outputs?: string | string[]): Tensor | Tensor[] {
    const names = this.runner.model.summary.outputs.map(({ name }) => name);
    const requested = outputs ?? (names.length === 1 ? names[0] : names);
    const unknownName = [requested].flat().find((name) => !names.includes(name));
    if (unknownName !== undefined) throw new Error(`expected an output among ${names.join(', ')}, got ${unknownName}`);
    return tidy(() => {
      const results = this.runner.run(this.listInputs(inputs));
      const getOutput = (name: string): Tensor => results[names.indexOf(name)];
      return Array.isArray(requested) ? requested.map(getOutput) : getOutput(requested);
    });
  }

  /** Frees the weights. Outputs stay valid. */
  dispose(): void {
    this.runner.dispose();
  }

  /** Returns `inputs` in the model's order and with its dtypes. */
  private listInputs(inputs: ModelInputs): Tensor[] {
    const specs = this.runner.model.summary.inputs;
    const names = specs.map(({ name }) => name);
    if (isTensor(inputs) || Array.isArray(inputs)) {
      const tensors = [inputs].flat();
      if (tensors.length === specs.length) return tensors.map((tensor, index) => convertInput(tensor, specs[index]));
      throw new Error(`expected a tensor for each of the inputs [${names.join(', ')}], got ${tensors.length}`);
    }
    const actualNames = Object.keys(inputs ?? {});
    if (actualNames.length !== names.length || !names.every((name) => actualNames.includes(name))) {
      throw new Error(`expected the inputs [${names.join(', ')}], got [${actualNames.join(', ')}]`);
    }
    return specs.map((spec) => convertInput(inputs[spec.name], spec));
  }
}

/** Loads a model from a URL, a path or bytes. It ignores `options`, such as tfjs-tflite's `numThreads`. */
export type ModelLoader = (source: ModelSource, options?: object) => Promise<ImportedModel>;

/** As in tfjs-tflite, the URL of a model's page on TF Hub stands for the URL of its TFLite file. */
function resolveTfHubUrl(source: ModelSource): ModelSource {
  const isModelPage = typeof source === 'string' && /^https?:[^?]*tfhub\.dev\/[^?]*lite-model[^?]*$/.test(source);
  return isModelPage ? `${source}?lite-format=tflite` : source;
}

/** @internal Resolves to the model of `request`, in the session of `backend`. */
export async function loadImportedModel(backend: TenrecBackend, request: LoadRequest): Promise<ImportedModel> {
  const session = backend.executor?.models ?? new ModelSession(backend.native);
  const source = request.format === 'Tflite' ? resolveTfHubUrl(request.source) : request.source;
  return new ImportedModel(new ModelRunner(backend, await loadModelFile(session, { ...request, source })));
}
