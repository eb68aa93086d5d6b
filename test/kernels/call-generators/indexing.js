// Calls of image, gather, scatter, sparse, ragged and string kernels.
const { runKernel, tf } = require('../support');
const {
  forEachOp,
  pickAxis,
  createImages,
  pickSmallInts,
  pickSortedInts,
  createIntVector,
  createRowSplits,
  createIndices,
  withGradients,
  createBoxes,
} = require('./helpers');

const images = {
  ...forEachOp('resizeBilinear resizeNearestNeighbor', (name) => (rng) => {
    // Sizes that divide exactly leave no nearest pixel to rounding.
    const [side, size] = [rng.size(), rng.list(2, () => 2 ** rng.int(0, 5))];
    const resize = (x) => tf.image[name](x, size);
    return [
      withGradients(rng, resize, rng.floats([1, side, side, 3])),
      tf.image[name](createImages(rng), size, false, true),
      tf.image[name](
        createImages(rng),
        size.map((n) => n + 1),
        true,
      ),
    ];
  }),
  cropAndResize: (rng, x = createImages(rng)) =>
    tf.image.cropAndResize(
      x,
      createBoxes(rng, 3),
      rng.ints([3], 0, x.shape[0] - 1),
      [rng.size(), rng.size()],
      rng.pick(['bilinear', 'nearest']),
      5,
    ),
  flipLeftRight: (rng) => tf.image.flipLeftRight(createImages(rng)),
  rotateWithOffset: (rng) =>
    tf.image.rotateWithOffset(
      createImages(rng, rng.int(3, 4)),
      6 * rng.uniform(),
      rng.pick([9, [1, 2, 3]]),
      rng.pick([0.5, [0.2, 0.7]]),
    ),
  transform: (
    rng,
    x = rng.floats([1, rng.size(2), rng.size(2), 3]),
    eighths = rng.ints([1, 6], -16, 16).toFloat().div(8),
  ) =>
    tf.image.transform(
      x,
      eighths.add([0, 0, 1 / 16, 0, 0, 1 / 16]).pad([
        [0, 0],
        [0, 2],
      ]),
      rng.pick(['nearest', 'bilinear']),
      rng.pick(['constant', 'reflect', 'wrap', 'nearest']),
      3,
      [rng.size(), rng.size()],
    ),
  nonMaxSuppression: (
    rng,
    count = rng.size(),
    inputs = [createBoxes(rng, count), rng.floats([count], 0, 1), rng.int(1, 30)],
  ) => [
    tf.image.nonMaxSuppression(...inputs, 0.3, 0.2),
    tf.image.nonMaxSuppressionPadded(...inputs, 0.3, 0.2, rng.chance()),
    tf.image.nonMaxSuppressionWithScore(...inputs, 1, 0.2, 0.5),
  ],
};

const indexed = {
  gather: (rng, x = rng.floats(), axis = pickAxis(rng, x), indices = rng.ints([rng.size()], 0, x.shape[axis] - 1)) =>
    withGradients(rng, (x) => x.gather(indices, axis), x),
  batchedGather: (rng, x = rng.numbers(rng.shape(4)), axis = rng.int(1, 3)) =>
    tf.gather(x, rng.ints([x.shape[0], 2, 3], 0, x.shape[axis] - 1), axis, 1),
  gatherND: (rng, x = rng.numbers()) =>
    tf.gatherND(x, createIndices(rng, rng.size(), x.shape.slice(0, rng.int(1, x.rank)))),
  scatter: (rng, x = rng.floats(), depth = rng.int(1, x.rank), count = rng.size()) => {
    const [indices, updates] = [
      createIndices(rng, count, x.shape.slice(0, depth)),
      rng.floats([count, ...x.shape.slice(depth)]),
    ];
    return [tf.scatterND(indices, updates, x.shape), tf.tensorScatterUpdate(x, indices, updates)];
  },
  sparseToDense: (rng, shape = rng.shape()) =>
    tf.sparseToDense(createIndices(rng, 5, shape), rng.floats(rng.pick([[], [5]])), shape, 2),
  unsortedSegmentSum: (rng, x = rng.floats()) => tf.unsortedSegmentSum(x, rng.ints([x.shape[0]], -1, 3), 4),
  bincount: (rng, x = rng.ints(rng.shape(2), 0, 9)) => [
    tf.bincount(x.flatten(), rng.numbers(rng.pick([[0], [x.size]])), 7),
    tf.denseBincount(x, rng.floats(rng.pick([[0], x.shape])), 7, rng.chance()),
  ],
};

