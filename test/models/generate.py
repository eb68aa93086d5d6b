"""Writes the SavedModels in saved/, each with a cases.json of inputs and TensorFlow's outputs.

    python generate.py [GROUP ...]

Run it with tensorflow-cpu 2.19.1 and Keras 3.16. The tests read its results and need no Python.
"""

import json
import pathlib
import sys
import tempfile

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.core.protobuf import saved_model_pb2

ROOT = pathlib.Path(__file__).parent / "saved"
rng = np.random.default_rng(0)
raw = tf.raw_ops


def create_floats(*shape):
    return rng.uniform(-2, 2, shape).round(2).astype("float32")


def create_tokens(*shape):
    ids = rng.integers(1, 20, shape).astype("int32")
    ids[0, -2:] = 0
    return ids


def describe_tensor(value):
    value = np.asarray(value)
    if value.dtype.kind in "OSU":
        flat = [item.decode() if isinstance(item, bytes) else str(item) for item in value.ravel()]
        return {"dtype": "string", "shape": value.shape, "values": flat}
    dtype = {"f": "float32", "b": "bool"}.get(value.dtype.kind, "int32")
    flat = [float(f"{item:.6g}") if dtype == "float32" else int(item) for item in value.ravel()]
    return {"dtype": dtype, "shape": value.shape, "values": flat}


def describe_case(signature, inputs, outputs):
    def describe_all(tensors):
        return {name: describe_tensor(value) for name, value in tensors.items()}

    return {"signature": signature, "inputs": describe_all(inputs), "outputs": describe_all(outputs)}


def strip_and_write_cases(directory, cases):
    """Removes what only Python's loader reads, which is most of a small model's size."""
    file = directory / "saved_model.pb"
    model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    for meta in model.meta_graphs:
        meta.ClearField("object_graph_def")
        meta.meta_info_def.ClearField("stripped_op_list")
        functions = meta.graph_def.library.function
        for function in functions:
            function.ClearField("arg_attr")
            if "traced_save" in function.signature.name:
                function.ClearField("node_def")
        for node in [*meta.graph_def.node, *(node for function in functions for node in function.node_def)]:
            node.attr.pop("_output_shapes", None)
            node.ClearField("experimental_type")
            node.ClearField("experimental_debug_info")
    file.write_bytes(model.SerializeToString(deterministic=True))
    (directory / "fingerprint.pb").unlink(missing_ok=True)
    lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in cases)
    (directory / "cases.json").write_text(f"[\n{lines}\n]\n")


def record_cases(directory, calls):
    """Calls signatures in order on one loaded model."""
    loaded = tf.saved_model.load(str(directory))
    cases = []
    for name, arrays in calls:
        signature = loaded.signatures[name]
        inputs = dict(zip(sorted(signature.structured_input_signature[1]), arrays))
        cases.append(describe_case(name, inputs, signature(**{key: tf.constant(value) for key, value in inputs.items()})))
    strip_and_write_cases(directory, cases)


def export_keras_model(name, shape, dtype, body, samples):
    x = keras.Input(shape, dtype=dtype, name="x")
    model = keras.Model(x, body(x))
    model.set_weights([rng.uniform(0.1, 0.6, w.shape) * (1 if "variance" in w.path else rng.choice([-1, 1], w.shape)) for w in model.weights])
    model.export(str(ROOT / name), verbose=False)
    record_cases(ROOT / name, [("serving_default", [sample]) for sample in samples])


def compose_layers(*steps):
    def body(x):
        for step in steps:
            x = step(x)
        return x

    return body


