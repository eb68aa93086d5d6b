// Ops that resample images and adjust their colors.
const { floats, ints } = require('../saved-graphs');

const image = floats([0, 1, 4, 9, 3, 8, 2, 6, 7, 5, 1, 0], [1, 3, 4, 1]);
const colors = floats([0.9, 0.2, 0.4, 0.1, 0.5, 0.3], [1, 2, 3]);
const size = ints([2, 3]);
const listScaleInputs = () => [image, size, floats([0.5, 0.75]), floats([0.25, 0])];

module.exports = [
  ['ResizeBicubic', [image, size], {}, [floats([0, 1.77713, 7.59411, 5.28125, 5.44893, 1.95236], [1, 2, 3, 1])]],
  ['ResizeBicubic', [image, size], { align_corners: true }, [floats([0, 2.125, 9, 7, 2.90625, 0], [1, 2, 3, 1])]],
  [
    'ResizeBicubic',
    [image, size],
    { half_pixel_centers: true },
    [floats([0.686179, 2.83029, 8.0146, 6.29021, 3.40237, 1.03107], [1, 2, 3, 1])],
  ],
  ['ResizeArea', [image, size], {}, [floats([1.58333, 3.33333, 6.83333, 5.75, 3.66667, 1.83333], [1, 2, 3, 1])]],
  ['ResizeArea', [image, ints([0, 1])], {}, /cannot resize/],
  [
    'ScaleAndTranslate',
    listScaleInputs(),
    {},
    [floats([1.85657, 3.31335, 6.66579, 6.12889, 3.74092, 1.57206], [1, 2, 3, 1])],
  ],
  [
    'ScaleAndTranslate',
    listScaleInputs(),
    { kernel_type: 'gaussian', antialias: false },
    [floats([0.665684, 2.79801, 7.62422, 6.28004, 3.23841, 0.799492], [1, 2, 3, 1])],
  ],
  [
    'ScaleAndTranslate',
    listScaleInputs(),
    { kernel_type: 'box' },
    [floats([1, 3.33333, 8, 5.66667, 3.66667, 2], [1, 2, 3, 1])],
  ],
  [
    'ScaleAndTranslate',
    listScaleInputs(),
    { kernel_type: 'triangle' },
    [floats([1.7, 3.33333, 6.6, 5.76667, 3.66667, 1.8], [1, 2, 3, 1])],
  ],
  [
    'ScaleAndTranslate',
    listScaleInputs(),
    { kernel_type: 'keyscubic' },
    [floats([1.69675, 3.32256, 6.75954, 5.95854, 3.71014, 1.69227], [1, 2, 3, 1])],
  ],
  [
    'ScaleAndTranslate',
    listScaleInputs(),
    { kernel_type: 'mitchellcubic' },
    [floats([2.04718, 3.43073, 6.26732, 5.60907, 3.70576, 2.07469], [1, 2, 3, 1])],
  ],
  [
    'ExtractImagePatches',
    [image],
    { ksizes: [1, 2, 2, 1], strides: [1, 2, 3, 1], rates: [1, 1, 2, 1], padding: 'SAME' },
    [floats([0, 1, 0, 8, 4, 0, 2, 0, 0, 5, 0, 0, 1, 0, 0, 0], [1, 2, 2, 4])],
  ],
  ['RGBToHSV', [colors], {}, [floats([0.952381, 0.777778, 0.9, 0.416667, 0.8, 0.5], [1, 2, 3])]],
  ['HSVToRGB', [colors], {}, [floats([0.4, 0.32, 0.368, 0.3, 0.24, 0.15], [1, 2, 3])]],
  ['AdjustHue', [colors, floats(-0.3)], {}, [floats([0.2, 0.26, 0.9, 0.5, 0.38, 0.1], [1, 2, 3])]],
  ['AdjustSaturation', [colors, floats(0.5)], {}, [floats([0.9, 0.55, 0.65, 0.3, 0.5, 0.4], [1, 2, 3])]],
  ['AdjustContrastv2', [colors, floats(2)], {}, [floats([1.3, 0.05, 0.45, -0.3, 0.65, 0.25], [1, 2, 3])]],
];