const irregular = {
  sparseFillEmptyRows: (rng, shape = rng.shape(2)) =>
    tf.sparse.sparseFillEmptyRows(createIndices(rng, 4, shape), rng.floats([4]), createIntVector(shape), 9),
  sparseReshape: (rng, shape = rng.shape(3)) =>
    tf.sparse.sparseReshape(createIndices(rng, 4, shape), createIntVector(shape), createIntVector([shape[1], -1])),
  ...forEachOp(
    'sparseSegmentSum sparseSegmentMean',
    (name) =>
      (rng, x = rng.floats(), count = rng.size()) =>
        tf.sparse[name](x, rng.ints([count], 0, x.shape[0] - 1), createIntVector(pickSortedInts(rng, count, 5))),
  ),
  raggedRange: (rng, rows = rng.size()) =>
    tf.raggedRange(rng.ints([rows]), rng.ints(rng.pick([[], [rows]])), tf.scalar(rng.pick([-2, 1, 3]), 'int32')),
  raggedGather: (rng, [outer, inner, count] = [rng.size(), rng.size(), rng.size()]) =>
    tf.raggedGather(
      [createRowSplits(rng, outer, inner), createRowSplits(rng, inner, count)],
      rng.floats([count, 2]),
      rng.ints(pickSmallInts(rng, rng.int(0, 2)), 0, outer - 1),
      2,
    ),
  raggedTensorToTensor: (
    rng,
    [outer, inner, count] = [rng.size(), rng.size(), rng.size()],
    shape = rng.list(3, () => rng.pick([-1, 2, 5])),
  ) => [
    tf.raggedTensorToTensor(
      createIntVector(shape),
      rng.floats([count]),
      7,
      [createRowSplits(rng, outer, inner), createRowSplits(rng, inner, count)],
      ['ROW_SPLITS', 'ROW_SPLITS'],
    ),
    tf.raggedTensorToTensor(
      createIntVector([-1, shape[0], 2]),
      rng.floats([count, 2]),
      7,
      [tf.scalar(4, 'int32'), createIntVector(pickSortedInts(rng, count, 3))],
      ['FIRST_DIM_SIZE', 'VALUE_ROWIDS'],
    ),
  ],
  stringNGrams: (rng, count = rng.size()) =>
    tf.string.stringNGrams(
      rng.strings([count]),
      createRowSplits(rng, 3, count),
      '|',
      pickSmallInts(rng, 2),
      '<',
      '>>',
      rng.int(-1, 2),
      rng.chance(),
    ),
  stringSplit: (rng) => tf.string.stringSplit(rng.strings([rng.size()]), rng.pick(['', ' ', ' ,']), rng.chance()),
  stringToHashBucketFast: (rng) =>
    tf.string.stringToHashBucketFast(
      rng.list(
        rng.size(),
        () =>
          rng.list(rng.pick([rng.int(0, 70), 64 * rng.int(1, 4), rng.int(65, 300)]), () => rng.pick('abc~')).join('') +
          rng.pick(['', '', 'é']),
      ),
      rng.pick([7, 2 ** 31 - 1]),
    ),
  staticRegexReplace: (rng) =>
    runKernel(
      'StaticRegexReplace',
      { x: rng.strings() },
      {
        pattern: rng.pick(['(a)(b)?', '^(\\w+)', '(?<gap>\\s)|\\d']),
        rewrite: rng.pick(['', '[$&]', '$1x$$', '$9$']),
        replaceGlobal: rng.chance(),
      },
    ),
};

module.exports = { ...images, ...indexed, ...irregular };
