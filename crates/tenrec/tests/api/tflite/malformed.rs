use super::control_flow::{IF, create_table_model};
use super::custom_operators::{create_detection_model, create_landmark_model};
use super::float_operators::create_window_model;
use super::quantized::create_integer_model;
use super::recurrent::create_lstm_model;
use super::storage::create_sparse_model;
use super::writer::{Field::*, *};
use crate::fuzz::fuzz_file;
use crate::support::create_test_directory;
use std::process::Command;
use tenrec::{Device, Error, LoadOptions, Model, Result, Tensor, TensorSpec};

/// The fuzzer does not run a model whose mutated input has more elements.
const MAX_FUZZED_INPUT_SIZE: usize = 1 << 12;
/// The limit on the writable memory of the fuzzer (256 MB), which Linux enforces.
const MEMORY_LIMIT_KB: usize = 256 << 10;
/// The environment variable that is set in the process that has that limit.
const MEMORY_LIMIT_VARIABLE: &str = "FUZZ_HAS_MEMORY_LIMIT";
const FUZZ_TEST_NAME: &str = "tflite::malformed::mutated_files_neither_panic_nor_abort";

#[test]
fn unsupported_operators_and_options_are_named_at_load() -> Result<()> {
    let mut model = TfliteWriter::new();
    let (x, variant) = (model.add_input(FLOAT32, &[1, 1]), model.add_tensor(14, &[]));
    model.add_float_operator((15, 0), &[], &[x]);
    model.add_float_operator(ADD, &[TANH], &[x, x]);
    model.add_float_operator(MUL, &[Absent, Int(1)], &[x, x]);
    model.add_float_operator(FULLY_CONNECTED, &[Absent, Byte(1)], &[x, x]);
    model.add_operator(DEQUANTIZE, &[], &[x], &[variant]);
    model.add_custom_operator::<1>(("FlexErf", 1), Vec::new(), &[x]);
    model.add_custom_operator::<1>(("TransformLandmarks", 1), Vec::new(), &[x]);
    model.add_custom_operator::<1>(("TransformLandmarks", 2), encode_flexbuffer_map(&[("scale", Int(2))]), &[x, x]);
    let expected = [
        "ADD with fused_activation_function = 'TANH'",
        "DEQUANTIZE with a tensor of type variant",
        "FULLY_CONNECTED with weights_format = 'SHUFFLED4x16INT8'",
        "FlexErf",
        "LSH_PROJECTION",
        "MUL with an unknown option, field 1",
        "TransformLandmarks with scale = 2",
        "TransformLandmarks with version = 1",
    ];
    assert!(matches!(Model::from_bytes(&model.encode()), Err(Error::Unsupported(names)) if names == expected));
    let path = create_test_directory("tflite").join("unsupported.tflite");
    std::fs::write(&path, model.encode()).unwrap();
    assert_eq!(Model::inspect(&path, &Device::cpu()?, &LoadOptions::default())?.ops["TransformLandmarks"], 2);
    Ok(())
}

#[test]
fn inconsistent_files_name_their_fault() {
    type Corruption = fn(&mut TfliteWriter);
    let cases: [(Corruption, &str); 7] = [
        (|model| model.subgraph().outputs.push(99), "expected a tensor index below 5, got 99"),
        (|model| model.subgraph().operators.reverse(), r#"tensor "tensor_3" has no data"#),
        (|model| model.buffers.truncate(2), "expected a buffer index below 2, got 2"),
        (|model| model.buffers[1] = vec![Bytes(vec![0; 3])], "expected 4 bytes for shape [2, 1, 2, 1], got 3"),
        (|model| _ = model.quantize(1, &[1.0; 3], 0), "each index of axis 0 of shape [2, 1, 2, 1], got 3"),
        (|model| _ = model.quantize(0, &[f32::NAN], 0), "expected a finite, non-negative scale, got NaN"),
        (|model| _ = model.quantize(0, &[1.0], 128), "expected a zero point that fits int8, got 128"),
    ];
    for (corrupt, expected) in cases {
        let mut model = create_integer_model();
        corrupt(&mut model);
        assert!(model.get_load_error().contains(expected), "{}", model.get_load_error());
    }
}

#[test]
fn a_small_file_cannot_describe_a_huge_model() {
    let mut recursive = TfliteWriter::new();
    let x = recursive.add_input(FLOAT32, &[1]);
    recursive.add_float_operator(IF, &[], &[x, x]);
    assert!(recursive.get_load_error().contains("the limit of 32 nested subgraphs"));
    let mut sparse = create_sparse_model();
    sparse.set_tensor_field(0, 0, Ints(vec![2, 1 << 28]));
    assert!(sparse.get_load_error().contains("64 times the size of the file"));
}

#[test]
fn every_truncated_file_is_rejected() {
    let bytes = create_integer_model().encode();
    assert!((0..bytes.len() - 3).all(|len| Model::from_bytes(&bytes[..len]).is_err()));
}

fn run_on_zeros(model: &Model) -> Result<()> {
    let create_input = |spec: &TensorSpec| {
        let shape = Vec::from_iter(spec.shape.iter().flatten().map(|dim| dim.unwrap_or(1)));
        let size = shape.iter().fold(1usize, |size, &dim| size.saturating_mul(dim));
        Tensor::zeros(&shape, spec.dtype.filter(|_| size <= MAX_FUZZED_INPUT_SIZE)?).ok()
    };
    let inputs = model.inputs().iter().map(create_input).collect::<Option<Vec<_>>>();
    inputs.map_or(Ok(()), |inputs| model.run(&Vec::from_iter(&inputs)).map(drop))
}

/// Runs [`FUZZ_TEST_NAME`] in a child process whose data segment is limited to [`MEMORY_LIMIT_KB`].
fn rerun_with_memory_limit() {
    let output = Command::new("sh")
        .args(["-c", &format!("ulimit -d {MEMORY_LIMIT_KB} && exec \"$0\" --exact \"$1\"")])
        .args([std::env::current_exe().unwrap(), FUZZ_TEST_NAME.into()])
        .envs([(MEMORY_LIMIT_VARIABLE, "1"), ("TENREC_THREADS", "1")])
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}

#[test]
fn mutated_files_neither_panic_nor_abort() {
    if cfg!(target_os = "linux") && std::env::var_os(MEMORY_LIMIT_VARIABLE).is_none() {
        return rerun_with_memory_limit();
    }
    let path = create_test_directory("tflite").join("mutated.tflite");
    let models = [
        create_integer_model(),
        create_sparse_model(),
        create_table_model(),
        create_lstm_model(false),
        create_window_model(),
        create_detection_model(false),
        create_landmark_model(),
    ];
    for model in models {
        std::fs::write(&path, model.encode()).unwrap();
        assert!(fuzz_file(&path, 400, |_| {}, || run_on_zeros(&Model::load(&path)?)).iter().all(|&count| count > 0));
    }
}
