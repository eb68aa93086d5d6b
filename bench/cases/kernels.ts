// Every kernel, called through `runKernel` at a small and a large size.
import type { NamedAttrMap, Tensor } from '@tensorflow/tfjs';
import { type BenchmarkCase, createOpCase } from '../case';
import { boolSpec, floatSpec, indexedSpec, type InputSpec, intSpec, weightSpec } from '../inputs';

/** Matrices are `[n, n]`, 2-D inputs `[1, side, side, c]`, and 3-D inputs `[1, depth, depth, depth, c / 2]`. */
interface ProblemSize {
  n: number;
  side: number;
  depth: number;
  c: number;
}

const SIZES: Record<string, ProblemSize> = {
  small: { n: 8, side: 8, depth: 4, c: 4 },
  large: { n: 512, side: 96, depth: 16, c: 32 },
};

/** Kernel names, separated by spaces, with the inputs and attributes that they share. */
type KernelRow = [names: string, inputs: Record<string, InputSpec>, attrs?: object];

const vectorSpec = (...values: number[]) => indexedSpec([values.length], (i) => values[i]);
const scalarSpec = (value: number) => indexedSpec([], () => value);

/**
 * Returns the spec of a tensor whose maximum over each window of size 2 is 1, since a pooling gradient also takes the
 * pooled output.
 */
function poolInputSpec(shape: number[]): InputSpec {
  const [side, channels] = shape.slice(-2);
  const isCorner = (pixel: number) => shape.slice(1, -1).every((_, axis) => Math.floor(pixel / side ** axis) % 2 === 0);
  return { shape, dtype: 'float32', value: (i, random) => (isCorner(Math.floor(i / channels)) ? 1 : random / 2) };
}

function listElementwiseKernels({ n }: ProblemSize): KernelRow[] {
  const [x, positive, mask] = [floatSpec([n, n]), floatSpec([n, n], 1, 2), boolSpec([n, n])];
  return [
    ['Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Expm1 Floor IsFinite IsInf IsNan Neg', { x }],
    ['Relu Relu6 Round Selu Sigmoid Sign Sin Sinh Softplus Square Tan Tanh Identity OnesLike ZerosLike', { x }],
    ['Acosh Log Log1p Reciprocal Rsqrt Sqrt', { x: positive }],
    ['LeakyRelu Step', { x }, { alpha: 0.2 }],
    ['ClipByValue', { x }, { clipValueMin: -0.5, clipValueMax: 0.5 }],
    ['Cast', { x: floatSpec([n, n], 0, 255) }, { dtype: 'int32' }],
    ['Add Sub Multiply Maximum Minimum SquaredDifference Atan2', { a: x, b: x }],
    ['Equal NotEqual Greater GreaterEqual Less LessEqual', { a: x, b: x }],
    ['RealDiv FloorDiv Mod Pow', { a: positive, b: positive }],
    ['LogicalAnd LogicalOr', { a: mask, b: mask }],
    ['LogicalNot', { x: mask }],
    ['BitwiseAnd', { a: intSpec([n, n], 1000), b: intSpec([n, n], 1000) }],
    ['AddN', { 0: x, 1: x, 2: x }],
    ['Select', { condition: mask, t: x, e: x }],
    ['Prelu', { x, alpha: weightSpec([n]) }],
    ['EluGrad', { dy: x, y: x }],
    ['Complex', { real: x, imag: x }],
    ['Real Imag FFT IFFT', { input: { ...x, dtype: 'complex64' } }],
    ['ComplexAbs', { x: { ...x, dtype: 'complex64' } }],
  ];
}

function listMatrixKernels({ n }: ProblemSize): KernelRow[] {
  const [x, nearOne] = [floatSpec([n, n]), floatSpec([n, n], 0.9, 1.1)];
  const noTranspose = { transposeA: false, transposeB: false };
  return [
    ['BatchMatMul', { a: floatSpec([1, n, n]), b: floatSpec([1, n, n]) }, noTranspose],
    [
      '_FusedMatMul',
      { a: floatSpec([1, n, n]), b: weightSpec([1, n, n]), bias: weightSpec([n]) },
      { ...noTranspose, activation: 'relu' },
    ],
    ['Einsum', { 0: floatSpec([n, 16]), 1: floatSpec([16, n]) }, { equation: 'ij,jk->ik' }],
    ['Sum Mean Max Min Prod', { x: nearOne }, { axis: 1, reductionIndices: 1, keepDims: false }],
    ['All Any', { x: boolSpec([n, n]) }, { axis: 1, keepDims: false }],
    ['ArgMax ArgMin', { x }, { axis: 1 }],
    ['Cumsum Cumprod', { x: nearOne }, { axis: 1, exclusive: false, reverse: false }],
    ['Softmax', { logits: x }, { dim: 1 }],
    ['TopK', { x }, { k: 5, sorted: true }],
    ['Multinomial', { logits: x }, { numSamples: 8, seed: 1, normalized: false }],
  ];
}

