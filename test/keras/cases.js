// Models that together have every extension class. expected.json has Keras's results for them.
const { KerasModelBuilder } = require('./model-builder');

/** Rows with padding at the end, at the start and in the middle. */
const TOKEN_IDS = [3, 1, 9, 0, 0, 0, 0, 2, 5, 4, 7, 0, 8, 1, 6];

const dense = (inputCount, units) => ({ weights: { kernel: [inputCount, units], bias: [units] } });
const affine = (...shape) => ({ weights: { gamma: shape, beta: shape } });
const convolution = (...kernel) => ({ weights: { kernel, bias: [kernel.at(-1)] } });
const moments = (size) => ({ moving_mean: [size], moving_variance: [size] });
const slice = (start, stop, step) => ({ class_name: '__slice__', config: { start, stop, step } });

function listCellWeights(prefix, gateCount, bias = [2 * gateCount]) {
  const shapes = { kernel: [4, 2 * gateCount], recurrent_kernel: [2, 2 * gateCount], bias };
  return Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [`${prefix}cell/${name}`, shape]));
}

/** Returns the weights of attention over 4 features. `prefix` is that of the attributes of its projections. */
function listAttentionWeights(prefix, queryHeads, keyHeads) {
  const shapes = {
    query: [4, queryHeads, 3],
    key: [4, keyHeads, 3],
    value: [4, keyHeads, 3],
    output: [queryHeads, 3, 4],
  };
  const listProjection = ([role, kernel]) => {
    const attribute = role === 'output' ? `${prefix}output_dense=attention_output` : `${prefix}${role}_dense=${role}`;
    return [
      [`${attribute}/kernel`, kernel],
      [`${attribute}/bias`, role === 'output' ? [4] : kernel.slice(1)],
    ];
  };
  return Object.fromEntries(Object.entries(shapes).flatMap(listProjection));
}

function addMaskedEmbedding(model) {
  const config = { input_dim: 10, output_dim: 4, mask_zero: true };
  return model.addLayer('Embedding', config, [model.addInput([3, 5], TOKEN_IDS)], {
    weights: { embeddings: [10, 4] },
    shape: [5, 4],
  });
}

/** Applies each of `layers`, a class with its config and options, to one input of `shape`. */
function addParallelLayers(model, shape, layers) {
  const x = model.addInput(shape);
  model.addOutputs(...layers.map(([className, config, options]) => model.addLayer(className, config, [x], options)));
}

const ACTIVATIONS = `elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid silu
  soft_shrink sparse_plus sparse_sigmoid squareplus tanh_shrink`.split(/\s+/);

