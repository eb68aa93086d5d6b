// Ops that select, reorder, count and combine elements, and the ops on sparse tensors.
const { bools, bytes, floats, ints, longs, strings } = require('../saved-graphs');

const matrix = floats([
  [1, -2, 3],
  [4, 0.5, -6],
]);
const vector = floats([3, -1, 4, 1.5]);
const sortedIds = ints([0, 0, 2, 2]);
const sparse = [
  longs([
    [1, 2],
    [0, 1],
    [1, 0],
  ]),
  floats([1, 2, 3]),
  longs([2, 3]),
];
const logits = floats([[[2, 0, 1]], [[1.5, 1, 0]], [[0, 1, 3]], [[2, 1.75, 0]]]);

module.exports = [
  ['TensorScatterAdd', [vector, ints([[1], [1]]), floats([5, 7])], {}, [floats([3, 11, 4, 1.5])]],
  ['TensorScatterSub', [vector, ints([[1], [1]]), floats([5, 7])], {}, [floats([3, -13, 4, 1.5])]],
  ['TensorScatterMin', [matrix, ints([[1]]), floats([[0, 2, -9]])], {}, [floats([1, -2, 3, 0, 0.5, -9], [2, 3])]],
  ['TensorScatterMax', [vector, ints([[4]]), floats([5])], {}, /4/],
  [
    'TensorStridedSliceUpdate',
    [matrix, ints([0, 0]), ints([2, 3]), ints([1, 2]), floats([7, 8])],
    { shrink_axis_mask: 1 },
    [floats([7, -2, 8, 4, 0.5, -6], [2, 3])],
  ],
  ['SegmentMax', [vector, sortedIds], {}, [floats([3, 0, 4])]],
  ['SegmentMean', [vector, sortedIds], {}, [floats([1, 0, 2.75])]],
  ['SegmentProd', [vector, sortedIds], {}, [floats([-3, 1, 6])]],
  ['UnsortedSegmentMin', [ints([5, 2, 7]), ints([1, 1, -1]), ints(2)], {}, [ints([2147483647, 2])]],
  ['SparseSegmentSqrtN', [vector, ints([3, 0, 1, 1]), sortedIds], {}, [floats([3.18198, 0, -1.41421])]],
  ['ReverseSequence', [matrix, longs([2, 3])], { seq_dim: 1 }, [floats([-2, 1, 3, -6, 0.5, 4], [2, 3])]],
  ['Roll', [matrix, ints([1, -4]), ints([0, 1])], {}, [floats([0.5, -6, 4, -2, 3, 1], [2, 3])]],
  ['DynamicPartition', [vector, ints([1, 0, 1, 1])], { num_partitions: 2 }, [floats([-1]), floats([3, 4, 1.5])]],
  ['DynamicPartition', [vector, sortedIds], { num_partitions: 2 }, /expected partitions in \[0, 2\), got 2/],
  [
    'DynamicStitch',
    [
      [ints([2, 0]), ints([1, 2])],
      [floats([1, 2]), floats([3, 4])],
    ],
    {},
    [floats([2, 3, 4])],
  ],
  ['Bitcast', [ints([258])], { T: 'DT_INT32', type: 'DT_UINT8' }, [bytes([2, 1, 0, 0], [1, 4])]],
  ['Bucketize', [floats([-1, 0, 2, NaN])], { boundaries: [-0.5, 0.5] }, [ints([0, 1, 2, 2])]],
  ['HistogramFixedWidth', [vector, floats([0, 4]), ints(2)], {}, [ints([2, 2])]],
  ['UniqueWithCounts', [ints([4, 1, 4])], {}, [ints([4, 1]), ints([0, 1, 0]), ints([2, 1])]],
  ['InvertPermutation', [ints([2, 0, 1])], {}, [ints([1, 2, 0])]],
  ['UnravelIndex', [ints([5, 1]), ints([2, 3])], {}, [ints([1, 0, 2, 1], [2, 2])]],
  ['InTopKV2', [matrix, ints([0, 2]), ints(2)], {}, [bools([1, 0])]],
  ['NthElement', [matrix, ints(0)], { reverse: true }, [floats([3, 4])]],
  ['SparseReorder', sparse, {}, [longs([0, 1, 1, 0, 1, 2], [3, 2]), floats([2, 3, 1])]],
  ['SparseReorder', [longs([[2, 0]]), floats([1]), longs([2, 3])], {}, /the index \[2, 0\] is out of bounds/],
  [
    'SparseConcat',
    [
      [longs([[1]]), longs([[0]])],
      [floats([1]), floats([2])],
      [longs([3]), longs([2])],
    ],
    { concat_dim: 0 },
    [longs([1, 3], [2, 1]), floats([1, 2]), longs([5])],
  ],
  ['SparseSlice', [...sparse, longs([0, 1]), longs([1, 9])], {}, [longs([0, 0], [1, 2]), floats([2]), longs([1, 2])]],
  ['SparseTensorDenseMatMul', [...sparse, matrix], { adjoint_b: true }, [floats([-4, 1, 6, 6], [2, 2])]],
  ['SparseTensorDenseAdd', [...sparse, matrix], {}, [floats([1, 0, 3, 7, 0.5, -5], [2, 3])]],
  ['SparseDenseCwiseMul', [...sparse, floats([2, 3, 4])], {}, [floats([4, 6, 6])]],
  ['SparseReduceSum', [...sparse, ints([1])], {}, [floats([2, 4])]],
  [
    'RaggedTensorToSparse',
    [[longs([0, 1, 1, 4])], vector],
    {},
    [longs([0, 0, 2, 0, 2, 1, 2, 2], [4, 2]), floats([3, -1, 4, 1.5]), longs([3, 3])],
  ],
  ['RaggedBincount', [longs([0, 1, 4]), sortedIds, ints(3), floats([])], {}, [floats([1, 0, 0, 1, 0, 2], [2, 3])]],
  [
    'SparseCrossV2',
    [[], [], [], [strings([['a', 'b']]), longs([[1]])], strings('-')],
    {},
    [longs([0, 0, 0, 1], [2, 2]), strings(['a-1', 'b-1']), longs([1, 2])],
  ],
  [
    'SparseCross',
    [[], [], [], [strings([['a', 'b']]), longs([[1]])]],
    { hashed_output: true, num_buckets: 1000, hash_key: 5, out_type: 'DT_INT64', internal_type: 'DT_INT64' },
    [longs([0, 0, 0, 1], [2, 2]), longs([728, 272]), longs([1, 2])],
  ],
  [
    'CTCGreedyDecoder',
    [logits, ints([4])],
    { merge_repeated: true },
    [longs([0, 0, 0, 1], [2, 2]), longs([0, 0]), longs([1, 2]), floats([-8.5], [1, 1])],
  ],
  [
    'CTCBeamSearchDecoder',
    [logits, ints([4])],
    { beam_width: 3, top_paths: 2, merge_repeated: false },
    [
      longs([0, 0, 0, 1], [2, 2]),
      longs([0, 0, 0, 1], [2, 2]),
      longs([0, 1]),
      longs([0, 0]),
      longs([1, 2]),
      longs([1, 2]),
      floats([-1.33246, -1.36648], [1, 2]),
    ],
  ],
  ['CTCGreedyDecoder', [logits, ints([5])], {}, /expected 1 sequence lengths of at most 4, got \[5\]/],
];