function listLayoutKernels({ n, side, c }: ProblemSize): KernelRow[] {
  const [x, image] = [floatSpec([n, n]), floatSpec([1, side, side, c])];
  const masks = { beginMask: 0, endMask: 0, ellipsisMask: 0, newAxisMask: 0, shrinkAxisMask: 0 };
  const zeroPaddings = [
    [0, 0],
    [0, 0],
  ];
  return [
    ['Reshape', { x }, { shape: [n * n] }],
    ['ExpandDims', { input: x }, { dim: 0 }],
    ['Transpose', { x }, { perm: [1, 0] }],
    ['Reverse', { x }, { dims: [1] }],
    ['Slice', { x }, { begin: [1, 1], size: [n - 2, n - 2] }],
    ['StridedSlice', { x }, { begin: [0, 0], end: [n, n], strides: [2, 2], ...masks }],
    ['Concat Pack', { 0: x, 1: x }, { axis: 1 }],
    ['SplitV', { x }, { numOrSizeSplits: 2, axis: 1 }],
    ['Unpack', { value: floatSpec([4, n, n]) }, { axis: 0 }],
    ['Tile', { x }, { reps: [2, 2] }],
    [
      'PadV2 MirrorPad',
      { x },
      {
        paddings: [
          [1, 2],
          [2, 1],
        ],
        constantValue: 0,
        mode: 'reflect',
      },
    ],
    ['SpaceToBatchND', { x: image }, { blockShape: [2, 2], paddings: zeroPaddings }],
    ['BatchToSpaceND', { x: floatSpec([4, side / 2, side / 2, c]) }, { blockShape: [2, 2], crops: zeroPaddings }],
    ['DepthToSpace', { x: image }, { blockSize: 2, dataFormat: 'NHWC' }],
    ['Diag', { x: floatSpec([n]) }],
    ['Fill', {}, { shape: [n, n], value: 3, dtype: 'float32' }],
    ['Range', {}, { start: 0, stop: n * n, step: 1, dtype: 'float32' }],
    ['LinSpace', {}, { start: 0, stop: 1, num: n * n }],
    ['BroadcastArgs', { s0: vectorSpec(n, 1), s1: vectorSpec(1, n) }],
  ];
}

function listIndexKernels({ n }: ProblemSize): KernelRow[] {
  const [x, rows, ascending] = [floatSpec([n, n]), intSpec([n], n), indexedSpec([n], (i) => i >> 1)];
  const distinctRows = indexedSpec([n, 1], (i) => n - 1 - i);
  const diagonal = indexedSpec([n, 2], (i) => i >> 1);
  const splits = indexedSpec([n + 1], (i) => i * n);
  const count = { x: intSpec([n * n], n), weights: floatSpec([n * n], 0) };
  return [
    ['GatherV2', { x, indices: rows }, { axis: 0, batchDims: 0 }],
    ['GatherNd', { params: x, indices: intSpec([n * n, 2], n) }],
    ['ScatterNd', { indices: distinctRows, updates: x }, { shape: [n, n] }],
    ['TensorScatterUpdate', { tensor: x, indices: distinctRows, updates: x }],
    ['OneHot', { indices: rows }, { depth: n, onValue: 1, offValue: 0, dtype: 'int32' }],
    ['Bincount DenseBincount', count, { size: n, binaryOutput: false }],
    [
      'SearchSorted',
      { sortedSequence: indexedSpec([n, n], (i) => i % n), values: intSpec([n, n], n) },
      { side: 'left' },
    ],
    ['Unique', { x: intSpec([n * 32], n) }, { axis: 0 }],
    ['UnsortedSegmentSum', { x, segmentIds: intSpec([n], 8) }, { numSegments: 8 }],
    ['SparseSegmentMean SparseSegmentSum', { data: x, indices: rows, segmentIds: ascending }],
    [
      'SparseToDense',
      { sparseIndices: diagonal, sparseValues: rows, defaultValue: scalarSpec(0) },
      { outputShape: [n, n] },
    ],
    [
      'SparseFillEmptyRows',
      { indices: diagonal, values: rows, denseShape: vectorSpec(2 * n, n), defaultValue: scalarSpec(0) },
    ],
    ['SparseReshape', { inputIndices: diagonal, inputShape: vectorSpec(n, n), newShape: vectorSpec(2, -1) }],
    ['RaggedRange', { starts: rows, limits: scalarSpec(n), deltas: scalarSpec(1) }],
    [
      'RaggedGather',
      { paramsNestedSplits: splits, paramsDenseValues: floatSpec([n * n]), indices: rows },
      { outputRaggedRank: 1 },
    ],
    [
      'RaggedTensorToTensor',
      {
        shape: vectorSpec(n, n),
        values: intSpec([n * n], n),
        defaultValue: scalarSpec(0),
        rowPartitionTensors: splits,
      },
      { rowPartitionTypes: ['ROW_SPLITS'] },
    ],
  ];
}