const BUILDERS = {
  activations: (model) =>
    addParallelLayers(
      model,
      [2, 3, 4],
      [
        ...ACTIVATIONS.map((activation) => ['Dense', { units: 2, activation }, dense(4, 2)]),
        ['ReLU', { max_value: 0.8, negative_slope: 0.1, threshold: 0.2 }],
        ['ELU', { alpha: 0.5 }],
        ['LeakyReLU', { negative_slope: 0.1 }],
        ['Softmax', { axis: [1, 2] }],
        ['EinsumDense', { equation: '...b,bcd->...cd', output_shape: [2, 3], bias_axes: 'd' }, convolution(4, 2, 3)],
      ],
    ),
  normalization: (model) =>
    addParallelLayers(
      model,
      [2, 3, 2, 4],
      [
        ['BatchNormalization', { scale: false }, { weights: { beta: [4], ...moments(4) } }],
        ['BatchNormalization', { axis: 1, trainable: false }, { weights: { ...affine(3).weights, ...moments(3) } }],
        ['LayerNormalization', { axis: [1, 3] }, affine(3, 4)],
        ['GroupNormalization', { groups: 2 }, affine(4)],
        ['RMSNormalization', { axis: -1 }, { weights: { scale: [4] } }],
        ['UnitNormalization', { axis: [1, 2] }],
        ['Normalization', { axis: [-1], mean: [1, 2, 3, 4], variance: [1, 4, 0.5, 2] }],
        ['Normalization', { axis: [1, 3], invert: true }, { weights: { mean: [3, 4], variance: [3, 4], count: [] } }],
        ['Rescaling', { scale: [1, 2, 3, 4], offset: 0.5 }],
      ],
    ),
  convolution(model) {
    const window = { kernel_size: [2, 2] };
    addParallelLayers(
      model,
      [2, 5, 6, 4],
      [
        ['Conv2D', { ...window, filters: 6, groups: 2, padding: 'same' }, convolution(2, 2, 2, 6)],
        ['Conv2D', { ...window, filters: 8, groups: 4, strides: [2, 2] }, convolution(2, 2, 1, 8)],
        [
          'DepthwiseConv2D',
          { ...window, dilation_rate: [2, 2], use_bias: false },
          { weights: { kernel: [2, 2, 4, 1] } },
        ],
        [
          'Conv2DTranspose',
          { ...window, filters: 4, strides: [2, 2], output_padding: [1, 1] },
          convolution(2, 2, 4, 4),
        ],
      ],
    );
    const separable = { weights: { depthwise_kernel: [2, 4, 2], pointwise_kernel: [1, 8, 3], bias: [3] } };
    addParallelLayers(
      model,
      [2, 5, 4],
      [
        ['Conv1D', { filters: 3, kernel_size: [2], padding: 'causal', dilation_rate: [2] }, convolution(2, 4, 3)],
        ['SeparableConv1D', { filters: 3, kernel_size: [2], depth_multiplier: 2 }, separable],
        ['Conv1DTranspose', { filters: 4, kernel_size: [3], strides: [2], padding: 'same' }, convolution(3, 4, 4)],
      ],
    );
  },
  spatial: (model) =>
    addParallelLayers(
      model,
      [2, 5, 6, 3],
      [
        ['GlobalAveragePooling2D', { keepdims: true }],
        [
          'ZeroPadding2D',
          {
            padding: [
              [1, 0],
              [2, 1],
            ],
            data_format: 'channels_first',
          },
        ],
        [
          'Cropping2D',
          {
            cropping: [
              [1, 0],
              [2, 1],
            ],
          },
        ],
        ['UpSampling2D', { size: [2, 2], interpolation: 'bilinear' }],
        ['UpSampling2D', { size: [2, 3], data_format: 'channels_first' }],
        ['Resizing', { height: 3, width: 7, crop_to_aspect_ratio: true }],
        ['CenterCrop', { height: 2, width: 5 }],
        ['RandomRotation', { factor: 0.1 }],
        ['Reshape', { target_shape: [-1, 2] }],
      ],
    ),
  masks(model) {
    const x = addMaskedEmbedding(model);
    const gru = { units: 2, reset_after: true, return_sequences: true, return_state: true, go_backwards: true };
    model.addSiblingOutputs(model.addLayer('GRU', gru, [x], { weights: listCellWeights('', 3, [2, 6]) }), 2);
    const [layer, backward_layer] = ['forward_layer', 'backward_layer'].map((name, index) => {
      const config = { name, units: 2, return_sequences: true, go_backwards: index === 1 };
      return { module: 'keras.layers', class_name: 'LSTM', config };
    });
    const weights = { ...listCellWeights('forward_layer/', 4), ...listCellWeights('backward_layer/', 4) };
    const sequence = model.addLayer('Bidirectional', { layer, backward_layer, merge_mode: 'concat' }, [x], { weights });
    const state = model.addLayer('Dense', { units: 2 }, [model.addInput([3, 4])], { ...dense(4, 2), shape: [2] });
    model.addOutputs(
      model.addLayer('GlobalAveragePooling1D', {}, [x]),
      model.addLayer('GlobalAveragePooling1D', {}, [model.addLayer('Add', {}, [[x, sequence]])]),
      model.addLayer('SimpleRNN', { units: 2 }, [x], { weights: listCellWeights('', 1) }),
      model.addLayer('SimpleRNN', { units: 2 }, [x], {
        weights: listCellWeights('', 1),
        kwargs: { initial_state: state },
      }),
    );
  },
  attention(model) {
    const [query, value] = [addMaskedEmbedding(model), model.addInput([3, 6, 4])];
    const [heads, weights] = [{ num_heads: 2, key_dim: 3 }, listAttentionWeights('', 2, 2)];
    const kwargs = { return_attention_scores: true };
    const attended = model.addLayer('MultiHeadAttention', heads, [query, value], { weights, kwargs });
    model.addSiblingOutputs(attended, 2);
    // The attention has removed the mask of the query by the time that the sum needs it.
    const residual = model.addLayer('Add', {}, [[query, attended]]);
    model.addOutputs(...[attended, residual].map((x) => model.addLayer('GlobalAveragePooling1D', {}, [x])));
    const masked = addMaskedEmbedding(model);
    const grouped = { head_dim: 3, num_query_heads: 4, num_key_value_heads: 2 };
    model.addOutputs(
      model.addLayer('MultiHeadAttention', heads, [value, value], { weights, kwargs: { use_causal_mask: true } }),
      model.addLayer('GroupedQueryAttention', grouped, [value, masked], { weights: listAttentionWeights('_', 4, 2) }),
      model.addLayer('Attention', { use_scale: false }, [[masked, value]]),
      model.addLayer('AdditiveAttention', { use_scale: true }, [[value, masked]], { weights: { scale: [4] } }),
    );
  },
  operations(model) {
    const x = model.addLayer('Dense', { units: 4 }, [model.addInput([2, 3, 4])], dense(4, 4));
    const apply = (className, args, config = {}, options = {}) => model.addOperation(className, config, args, options);
    const isPositive = apply('Greater', [x, 0], {}, { dtype: 'bool' });
    const ids = model.addInput([2, 2], [16777217, 2, 3, 4]);
    model.addOutputs(
      apply('Subtract', [2, apply('Multiply', [x, x])]),
      apply('Where', [apply('LogicalNot', [isPositive]), x, 0.5]),
      apply('Std', [x], { axis: [1], keepdims: true }),
      apply('GetItem', [x, [slice(null, null, null), slice(null, null, -2), null, -1]]),
      apply('Pad', [x], {
        pad_width: [
          [0, 0],
          [1, 2],
          [0, 0],
        ],
        mode: 'reflect',
      }),
      apply('Einsum', [x, x, x], { subscripts: 'bij,bkj,bkl->bil' }),
      apply('Stack', [[x, x]], { axis: 1 }),
      apply('Tile', [x], { repeats: [1, 2, 1] }),
      apply('Take', [x, [-1, 0]], { axis: 2 }),
      apply('Add', [apply('Add', [ids, 1]), 1]),
    );
  },
};

/** Returns the builder of the model `name`. */
function buildCase(name) {
  const model = new KerasModelBuilder();
  BUILDERS[name](model);
  return model;
}

module.exports = { buildCase, CASE_NAMES: Object.keys(BUILDERS) };
