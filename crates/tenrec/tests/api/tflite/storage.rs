//! Weights, signatures and shapes.

use super::writer::{Field::*, *};
use super::{assert_close, create_floats};
use crate::support::create_test_directory;
use tenrec::{Device, Format, LoadOptions, Model, Result, f16};

const DENSIFY: Builtin = (124, 0);

/// Returns a `[2, 4]` float16 matrix that is stored as two blocks of `[1, 2]`.
pub fn create_sparse_model() -> TfliteWriter {
    let mut model = TfliteWriter::new();
    let matrix =
        model.add_constant(FLOAT16, &[2, 4], &[1.0, 2.0, 3.0, 4.5].map(|value| f16::from_f32(value).to_bits()));
    let [starts, coordinates] = [vec![0, 1, 2], vec![1, 0]].map(|indices| Table(vec![Bytes(indices)]));
    let levels = vec![
        vec![Byte(0), Int(2)],
        vec![Byte(1), Absent, Byte(3), starts, Byte(3), coordinates],
        vec![Byte(0), Int(2)],
    ];
    model.set_tensor_field(matrix, 6, Table(vec![Ints(vec![0, 1, 2]), Ints(vec![1]), Tables(levels)]));
    let dense = model.add_tensor(FLOAT16, &[2, 4]);
    model.add_operator(DENSIFY, &[], &[matrix], &[dense]);
    model.add_float_operator(DEQUANTIZE, &[], &[dense]);
    model
}

#[test]
fn block_sparse_float16_weights_are_expanded() {
    assert_close(&create_sparse_model().run(&[])[0], &[2, 4], &[0.0, 0.0, 1.0, 2.0, 3.0, 4.5, 0.0, 0.0]);
}

#[test]
fn a_buffer_may_follow_the_flatbuffer() -> Result<()> {
    let mut model = TfliteWriter::new();
    let weights = model.add_floats(&[2], &[]);
    model.buffers[1] = vec![Absent, Long(1001), Long(8)];
    model.add_float_operator(ADD, &[], &[weights, weights]);
    let mut bytes = model.encode();
    bytes.resize(1001, 0);
    assert!(Model::from_bytes(&bytes).unwrap_err().to_string().contains("expected 8 bytes at offset 1001"));
    bytes.extend([1.5f32, -2.0].map(f32::to_le_bytes).as_flattened());
    let model = Model::from_bytes(&bytes)?;
    assert_close(&model.run(&[])?[0], &[2], &[3.0, -4.0]);
    assert_eq!((model.summary().weights, model.summary().parameters), (1, 2));
    Ok(())
}

/// Returns a model whose signatures `double` and `square` take a vector of any length.
fn create_signature_model() -> TfliteWriter {
    let mut model = TfliteWriter::new();
    for (index, (key, operator)) in (0..).zip([("double", ADD), ("square", MUL)]) {
        model.subgraphs.resize(index as usize + 1, Default::default());
        let (x, inner) = (model.add_input(FLOAT32, &[1]), model.add_tensor(FLOAT32, &[1]));
        model.set_tensor_field(x, 7, Ints(vec![-1]));
        model.set_tensor_field(x, 3, Text("argument:0"));
        model.set_tensor_field(inner, 3, Text("inner"));
        model.add_operator(operator, &[], &[x, x], &[inner]);
        let y = model.add_float_operator(ADD, &[], &[inner, x]);
        let [inputs, outputs] = [("x", x), ("y", y)].map(|(name, tensor)| Tables(vec![vec![Text(name), Int(tensor)]]));
        model.signatures.push(vec![inputs, outputs, Text(key), Absent, Int(index)]);
    }
    model
}

#[test]
fn options_select_a_signature_and_outputs() -> Result<()> {
    let (path, x) = (create_test_directory("tflite").join("signatures.bin"), create_floats(&[3.0, 4.0], &[2]));
    std::fs::write(&path, create_signature_model().encode()).unwrap();
    let load = |signature: &str, outputs: &[&str]| {
        let outputs = outputs.iter().map(|&name| name.into()).collect();
        Model::load_with(
            &path,
            &Device::cpu()?,
            &LoadOptions { signature: signature.into(), outputs, ..Default::default() },
        )
    };
    let default = Model::load(&path)?;
    assert_eq!((default.summary().format, default.inputs()[0].to_string()), (Format::Tflite, "float32[?]".into()));
    assert_close(&default.run_named(&[("x", &x)])?["y"], &[2], &[9.0, 12.0]);
    assert!(default.get_replay_fallback().is_none());
    assert_close(&load("square", &[])?.run_named(&[("x", &x)])?["y"], &[2], &[12.0, 20.0]);
    assert_close(&load("square", &["y", "inner"])?.run(&[&x])?[1], &[2], &[9.0, 16.0]);
    assert_eq!(load("", &[])?.inputs()[0].name, "argument:0");
    assert!(load("cube", &[]).unwrap_err().to_string().contains(r#"["double", "square"], got "cube""#));
    assert!(load("double", &["z"]).unwrap_err().to_string().contains(r#"no output or tensor "z""#));
    Ok(())
}