function listStringKernels({ n }: ProblemSize): KernelRow[] {
  const text: InputSpec = { ...intSpec([n], 1000), dtype: 'string' };
  const ngramAttrs = {
    separator: ' ',
    nGramWidths: [2],
    leftPad: '',
    rightPad: '',
    padWidth: 0,
    preserveShortSequences: false,
  };
  return [
    ['StringSplit', { input: text, delimiter: { ...scalarSpec(0), dtype: 'string' } }, { skipEmpty: true }],
    ['StringNGrams', { data: text, dataSplits: vectorSpec(0, n) }, ngramAttrs],
    ['StringToHashBucketFast', { input: text }, { numBuckets: 1000 }],
    ['StaticRegexReplace', { x: text }, { pattern: '[0-9]+', rewrite: '#', replaceGlobal: true }],
  ];
}

function listConvolutionKernels({ side, c }: ProblemSize): KernelRow[] {
  const x = floatSpec([1, side, side, c]);
  const [filter, depthwise, bias] = [weightSpec([3, 3, c, c]), weightSpec([3, 3, c, 1]), weightSpec([c])];
  const window = { strides: 1, pad: 'same', dataFormat: 'NHWC', dilations: 1, inputShape: x.shape };
  const [pool, pooled] = [{ filterSize: 2, strides: 2, pad: 'valid' }, floatSpec([1, side / 2, side / 2, c])];
  const statistics = { mean: bias, variance: weightSpec([c], 1, 2), scale: bias, offset: bias };
  const lrn = { depthRadius: 2, bias: 1, alpha: 1, beta: 0.5 };
  return [
    ['Conv2D', { x, filter }, window],
    ['FusedConv2D', { x, filter, bias }, { ...window, activation: 'relu' }],
    ['Conv2DBackpropInput', { dy: x, filter }, window],
    ['Conv2DBackpropFilter', { x, dy: x }, { ...window, filterShape: filter.shape }],
    ['DepthwiseConv2dNative', { x, filter: depthwise }, window],
    ['FusedDepthwiseConv2D', { x, filter: depthwise, bias }, { ...window, activation: 'relu' }],
    ['DepthwiseConv2dNativeBackpropInput', { dy: x, filter: depthwise }, window],
    ['DepthwiseConv2dNativeBackpropFilter', { x, dy: x }, { ...window, filterShape: depthwise.shape }],
    ['Dilation2D', { x, filter: weightSpec([3, 3, c]) }, window],
    ['Dilation2DBackpropInput Dilation2DBackpropFilter', { x, filter: weightSpec([3, 3, c]), dy: x }, window],
    ['AvgPool MaxPool MaxPoolWithArgmax', { x }, { ...pool, includeBatchInIndex: false }],
    ['AvgPoolGrad', { dy: pooled, input: x }, pool],
    ['MaxPoolGrad', { dy: pooled, input: poolInputSpec(x.shape), output: { ...pooled, value: () => 1 } }, pool],
    ['FusedBatchNorm', { x, ...statistics }, { varianceEpsilon: 1e-3 }],
    ['LRN', { x }, lrn],
    ['LRNGrad', { x, y: x, dy: x }, lrn],
  ];
}