def apply_attention(x):
    x = layers.Embedding(20, 8, mask_zero=True)(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    x = layers.EinsumDense("...a,ab->...b", 8, activation="gelu")(x)
    return layers.GlobalAveragePooling1D()(x)


def export_keras_models():
    classifier = compose_layers(
        layers.Conv2D(4, 3, strides=2, padding="same"),
        layers.BatchNormalization(),
        layers.Activation("hard_swish"),
        layers.SeparableConv2D(4, 3, depth_multiplier=2, dilation_rate=2, padding="same"),
        layers.Conv2D(6, 3, groups=2, padding="same"),
        layers.Conv2D(12, 2, groups=6),
        layers.Conv2DTranspose(2, 2, strides=2),
        layers.MaxPooling2D(),
        layers.Dropout(0.5),
        layers.Flatten(),
        layers.Dense(5, activation="softmax"),
    )
    export_keras_model("classifier", (8, 8, 2), "float32", classifier, [create_floats(1, 8, 8, 2), create_floats(1, 8, 8, 2), create_floats(2, 8, 8, 2)])
    export_keras_model("attention", (None,), "int32", apply_attention, [create_tokens(2, 5), create_tokens(2, 5), create_tokens(1, 7)])
    recurrent = compose_layers(
        layers.Embedding(20, 4, mask_zero=True),
        layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
        layers.GRU(3),
    )
    export_keras_model("recurrent", (None,), "int32", recurrent, [create_tokens(2, 5), create_tokens(2, 5), create_tokens(1, 7)])
    noisy = compose_layers(layers.RandomFlip(seed=1), lambda x: layers.GaussianNoise(1.0, seed=2)(x, training=True))
    export_keras_model("noisy", (2, 3, 1), "float32", noisy, [np.arange(18, dtype="float32").reshape(3, 2, 3, 1)] * 3)


def compute_collatz(n):
    def step(n, seen):
        return tf.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), seen.write(seen.size(), n)

    return tf.while_loop(lambda n, _: n > 1, step, [n, tf.TensorArray(tf.int32, 0, dynamic_size=True)])[1].stack()


def suppress_boxes(boxes):
    selected = raw.NonMaxSuppressionV5(
        boxes=boxes * 2, scores=boxes[:, 0], max_output_size=6, iou_threshold=0.2, score_threshold=-1.0,
        soft_nms_sigma=0.0, pad_to_max_output_size=True,
    )
    return [*selected, tf.gather(boxes, selected[0]) + 1]


def apply_divergent_ops(x):
    """Ops that TF.js lacks, or defines differently."""
    integers, image = tf.cast(x * 100, tf.int32), tf.reshape(x, [1, 2, 4, 3])
    byte, small = tf.cast(integers, tf.uint8), tf.cast(integers, tf.int8)
    ones, flat = tf.ones([3]), tf.reshape(x, [2, 12])
    return [
        raw.Div(x=integers, y=-7), raw.Mod(x=integers, y=7), raw.TruncateMod(x=x, y=0.7), tf.reduce_mean(integers, 1),
        byte, small, byte + byte, 3 - byte, small * small, tf.reduce_sum(small, 0), tf.math.erfc(x), tf.nn.softsign(x),
        tf.math.multiply_no_nan(1 / (x - x), 0.0), tf.one_hot(integers[0] % 3, 3, 2.0, -1.0, axis=0),
        tf.where(x[0] > 0, x[:4], 9.0), raw.Select(condition=x[0] > 0, x=x[:4], y=-x[:4]),
        tf.quantization.fake_quant_with_min_max_vars(x, -1.1, 1.3, num_bits=4),
        tf.nn.space_to_depth(image, 2), tf.nn.bias_add(image, [1.0, 2.0], "NCHW"),
        raw.FusedBatchNormV3(x=image, scale=ones, offset=ones, mean=[], variance=[]).y,
        tf.nn.conv2d(image, create_floats(2, 2, 3, 2), [1, 2], [[0, 0], [1, 0], [0, 2], [0, 0]]),
        tf.abs(tf.signal.rfft(flat, [16])), tf.signal.irfft(tf.signal.rfft(flat, [9]), [9]),
        tf.signal.irfft(tf.signal.rfft(flat), [8]), tf.einsum("...ab,...bc->...ac", image, create_floats(1, 1, 3, 2)),
        tf.math.unsorted_segment_sum(x, [0, 1, 0, 1, 2, 2], 3), tf.linalg.band_part(x, 1, -1),
        x[tf.constant(1, tf.int64) : tf.constant(2**63 - 1, tf.int64)],
        tf.cast(tf.constant([1.5, 2.5], tf.float16), tf.float32) + x[0, 0], tf.constant(0.5, shape=[6, 4]) * x,
    ]


