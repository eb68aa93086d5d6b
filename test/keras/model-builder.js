// Builds functional Keras 3 models, and encodes them as Keras and TF.js's converter do.
const { encodeHdf5, encodeZip } = require('./containers');

const KERAS_VERSION = '3.16.0';

/** Returns `count` numbers in [-1, 1] that depend only on `seed`. */
const generateValues = (count, seed) =>
  Float32Array.from({ length: count }, (_, index) => Math.sin(seed + 1.7 * index));
const countElements = (shape) => shape.reduce((product, dim) => product * dim, 1);
const toSnakeCase = (name) => name.replace(/(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])/g, '_').toLowerCase();

/** Returns Keras's form of a tensor. `shape` has no batch dimension. */
function createTensor(name, output, shape, dtype) {
  return {
    class_name: '__keras_tensor__',
    config: { shape: [null, ...shape], dtype, keras_history: [name, 0, output] },
  };
}

class KerasModelBuilder {
  entries = [];
  /** The tensors to run the model on, as `shape`, `dtype` and `values`. */
  inputs = [];
  /** Each has the `layer`, its `path` in a `.keras` archive and its `name` in an HDF5 file. */
  weights = [];
  outputs = [];

  /** Adds an input for `values` of `shape`, which has the batch dimension. Integers have the dtype int32. */
  addInput(shape, integers) {
    const [name, dtype] = [`x${this.inputs.length}`, integers ? 'int32' : 'float32'];
    this.inputs.push({
      shape,
      dtype,
      values: integers ?? [...generateValues(countElements(shape), this.inputs.length)],
    });
    const config = { name, batch_shape: [null, ...shape.slice(1)], dtype };
    this.entries.push({ module: 'keras.layers', class_name: 'InputLayer', name, config, inbound_nodes: [] });
    return createTensor(name, 0, shape.slice(1), dtype);
  }

  /**
   * Adds a call of a layer, and returns its first output, which has `shape` and `dtype`, by default those of the first
   * argument. `weights` maps each variable to its shape. The name of a sublayer's variable has the prefix
   * `attribute/`, or `attribute=name/` if the sublayer's name is not that of the attribute.
   */
  addLayer(className, config, args, { weights = {}, kwargs = {}, module = 'keras.layers', shape, dtype } = {}) {
    const isOperation = module.includes('.ops');
    const index = this.entries.filter((entry) => entry.class_name === className && entry.module === module).length;
    const snakeCaseName = toSnakeCase(className.split('>').at(-1));
    const directory = snakeCaseName + (index > 0 ? `_${index}` : '');
    const name = (isOperation ? 'op_' : '') + snakeCaseName + (index || '');
    const counts = {};
    for (const [key, weightShape] of Object.entries(weights)) {
      const prefix = key.replace(/[^/]*$/, '').replace(/=\w+/g, '');
      const path = `layers/${directory}/${prefix}vars/${(counts[prefix] = (counts[prefix] ?? -1) + 1)}`;
      const values = generateValues(countElements(weightShape), this.weights.length);
      const magnitudes = key.includes('variance') ? values.map((value) => value + 1.5) : values;
      this.weights.push({
        layer: name,
        path,
        name: `${name}/${key.replace(/\w+=/g, '')}`,
        shape: weightShape,
        values: magnitudes,
      });
    }
    const fullConfig = isOperation ? { name, ...config } : { name, trainable: true, ...config };
    this.entries.push({ module, class_name: className, name, config: fullConfig, inbound_nodes: [{ args, kwargs }] });
    const first = args.flat().find((argument) => argument?.class_name === '__keras_tensor__').config;
    return createTensor(name, 0, shape ?? first.shape.slice(1), dtype ?? (isOperation ? first.dtype : 'float32'));
  }

  /** Adds a call of the `keras.ops` class `className`. */
  addOperation(className, config, args, options) {
    return this.addLayer(className, config, args, { module: 'keras.src.ops.numpy', ...options });
  }

  /** Makes `tensors` outputs of the model. */
  addOutputs(...tensors) {
    this.outputs.push(...tensors.map((tensor) => tensor.config.keras_history));
    return this;
  }

  /** Makes the first `count` outputs of the call that returned `tensor` outputs of the model. */
  addSiblingOutputs(tensor, count) {
    for (let index = 0; index < count; index++) this.outputs.push([tensor.config.keras_history[0], 0, index]);
  }

  createConfig() {
    const inputLayers = this.inputs.map((_, index) => [`x${index}`, 0, 0]);
    const config = { name: 'model', layers: this.entries, input_layers: inputLayers, output_layers: this.outputs };
    return { module: 'keras.src.models.functional', class_name: 'Functional', config };
  }

  /** Returns the entries of its `.keras` archive. */
  createArchiveEntries() {
    return {
      'metadata.json': JSON.stringify({ keras_version: KERAS_VERSION }),
      'config.json': JSON.stringify(this.createConfig()),
      'model.weights.h5': encodeHdf5(Object.fromEntries(this.weights.map((weight) => [weight.path, weight]))),
    };
  }

  encodeArchive(options) {
    return encodeZip(this.createArchiveEntries(), options);
  }

  encodeHdf5File() {
    const groups = Map.groupBy(this.weights, (weight) => weight.layer);
    const attributes = {
      '': { keras_version: KERAS_VERSION, model_config: JSON.stringify(this.createConfig()) },
      model_weights: { layer_names: [...groups.keys()] },
    };
    for (const [layer, weights] of groups)
      attributes[`model_weights/${layer}`] = { weight_names: weights.map(({ name }) => name) };
    const datasets = this.weights.map((weight) => [`model_weights/${weight.layer}/${weight.name}`, weight]);
    return encodeHdf5(Object.fromEntries(datasets), attributes);
  }

  /** Returns the model artifacts of the converter's output. */
  createConverterArtifacts() {
    return {
      format: 'layers-model',
      modelTopology: { keras_version: KERAS_VERSION, model_config: this.createConfig() },
      weightSpecs: this.weights.map(({ name, shape }) => ({ name, shape, dtype: 'float32' })),
      weightData: Float32Array.from(this.weights.flatMap(({ values }) => [...values])).buffer,
    };
  }
}

module.exports = { KerasModelBuilder };
