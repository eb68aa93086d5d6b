//! The ops of the `com.microsoft` domain, and 4-bit weights.

use super::encoder::*;
use tenrec_core::DType;
use tenrec_engine::Value;
use tenrec_model::Result;

const INT4: i64 = 22;

/// Runs one node with integer `attributes`. `None` among `inputs` is an omitted one.
fn run_op(
    op_type: &str,
    attributes: &[(&str, i64)],
    inputs: &[Option<&Value>],
    outputs: &str,
) -> Result<Vec<Vec<f32>>> {
    let names =
        Vec::from_iter(inputs.iter().zip(0..).map(|(x, index)| x.map_or(String::new(), |_| format!("x{index}"))));
    let node = encode_node(op_type, &names.join(","), outputs).bytes(7, "com.microsoft").int_attributes(attributes);
    let list_present = |names: &str| Vec::from_iter(names.split(',').filter(|name| !name.is_empty())).join(",");
    let graph = encode_graph(&list_present(&names.join(",")), &[node], &[], &list_present(outputs));
    run_model(&load_model(&encode_model(21, graph))?, &Vec::from_iter(inputs.iter().flatten().copied().cloned()))
}

/// Returns the output of a node without omitted inputs.
fn run_simple_op(op_type: &str, attributes: &[(&str, i64)], inputs: &[&Value]) -> Vec<f32> {
    run_op(op_type, attributes, &Vec::from_iter(inputs.iter().copied().map(Some)), "y").unwrap().remove(0)
}

fn create_zeros(shape: &[usize]) -> Value {
    RUNTIME.full(0, shape, DType::Float32).unwrap()
}

fn create_int32s(shape: &[usize], elements: &[i32]) -> Value {
    create_ints(shape, elements, DType::Int32)
}

fn create_bytes(shape: &[usize], elements: &[i32]) -> Value {
    create_ints(shape, elements, DType::Uint8)
}

#[test]
fn computes_the_gelu_family() {
    let (x, half) = (create_floats(&[1], &[1.0]), create_floats(&[1], &[0.5]));
    assert_close(&run_simple_op("Gelu", &[], &[&x]), &[0.84134]);
    assert_close(&run_simple_op("BiasGelu", &[], &[&half, &half]), &[0.84134]);
    assert_close(&run_simple_op("FastGelu", &[], &[&half, &half]), &[0.84119]);
    assert_close(&run_simple_op("QuickGelu", &[], &[&x]), &[0.84580]);
}

#[test]
fn normalizes_residual_sums_and_embeddings() {
    let [x, skip, scale, offset, bias] =
        [[1.0, 2.0], [1.0, 1.0], [2.0, 3.0], [0.5, 0.0], [1.0, 1.0]].map(|x| create_floats(&[2], &x));
    let outputs =
        run_op("SkipLayerNormalization", &[], &[&x, &skip, &scale, &offset, &bias].map(Some), "y,,,sum").unwrap();
    assert_close(&outputs.concat(), &[-1.5, 3.0, 3.0, 4.0]);
    let rms = 12.5f32.sqrt();
    assert_close(
        &run_simple_op("SkipSimplifiedLayerNormalization", &[], &[&x, &skip, &scale, &bias]),
        &[6.0 / rms, 12.0 / rms],
    );

    let (ids, mask) = (create_int32s(&[1, 2], &[1, 0]), create_int32s(&[1, 2], &[1, 0]));
    let [words, positions] = [[1.0, 0.0, 0.0, 2.0], [10.0, 10.0, 20.0, 20.0]].map(|x| create_floats(&[2, 2], &x));
    let inputs = [Some(&ids), None, Some(&words), Some(&positions), None, Some(&scale), Some(&offset), Some(&mask)];
    let outputs = run_op("EmbedLayerNormalization", &[], &inputs, "y,lengths,sum").unwrap();
    assert_close(&outputs.concat(), &[-1.5, 3.0, 2.5, -3.0, 1.0, 10.0, 12.0, 21.0, 20.0]);
}

#[test]
fn unpacks_weights_in_blocks() {
    // The row has the elements 1 to 5, in blocks of 4 that have the zero points 1 and 2.
    let (bytes, zero_points) = (create_bytes(&[1, 2, 2], &[0x21, 0x43, 0x05, 0x00]), create_bytes(&[1], &[0x21]));
    let (x, scales) = (create_floats(&[5], &[1.0, 1.0, 1.0, 10.0, 100.0]), create_floats(&[2], &[1.0, 0.5]));
    let attributes = [("K", 5), ("N", 1), ("block_size", 4), ("bits", 4)];
    assert_eq!(run_simple_op("MatMulNBits", &attributes, &[&x, &bytes, &scales, &zero_points]), [183.0]);
    assert_eq!(run_simple_op("MatMulNBits", &attributes, &[&x, &bytes, &scales]), [-208.0]);
    assert_error(run_op("MatMulNBits", &attributes, &[&x, &bytes, &x].map(Some), "y"), "scales");

    let inputs = [bytes.reshape(&[2, 2]).unwrap(), create_int32s(&[], &[-1]), scales.reshape(&[2, 1]).unwrap()];
    assert_eq!(
        run_simple_op("GatherBlockQuantized", &[("block_size", 4)], &inputs.each_ref()),
        [-1.5, -4.0, -4.0, -4.0]
    );
}