def apply_ragged_ops(x):
    rows = tf.RaggedTensor.from_row_splits(x[0], [0, 3, 3, 4])
    order = tf.argsort(x[1, :3])
    return [tf.gather(rows, order).to_tensor(9.0), tf.ragged.range(order, 4).values, tf.bitwise.bitwise_and(order, 1)]


def export_ops():
    module = tf.Module()
    module.count = tf.Variable(10, dtype=tf.int64)
    module.unused = [tf.Variable(2**40, dtype=tf.int64), tf.Variable(["text", ""])]
    pairs = tf.lookup.KeyValueTensorInitializer(["one", "two"], tf.constant([1, 2], tf.int64))
    module.table = tf.lookup.StaticHashTable(pairs, -1)
    matrix, number = tf.TensorSpec([None, 4], name="x"), tf.TensorSpec([], tf.int32, name="n")

    def check_values(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 5), ["x is too large"])]):
            return tf.debugging.check_numerics(x + 1, "x is not finite")

    def update_count(n):
        before = module.count.read_value()
        module.count.assign(before * 2 + tf.cast(n, tf.int64))
        return [before, module.count.read_value(), n + 1]

    def add_if_odd(n):
        tf.cond(n % 2 > 0, lambda: module.count.assign_add(1), module.count.read_value)
        return module.count.read_value()

    functions = {
        "divergent_ops": (apply_divergent_ops, tf.TensorSpec([6, 4], name="x")),
        "suppress": (suppress_boxes, matrix),
        "ragged": (apply_ragged_ops, matrix),
        "checked": (check_values, matrix),
        "positive": (lambda x: [tf.boolean_mask(x, x > 0), *tf.unique(tf.sign(x[0])), *tf.math.top_k(x, 2)], matrix),
        "scan": (lambda x: tf.scan(lambda total, row: tf.tanh(total) + row, x), matrix),
        "collatz": (compute_collatz, number),
        "case": (lambda n: tf.switch_case(n, [lambda: n + 10, lambda: n * 20, lambda: -n]), number),
        "add": (lambda n: module.count.assign_add(tf.cast(n, tf.int64)), number),
        "update_count": (update_count, number),
        "add_if_odd": (add_if_odd, number),
        "read": (lambda n: module.count + tf.cast(n, tf.int64), number),
        "look_up": (module.table.lookup, tf.TensorSpec([None], tf.string, name="words")),
        "numbered": (lambda n: {"10": n + 10, "2": n + 2}, number),
        "tail": (lambda n: tf.math.log(tf.math.erfc(tf.range(-2.0, 9.0, 0.5) + tf.cast(n, tf.float32))), number),
        "cube": (lambda n: tf.reduce_prod(tf.fill([3], tf.cast(n, tf.int64))) // 1000, number),
        "scale_to_int64": (lambda n: tf.cast(tf.cast(n, tf.float32) * 1.5, tf.int64), number),
        "count_up": (lambda n: raw.Range(start=0, limit=n, delta=1), number),
        "unsupported": (tf.math.special.spence, matrix),
    }
    signatures = {name: tf.function(body).get_concrete_function(spec) for name, (body, spec) in functions.items()}
    tf.saved_model.save(module, str(ROOT / "ops"), signatures)
    calls = [(name, [create_floats(6, 4)]) for name in ["divergent_ops", "suppress", "ragged", "checked", "positive", "scan"] for _ in range(2)]
    numbers = [("collatz", 6), ("collatz", 3), ("case", 0), ("case", 1), ("case", 7), ("numbered", 1)]
    numbers += [("tail", 0), ("cube", 1290), ("cube", -1290), ("scale_to_int64", -(2**30)), ("count_up", 3), ("count_up", 0)]
    numbers += [("read", 1), ("add", 5), ("read", 1), ("add", 5), ("read", 1)]
    numbers += [(name, n) for name in ["update_count", "add_if_odd"] for n in [2, 2, 1, 3]] + [("read", 0)]
    calls += [(name, [np.int32(n)]) for name, n in numbers]
    record_cases(ROOT / "ops", calls + [("look_up", [["two", "three", "one"]]), ("look_up", [["", "one", "one"]])])


def export_version_1():
    """Loops of Switch and Merge, one inside another, with a TensorArray and a reference variable."""
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        x, n = v1.placeholder(tf.float32, [None, 3]), v1.placeholder(tf.int32, [])
        weight = v1.Variable(create_floats(3), use_resource=False)

        def iterate_row(row):
            def step(i, y):
                return i + 1, v1.cond(i % 2 > 0, lambda: y * weight, lambda: y + 1)

            return v1.while_loop(lambda i, _: i < n, step, [0, row])[1]

        fixed = v1.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y) + x), [0, x])[1]
        inputs = {"n": n, "x": x}
        outputs = {"fixed": fixed, "nested": v1.cond(n >= 0, lambda: v1.map_fn(iterate_row, x), lambda: -x)}
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(ROOT / "version-1"), inputs, outputs)
        feeds = [{"n": np.int32(count), "x": create_floats(2, 3)} for count in [3, 0, -1, 4]]
        cases = [describe_case("serving_default", feed, session.run(outputs, {inputs[key]: feed[key] for key in feed})) for feed in feeds]
    strip_and_write_cases(ROOT / "version-1", cases)


