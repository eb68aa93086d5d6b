// Ops on strings, and parsers.
const { bools, bytes, encodeMessage, floats, ints, longs, numberFields, strings } = require('../saved-graphs');

const texts = strings([' Ab, é ', '', 'ß\tΣ😀']);
const numbers = floats([1.5, -0.125, 1e10, Infinity]);

/** Serializes a `tf.train.Example`. Each of `features` is a list of strings, floats or bigints. */
function encodeExample(features) {
  const encodeFeature = (values) => [
    [['string', 'number', 'bigint'].indexOf(typeof values[0]) + 1, values.map((value) => [1, value])],
  ];
  const entries = Object.entries(features).map(([key, values]) => [1, numberFields(key, encodeFeature(values))]);
  return encodeMessage(numberFields(entries));
}

const examples = strings([encodeExample({ a: [1.5, 2], b: [7n, -1n], c: ['x'] }), encodeExample({ b: [3n] })], [2]);
const noStrings = strings([]);
const createDenseAttributes = (type, dims) => ({
  Tdense: [type],
  num_sparse: 0,
  sparse_types: [],
  ragged_value_types: [],
  ragged_split_types: [],
  dense_shapes: [{ dims }],
});
const listDenseInputs = (key, defaultValue) => [
  examples,
  noStrings,
  noStrings,
  strings([key]),
  noStrings,
  [defaultValue],
];