function listConv3dKernels({ depth, c }: ProblemSize): KernelRow[] {
  const [x, filter] = [floatSpec([1, depth, depth, depth, c / 2]), weightSpec([3, 3, 3, c / 2, c / 2])];
  const window = {
    strides: 1,
    pad: 'same',
    dataFormat: 'NDHWC',
    dilations: 1,
    inputShape: x.shape,
    filterShape: filter.shape,
  };
  const pool = { filterSize: 2, strides: 2, pad: 'valid', dataFormat: 'NDHWC' };
  const pooled = floatSpec([1, depth / 2, depth / 2, depth / 2, c / 2]);
  return [
    ['Conv3D', { x, filter }, window],
    ['Conv3DBackpropInputV2', { dy: x, filter }, window],
    ['Conv3DBackpropFilterV2', { x, dy: x }, window],
    ['AvgPool3D MaxPool3D', { x }, pool],
    ['AvgPool3DGrad', { dy: pooled, input: x }, pool],
    ['MaxPool3DGrad', { dy: pooled, input: poolInputSpec(x.shape), output: { ...pooled, value: () => 1 } }, pool],
  ];
}

function listImageKernels({ n, side }: ProblemSize): KernelRow[] {
  const [image, smaller] = [floatSpec([1, n, n, 3], 0, 255), floatSpec([1, n / 2, n / 2, 3])];
  const boxesSpec = (count: number): InputSpec => ({
    ...floatSpec([count, 4]),
    value: (i, random) => (random + ((i % 4) >> 1)) / 2,
  });
  const shear: InputSpec = { ...floatSpec([1, 8]), value: (i) => [1, 0.1, 0, 0.1, 1, 0, 0, 0][i] };
  const resize = { size: [n / 2, n / 2], alignCorners: false, halfPixelCenters: false };
  const nmsAttrs = {
    maxOutputSize: 20,
    iouThreshold: 0.5,
    scoreThreshold: 0.1,
    padToMaxOutputSize: false,
    softNmsSigma: 0,
  };
  return [
    ['ResizeBilinear ResizeNearestNeighbor', { images: image }, resize],
    ['ResizeBilinearGrad ResizeNearestNeighborGrad', { images: image, dy: smaller }, resize],
    [
      'CropAndResize',
      { image, boxes: boxesSpec(4), boxInd: intSpec([4], 1) },
      { cropSize: [side, side], method: 'bilinear', extrapolationValue: 0 },
    ],
    ['FlipLeftRight', { image }],
    ['RotateWithOffset', { image }, { radians: 0.5, fillValue: 0, center: 0.5 }],
    [
      'Transform',
      { image, transforms: shear },
      { interpolation: 'bilinear', fillMode: 'constant', fillValue: 0, outputShape: [n, n] },
    ],
    [
      'NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5',
      { boxes: boxesSpec(4 * n), scores: floatSpec([4 * n], 0) },
      nmsAttrs,
    ],
  ];
}

/** The inputs that kernels take as a list of tensors. */
const LIST_INPUTS = ['paramsNestedSplits', 'rowPartitionTensors'];

function createKernelCase(name: string, label: string, [, inputs, attrs = {}]: KernelRow): BenchmarkCase {
  const keys = Object.keys(inputs);
  const toNamedInputs = (tensors: Tensor[]) =>
    Object.fromEntries(keys.map((key, i) => [key, LIST_INPUTS.includes(key) ? [tensors[i]] : tensors[i]]));
  const benchmarkCase = createOpCase(`kernels/${name} ${label}`, Object.values(inputs), (tf, ...tensors) =>
    tf.engine().runKernel(name, (keys[0] === '0' ? tensors : toNamedInputs(tensors)) as never, attrs as NamedAttrMap),
  );
  return { ...benchmarkCase, skipsCheck: name === 'Multinomial' };
}

const TABLES = [
  listElementwiseKernels,
  listMatrixKernels,
  listLayoutKernels,
  listIndexKernels,
  listStringKernels,
  listConvolutionKernels,
  listConv3dKernels,
  listImageKernels,
];

export const kernelCases: BenchmarkCase[] = Object.entries(SIZES).flatMap(([label, size]) =>
  TABLES.flatMap((table) => table(size)).flatMap((row) =>
    row[0].split(' ').map((name) => createKernelCase(name, label, row)),
  ),
);