#[test]
fn accepts_int4_weights_only_to_dequantize_them() {
    let initializers =
        [encode_tensor_header("w", INT4, &[1, 3]).bytes(9, [0xf7, 0x08]), encode_floats("scale", &[1, 1], &[2.0])];
    let load_node = |node| load_model(&encode_model(21, encode_graph("x", &[node], &initializers, "y")));
    let gather = encode_node("GatherBlockQuantized", "w,x,scale", "y").bytes(7, "com.microsoft");
    for node in [encode_node("DequantizeLinear", "w,scale", "y"), gather] {
        assert_eq!(run_model(&load_node(node).unwrap(), &[create_int32s(&[], &[0])]).unwrap(), [[14.0, -2.0, -16.0]]);
    }
    assert_error(load_node(encode_node("QuantizeLinear", "x,scale,w", "y")), "QuantizeLinear with dtype int4");
}

#[test]
fn rescales_integer_products() {
    let (x, weights) = (create_floats(&[1, 2], &[-1.0, 1.55]), create_bytes(&[2, 1], &[3, 5]));
    let (half, one, bytes) = (create_floats(&[], &[0.5]), create_bytes(&[], &[1]), create_bytes(&[1, 2], &[2, 4]));
    assert_close(&run_simple_op("DynamicQuantizeMatMul", &[], &[&x, &weights, &half, &one, &half]), &[2.6]);
    assert_eq!(run_simple_op("MatMulIntegerToFloat", &[], &[&bytes, &weights, &half, &half, &one, &one]), [3.5]);
    assert_eq!(run_simple_op("QLinearAdd", &[], &[&bytes, &half, &one, &bytes, &half, &one, &half, &one]), [3.0, 7.0]);
}

#[test]
fn rotates_from_a_start_position() {
    let (x, start) = (create_floats(&[1, 2, 2], &[1.0, 2.0, 3.0, 4.0]), create_ints(&[1], &[1], DType::Int64));
    let [cos, sin] = [[1.0, 0.0, -1.0], [0.0, 1.0, 0.0]].map(|x| create_floats(&[3, 1], &x));
    assert_eq!(run_simple_op("RotaryEmbedding", &[], &[&x, &start, &cos, &sin]), [-2.0, 1.0, -3.0, -4.0]);
}

// With queries of zeros, attention returns the mean of the values that it does not mask.

#[test]
fn masks_padded_keys() {
    let (query, keys, values) =
        (create_zeros(&[1, 1, 1]), create_zeros(&[1, 3, 1]), create_floats(&[1, 3, 1], &[1.0, 2.0, 6.0]));
    let (x, weights) = (values.clone(), create_floats(&[1, 3], &[0.0, 0.0, 1.0]));
    for (shape, mask, mean) in [(&[1][..], &[2][..], 1.5), (&[2], &[3, 1], 4.0), (&[1, 3], &[1, 0, 1], 3.5)] {
        let mask = create_int32s(shape, mask);
        let inputs = [&query, &keys, &values, &create_floats(&[3], &[0.0, 0.0, 10.0]), &mask];
        assert_close(
            &run_simple_op("MultiHeadAttention", &[("num_heads", 1), ("unidirectional", 1)], &inputs),
            &[mean + 10.0],
        );
        assert_close(
            &run_simple_op("Attention", &[("num_heads", 1)], &[&x, &weights, &create_zeros(&[3]), &mask]),
            &[mean; 3],
        );
    }
}

/// Runs GroupQueryAttention with two query heads and one key head of size 1, for two sequences.
fn run_grouped_attention(
    attribute: (&str, i64),
    [values, past]: [&[f32]; 2],
    lengths: [i32; 2],
) -> Result<Vec<Vec<f32>>> {
    let (len, past_len) = (values.len() / 2, past.len() / 2);
    let inputs = [
        create_zeros(&[2, len, 2]),
        create_zeros(&[2, len, 1]),
        create_floats(&[2, len, 1], values),
        create_zeros(&[2, 1, past_len, 1]),
        create_floats(&[2, 1, past_len, 1], past),
        create_int32s(&[2], &lengths.map(|length| length - 1)),
        create_int32s(&[], &[lengths[0]]),
    ];
    run_op(
        "GroupQueryAttention",
        &[("num_heads", 2), ("kv_num_heads", 1), attribute],
        &inputs.each_ref().map(Some),
        "y,,cache",
    )
}

#[test]
fn appends_to_the_cache_of_each_sequence() {
    let prompt = run_grouped_attention(("causal", 1), [&[1.0, 3.0, 4.0, 99.0], &[]], [2, 1]).unwrap();
    assert_close(&prompt[0], &[1.0, 1.0, 2.0, 2.0, 4.0, 4.0, 4.0, 4.0]);
    for (attribute, [first, second]) in [
        (("causal", 1), [4.0, 5.0]),
        (("local_window_size", 2), [5.5, 5.0]),
        (("smooth_softmax", 1), [3.0, 10.0 / 3.0]),
    ] {
        let step = run_grouped_attention(attribute, [&[8.0, 6.0], &prompt[1]], [3, 2]).unwrap();
        assert_close(&step[0], &[first, first, second, second]);
        assert_eq!(step[1], [1.0, 3.0, 8.0, 4.0, 6.0, 0.0]);
    }
    assert_error(run_grouped_attention(("causal", 1), [&[8.0, 6.0], &prompt[1]], [3, 9]), "the past lengths");
    assert_error(run_grouped_attention(("kv_cache_bit_width", 8), [&[8.0, 6.0], &[]], [1, 1]), "kv_cache_bit_width");
}