module.exports = [
  ['StringLower', [texts], {}, [strings([' ab, é ', '', 'ß\tΣ😀'])]],
  ['StringUpper', [texts], { encoding: 'utf-8' }, [strings([' AB, É ', '', 'SS\tΣ😀'])]],
  ['StringStrip', [texts], {}, [strings(['Ab, é', '', 'ß\tΣ😀'])]],
  ['StringLength', [texts], { unit: 'UTF8_CHAR' }, [ints([7, 0, 4])]],
  ['Substr', [strings(['héllo', 'ab']), ints([1, -1]), ints([3, 5])], { unit: 'UTF8_CHAR' }, [strings(['éll', 'b'])]],
  ['Substr', [texts, ints(1), ints(1)], {}, /expected pos in .* for string 1, got 1/],
  ['Add', [texts, strings('!')], { T: 'DT_STRING' }, [strings([' Ab, é !', '!', 'ß\tΣ😀!'])]],
  ['StringJoin', [[texts, strings('!')]], { separator: '-' }, [strings([' Ab, é -!', '-!', 'ß\tΣ😀-!'])]],
  [
    'ReduceJoin',
    [
      strings([
        ['a', 'b'],
        ['c', 'd'],
      ]),
      ints([0, 1]),
    ],
    { separator: '/' },
    [strings('a/c/b/d')],
  ],
  [
    'UnsortedSegmentJoin',
    [strings(['a', 'b', 'c']), ints([2, 0, 2]), ints(3)],
    { separator: '+' },
    [strings(['b', '', 'a+c'])],
  ],
  [
    'StringSplitV2',
    [texts, strings('')],
    {},
    [longs([0, 0, 0, 1, 2, 0, 2, 1], [4, 2]), strings(['Ab,', 'é', 'ß', 'Σ😀']), longs([3, 2])],
  ],
  [
    'StringSplitV2',
    [strings(['a,,b,c']), strings(',')],
    { maxsplit: 2 },
    [longs([0, 0, 0, 1, 0, 2], [3, 2]), strings(['a', '', 'b,c']), longs([1, 3])],
  ],
  [
    'StaticRegexReplace',
    [texts],
    { pattern: '(\\w)(b)', rewrite: '$1\\2\\\\\\0' },
    [strings([' $1b\\Ab, é ', '', 'ß\tΣ😀'])],
  ],
  ['StaticRegexReplace', [texts], { pattern: '[\\pL&[]|\\Q,\\E', rewrite: '_' }, [strings([' ___ _ ', '', '_\t_😀'])]],
  ['StaticRegexReplace', [texts], { pattern: '(a)', rewrite: '\\2' }, /expected a group of the pattern/],
  [
    'RegexReplace',
    [texts, strings('\\s'), strings('_')],
    { replace_global: false },
    [strings(['_Ab, é ', '', 'ß_Σ😀'])],
  ],
  ['StaticRegexReplace', [strings(['éx😀'])], { pattern: 'x*', rewrite: '-' }, [strings(['-é-😀-'])]],
  ['StaticRegexFullMatch', [texts], { pattern: '.*é.|' }, [bools([1, 1, 0])]],
  ['StaticRegexFullMatch', [texts], { pattern: 'a)(b' }, /invalid pattern "a\)\(b"/],
  ['StringToHashBucket', [texts], { num_buckets: 1000003 }, [longs([775023, 598820, 392185])]],
  ['StringToHashBucketStrong', [texts], { num_buckets: 1000003, key: [1, 2] }, [longs([504562, 383377, 977768])]],
  ['EncodeBase64', [texts], { pad: true }, [strings(['IEFiLCDDqSA=', '', 'w58JzqPwn5iA'])]],
  ['DecodeBase64', [strings(['Pz8_', 'YQ'])], {}, [strings(['???', 'a'])]],
  ['DecodeBase64', [strings('a+b/')], {}, /expected URL-safe base64/],
  ['AsString', [numbers], {}, [strings(['1.500000', '-0.125000', '10000000000.000000', 'inf'])]],
  ['AsString', [numbers], { shortest: true }, [strings(['1.5', '-0.125', '1e+10', 'inf'])]],
  ['AsString', [numbers], { scientific: true, precision: 1 }, [strings(['1.5e+00', '-1.2e-01', '1.0e+10', 'inf'])]],
  ['AsString', [ints([7, -12])], { width: 4, fill: '0' }, [strings(['0007', '-012'])]],
  [
    'StringFormat',
    [
      [
        floats([
          [0.1, 2, 3],
          [4, 5, 6],
        ]),
        strings('a"'),
      ],
    ],
    { template: '%s and %s', summarize: 1 },
    [strings('[[0.1 ... 3]\n [4 ... 6]] and "a\\""')],
  ],
  ['StringToNumber', [strings([' 1.5', '-2e3'])], {}, [floats([1.5, -2000])]],
  [
    'StringToNumber',
    [strings('3000000000')],
    { out_type: 'DT_INT32' },
    /expected a number of dtype int32, got "3000000000"/,
  ],
  [
    'UnicodeDecodeWithOffsets',
    [strings(['é\t', '😀'])],
    { input_encoding: 'UTF-8', replace_control_characters: true },
    [longs([0, 2, 3]), ints([233, 65533, 128512]), longs([0, 2, 0])],
  ],
  ['UnicodeDecode', [texts], { input_encoding: 'Shift_JIS' }, /UnicodeDecode with input_encoding = 'Shift_JIS'/],
  ['UnicodeEncode', [ints([233, 0xd800, 97]), longs([0, 2, 3])], { output_encoding: 'UTF-8' }, [strings(['é�', 'a'])]],
  [
    'DecodeRaw',
    [strings(['abcd', '1234'])],
    { out_type: 'DT_INT32', little_endian: false },
    [ints([1633837924, 825373492], [2, 1])],
  ],
  ['DecodePaddedRaw', [strings(['a', 'bcd']), ints(2)], { out_type: 'DT_UINT8' }, [bytes([97, 0, 98, 99], [2, 2])]],
  [
    'DecodeCSV',
    [strings(['1,x,"a ""b"", c"', 'NA,y,']), [ints([9]), strings(['z'])]],
    { na_value: 'NA', select_cols: [0, 2] },
    [ints([1, 9]), strings(['a "b", c', 'z'])],
  ],
  ['DecodeCSV', [strings(['1,2']), [ints([9])]], {}, /record 0: expected 1 fields, got 2/],
  [
    'ParseExampleV2',
    listDenseInputs('a', floats([8, 9])),
    createDenseAttributes('DT_FLOAT', [2]),
    [floats([1.5, 2, 8, 9], [2, 2])],
  ],
  [
    'ParseExampleV2',
    listDenseInputs('b', longs(0)),
    createDenseAttributes('DT_INT64', [-1]),
    [longs([7, -1, 3, 0], [2, 2])],
  ],
  [
    'ParseExampleV2',
    listDenseInputs('a', floats([])),
    createDenseAttributes('DT_FLOAT', [2]),
    /feature "a": it is missing from example 1/,
  ],
  [
    'ParseExampleV2',
    listDenseInputs('b', floats(0)),
    createDenseAttributes('DT_FLOAT', []),
    /feature "b": expected float32 values in example 0, got int64/,
  ],
  [
    'ParseExampleV2',
    [examples, noStrings, strings(['b']), noStrings, strings(['c']), []],
    {
      num_sparse: 1,
      sparse_types: ['DT_INT64'],
      ragged_value_types: ['DT_STRING'],
      ragged_split_types: ['DT_INT32'],
      dense_shapes: [],
    },
    [longs([0, 0, 0, 1, 1, 0], [3, 2]), longs([7, -1, 3]), longs([2, 2]), strings(['x']), ints([0, 1, 1])],
  ],
];
