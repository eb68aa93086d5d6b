// The private structure of tfjs-layers's models and layers.
import type { Tensor } from '@tensorflow/tfjs-core';
import { probeMethods } from './patch';

export type Tensors = Tensor | Tensor[];

/** Maps the inputs, targets and sample weights of a batch to the loss and the metrics, and updates the weights. */
export type TrainingStep = (batch: Tensor[]) => Tensor[];

/** A layer's weight. */
export interface LayerVariable {
  val: Tensor;
  constraint: object | null;
}

/** An edge of a model's graph: the output of `sourceLayer` for `inputs`. */
export interface SymbolicTensor {
  sourceLayer: Layer;
  inputs: SymbolicTensor[];
}

/** A layer or a recurrent cell. */
export interface Layer {
  name: string;
  stateful: boolean;
  supportsMasking: boolean;
  /** One closure for each regularized weight, and the arguments of `addLoss`. */
  _losses: object[];
  readonly losses: object[];
  call: (this: Layer, inputs: Tensors, kwargs: { training?: boolean }) => Tensors;
  apply: (this: Layer, ...args: unknown[]) => unknown;
  addWeight: (this: Layer, ...args: [unknown, unknown, unknown, unknown, regularizer?: object | null]) => LayerVariable;
}

export interface RecurrentCell extends Layer {
  /** If set, replaces `tf.dropout` in the computation of the masks. */
  dropoutFunc?: (ones: Tensor, rate: number) => Tensor;
  /** Kept tensors, which the cell creates at the first time step and its layer disposes at the next call. */
  dropoutMask?: Tensors | null;
  recurrentDropoutMask?: Tensors | null;
}

export interface LayersModel extends Layer {
  inputs: SymbolicTensor[];
  outputs: SymbolicTensor[];
  layers: Layer[];
  /** The functional model to which a `Sequential` delegates. */
  model?: LayersModel;
  optimizer_: object;
  lossFunctions: object[];
  /** Each metric function, with the index of its output. */
  metricsTensors: [metric: object, outputIndex: number][];
  collectedTrainableWeights: LayerVariable[];
  compile: (this: LayersModel, args: { loss?: unknown; metrics?: unknown }) => void;
  /** `predict` and `predictOnBatch` call this after validating their arguments. */
  predictLoop: (this: LayersModel, inputs: Tensors, batchSize?: number, verbose?: boolean) => Tensors;
  makeTrainFunction: (this: LayersModel) => TrainingStep;
  /** Sets `testFunction`, which maps the inputs and targets of a batch to the losses and the metrics. */
  makeTestFunction: (this: LayersModel) => void;
  testFunction: (batch: Tensor[]) => Tensor[];
  dispose: (this: LayersModel) => unknown;
}

const splitWords = (text: string): string[] => text.trim().split(/\s+/);

/** The classes whose results depend only on their arguments, their properties and `Math.random`. */
export const PURE_CLASS_NAMES = splitWords(`
  Model Functional Sequential InputLayer Dense Activation Flatten RepeatVector Reshape Permute Masking Embedding
  ReLU LeakyReLU PReLU ELU ThresholdedReLU Softmax BatchNormalization LayerNormalization
  Conv1D Conv2D Conv3D Conv2DTranspose Conv3DTranspose SeparableConv2D DepthwiseConv2D
  Cropping2D UpSampling2D ZeroPadding2D Rescaling CenterCrop Resizing
  MaxPooling1D MaxPooling2D MaxPooling3D AveragePooling1D AveragePooling2D AveragePooling3D
  GlobalMaxPooling1D GlobalMaxPooling2D GlobalAveragePooling1D GlobalAveragePooling2D
  RNN SimpleRNN GRU LSTM ConvLSTM2D SimpleRNNCell GRUCell LSTMCell ConvLSTM2DCell StackedRNNCells
  TimeDistributed Bidirectional Add Multiply Average Maximum Minimum Concatenate Dot
  Dropout SpatialDropout1D GaussianNoise GaussianDropout AlphaDropout
  elu selu relu relu6 linear sigmoid hardSigmoid softplus softsign tanh softmax logSoftmax gelu gelu_new mish swish
  L1L2 MaxNorm UnitNorm NonNeg MinMaxNorm`);

/** The prefix of the registered names of Tenrec's own layers, which compute what Keras 3 does. */
export const KERAS_CLASS_PREFIX = 'Keras>';

/** The recurrent layers that discard the dropout masks of their `cell` at the start of each call. */
export const MASK_RESETTING_CLASS_NAMES = new Set(['SimpleRNN', 'GRU', 'LSTM', 'ConvLSTM2D']);
export const DROPOUT_MASK_KEYS = ['dropoutMask', 'recurrentDropoutMask'] as const;

/** The properties of a layer that hold the layers, cells and activations that it calls. */
export const CHILD_KEYS = new Set(
  splitWords('layer forwardLayer backwardLayer cell cells activation recurrentActivation'),
);

/** The properties of a built-in layer that change with no effect on the result of a call. */
export const VOLATILE_KEYS = splitWords('trainable_ _trainable stateSpec');

/** The lists of a layer whose elements do not affect the result of a call. */
export const BOOKKEEPING_KEYS = new Set(
  splitWords('inboundNodes outboundNodes inputSpec stateSpec initialWeights _addedWeightNames _updates _losses'),
);

/** The lists of all weights of a layer. A built-in layer reads its weights through other properties. */
export const WEIGHT_LIST_KEYS = new Set(['_trainableWeights', '_nonTrainableWeights']);

/** The properties and methods of a model that a forward pass or a training step reads. */
export const MODEL_KEYS = splitWords('inputs outputs layers model built supportsMasking _callHook _refCount');
export const MODEL_METHODS = splitWords('call apply computeMask checkNumSamples');

export function isLayersModel(part: object): part is LayersModel {
  return 'containerNodes' in part && 'outputs' in part;
}

export function isLayerVariable(value: unknown): value is LayerVariable {
  return typeof value === 'object' && value !== null && 'val' in value && 'read' in value;
}

/** Returns null if `prototype`, that of `LayersModel`, has the expected methods; otherwise the mismatch. */
export function probeLayersModel(prototype: object): string | null {
  const patched = ['predictLoop', 'makeTrainFunction', 'makeTestFunction', 'compile', 'dispose', 'addWeight'];
  return probeMethods('LayersModel', prototype, [...patched, 'calculateLosses', ...MODEL_METHODS]);
}