def export_functions(name, functions, failing_functions={}, resource=None):
    """Saves each `(function, argument)` as a signature. Only `functions` are run, and get a case."""
    signatures = {
        key: tf.function(function).get_concrete_function(tf.TensorSpec.from_tensor(tf.constant(argument), "x"))
        for key, (function, argument) in {**functions, **failing_functions}.items()
    }
    module = tf.Module()
    module.resource = resource
    tf.saved_model.save(module, str(ROOT / name), signatures)
    record_cases(ROOT / name, [(key, [argument]) for key, (_, argument) in functions.items()])


def export_edge_cases():
    """Arguments for which an obvious implementation differs from TensorFlow."""

    def look_up_uninitialized(x):
        table = raw.HashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, shared_name="empty")
        return raw.LookupTableFindV2(table_handle=table, keys=x, default_value=-1)

    int32_min = -(2**31)
    divisors = tf.constant([[3], [-7], [2], [int32_min]])
    export_functions("edge-cases", {
        "range_length": (lambda x: [tf.size(tf.range(0.0, x, step)) for step in [0.01, 0.1, 0.04, 1 / 3]], 1.0),
        "range_values": (lambda x: tf.range(x, 0.0, -0.1), 0.9),
        "channel_pool": (lambda x: tf.nn.max_pool2d(x, [1, 1, 1, 3], [1, 1, 1, 3], "VALID"), create_floats(2, 2, 1, 6)),
        "truncation": (lambda x: [op(x=x, y=divisors) for op in [raw.TruncateMod, raw.TruncateDiv, raw.Mod, raw.Div]], [int32_min, 2**31 - 1, -6, 7, 0]),
    }, {"uninitialized_table": (look_up_uninitialized, 1)})


def export_dtypes():
    """Results that are wrong if a tensor is computed in another dtype than its own."""

    def split_digits(x):
        return tf.stack([x // 10**12, x // 10**6 % 10**6, x % 10**6])

    def to_parts(z):
        return tf.stack([tf.math.real(z), tf.math.imag(z)])

    def compute_int64(x):
        big = x * 3_000_000_019
        results = [big, tf.reduce_sum(big), tf.reduce_mean(big), tf.cumsum(big), tf.maximum(big, 2**40), tf.abs(big)]
        results += [raw.TruncateMod(x=big, y=10**10), tf.range(big[0], big[0] + 3), tf.pad(big, [[1, 0]], constant_values=2**40)]
        results += [tf.matmul(big[None], x[:, None] % 7), tf.math.top_k(big, 2).values, tf.unique(tf.concat([big, big], 0)).y]
        results += [tf.argmax(big) + 2**40, tf.shape(x, tf.int64) * 2**40, tf.where(big > 0) * 2**40, tf.gather(big, x % 3)]
        return [*map(split_digits, results), tf.one_hot(x * 0 + 2**32 + 1, 3), tf.equal(big, big + 2**32)]

    def compute_float64(x):
        near_one = 1 + x * 1e-10
        image = tf.reshape(near_one, [1, 2, 2, 1])
        results = [near_one, tf.reduce_mean(near_one), tf.sqrt(near_one), tf.exp(x * 1e-10), tf.reduce_prod(near_one)]
        results += [tf.matmul(near_one[None], x[:, None] * 0 + 0.25), tf.nn.avg_pool2d(image, 2, 1, "VALID")]
        results += [tf.nn.conv2d(image, tf.constant(0.5, tf.float64, [1, 2, 1, 1]), 1, "VALID"), tf.nn.softmax(x * 1e-10) * 4]
        results += [tf.math.erfc(x * 1e-10), tf.nn.leaky_relu(near_one), tf.nn.softsign(near_one) * 2]
        return [(result - 1) * 1e10 for result in results]

    def compute_complex(x):
        z = tf.complex(x, x[::-1])
        product = raw.BatchMatMulV2(x=z[None], y=z[None], adj_x=True)
        results = [z * z, 1 / z, tf.exp(z) - z, tf.math.conj(z), tf.reduce_sum(z), product, tf.complex(x, 1.0)]
        return [*map(to_parts, results), raw.EuclideanNorm(input=x, axis=0), tf.abs(z)]

    def look_up_wide_keys(x):
        return table.lookup(x * 2**32 + 1)

    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(tf.constant([1, 2**32 + 1], tf.int64), [10, 20]), -1)
    export_functions("dtypes", {
        "int64": (compute_int64, np.int64([2_000_000, -5, 7])),
        "float64": (compute_float64, np.float64([1, -2, 3, 4])),
        "float16": (lambda x: [(x + 2048) - 2048, tf.cast(tf.cast(x, tf.float32) * 1000.1, tf.float16)], np.float16([0.5, 3, 7])),
        "uint8": (lambda x: [x + x, tf.reduce_mean(x), tf.reduce_max(x), tf.bitwise.bitwise_or(x, 1)], np.uint8([200, 250, 7])),
        "uint64": (lambda x: [(x - 2) // 2**60, tf.cast(tf.cast(x, tf.uint32) - 2, tf.int64) // 2**20], np.uint64([1, 2])),
        "complex64": (compute_complex, create_floats(3)),
        "sign": (lambda x: tf.math.is_nan(tf.sign(tf.sqrt(x))), [-1.0, 4.0]),
        "table": (look_up_wide_keys, np.int64([0, 1, 2])),
    }, {"wide_output": (lambda x: x * 2**31, np.int64(1))}, table)


def export_attributes():
    """Attributes with values other than their defaults. Those of the second group are not supported."""

    def apply_output_types(x):
        image = tf.reshape(x, [1, 2, 3, 1])
        indices = [
            tf.argmin(x, output_type=tf.int32) + 1, tf.size(x, tf.int64) + tf.constant(1, tf.int64),
            tf.unique(x, tf.int64).idx, raw.TopKV2(input=x, k=2, index_type=tf.int64).indices,
            raw.LowerBound(sorted_inputs=tf.sort(x)[None], values=x[None], out_type=tf.int64),
            raw.ListDiff(x=x, y=x[:2], out_idx=tf.int64).idx, tf.nn.max_pool_with_argmax(image, 2, 1, "SAME").argmax,
        ]
        # A stored int64 has the high bits that an index of the wrong dtype would lose.
        return indices[:2] + [index * 2**32 // 2**31 for index in indices[2:]]

    def multiply_bytes(x):
        matrix = tf.cast(x * 60, tf.int8)[None]
        return tf.matmul(matrix, matrix, transpose_b=True, output_type=tf.int32)

    image, ones = create_floats(2, 4, 4, 2), [1] * 4
    export_functions("attributes", {
        "output_types": (apply_output_types, create_floats(6)),
        "matmul_output_type": (multiply_bytes, create_floats(6)),
        "incompatible_shapes": (lambda x: [op(x=x, y=x[:2], incompatible_shape_error=False) for op in [raw.Equal, raw.NotEqual]], create_floats(3)),
        "reversed_clip": (lambda x: raw.ClipByValue(t=x, clip_value_min=1.0, clip_value_max=-1.0), create_floats(3)),
        "explicit_pool_padding": (lambda x: tf.nn.max_pool2d(x, 2, 2, [[0, 0], [1, 0], [0, 1], [0, 0]]), image),
        "unique_without_axis": (lambda x: raw.UniqueV2(x=x, axis=tf.zeros([0], tf.int32)).y, [1.0, 2.0, 1.0]),
        "regex_groups": (lambda x: tf.strings.regex_replace(x, "(a+)(b)", r"\2\1$1", replace_global=False), ["aabab"]),
        "string_padding": (lambda x: tf.pad(x, [[1, 1]], constant_values="-"), ["a"]),
    }, {
        "batch_pool": (lambda x: raw.MaxPool(input=x, ksize=[2, 1, 1, 1], strides=ones, padding="VALID"), image),
        "channel_average": (lambda x: raw.AvgPool(value=x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"), image),
        "batch_stride": (lambda x: raw.Conv2D(input=x, filter=create_floats(1, 1, 2, 1), strides=[2, 1, 1, 1], padding="VALID"), image),
        "truncating_cast": (lambda x: raw.Cast(x=x, DstT=tf.float16, Truncate=True), image),
        "ignored_indices": (lambda x: raw.GatherNd(params=x, indices=[[9]], bad_indices_policy="IGNORE"), image),
        "complex128": (lambda x: tf.abs(tf.complex(x, x)), np.float64([1])),
        "float64_fft": (lambda x: tf.signal.irfft(tf.signal.rfft(x)), np.float64([1, 2])),
    })


def export_table_without_main_op():
    """A TensorFlow 1 graph whose table is initialized only by the collection `table_initializer`."""
    v1, directory = tf.compat.v1, ROOT / "table-without-main-op"
    with tf.Graph().as_default(), v1.Session() as session:
        keys = v1.placeholder(tf.string, [None])
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.5, 2.5]), -1.0)
        values = table.lookup(keys)
        v1.saved_model.simple_save(session, str(directory), {"keys": keys}, {"values": values})
    record_cases(directory, [("serving_default", [["b", "c", "a"]])])


def export_partitioned_variable():
    """A TensorFlow 1 graph whose checkpoint stores a variable in three slices, and whose vocabulary is an asset."""
    v1, directory = tf.compat.v1, ROOT / "partitioned"
    with tempfile.TemporaryDirectory() as source, tf.Graph().as_default(), v1.Session() as session:
        vocabulary = pathlib.Path(source, "words.txt")
        vocabulary.write_text("".join(f"word{index}\n" for index in range(200)))
        index = tf.lookup.TextFileIndex
        initializer = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
        words = v1.placeholder(tf.string, [None])
        weights = v1.get_variable("weights", [200, 2], initializer=v1.random_uniform_initializer(seed=1), partitioner=lambda shape, dtype: [3, 1])
        rows = tf.gather(weights, v1.lookup.StaticHashTable(initializer, 0).lookup(words))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(directory), {"words": words}, {"rows": rows})
        session.run(v1.tables_initializer())
        keys = ["word199", "word70", "other"]
        cases = [describe_case("serving_default", {"words": keys}, {"rows": session.run(rows, {words: keys})})]
    strip_and_write_cases(directory, cases)


# The last one disables TensorFlow 2's control flow. Remove a model's directory before writing it again.
GROUPS = {
    "keras": export_keras_models,
    "ops": export_ops,
    "edge-cases": export_edge_cases,
    "dtypes": export_dtypes,
    "attributes": export_attributes,
    "table-without-main-op": export_table_without_main_op,
    "partitioned": export_partitioned_variable,
    "version-1": export_version_1,
}
for group in sys.argv[1:] or GROUPS:
    rng = np.random.default_rng(0)
    GROUPS[group]()
