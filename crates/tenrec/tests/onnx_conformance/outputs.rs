//! Compares the outputs of each case with the expected ones.
//!
//! A case either passes or is rejected with an error. `rejected.txt` lists the patterns of the rejected ones.

use crate::cases::{create_runtime, decode_tensors, list_cases, read_tensor_files};
use regex_lite::Regex;
use std::path::Path;
use std::sync::Arc;
use tenrec_core::{DType, Scalar};
use tenrec_engine::Value;
use tenrec_model::{LoadOptions, Model, Result, Runtime};

/// The relative and the absolute tolerance of ONNX's own runner.
const TOLERANCES: [f64; 2] = [1e-3, 1e-7];
/// Those for float16, in which the expected results round after each step, and Tenrec's kernels only once.
const FLOAT16_TOLERANCES: [f64; 2] = [2e-3, 1e-4];
/// Those for the DFT, whose expected results come from float64. Its rounding error follows the largest element.
const DFT_TOLERANCES: [f64; 2] = [1e-3, 1e-4];
/// The prefix of the cases whose expected outputs are random samples, of which only the types are compared.
const RANDOM_PREFIX: &str = "test_bernoulli";

/// Describes the first element of `actual` that differs from that of `expected`, which has the same type.
fn compare_elements(runtime: &Runtime, name: &str, actual: &Value, expected: &Value) -> Result<Option<String>> {
    let dtype = expected.dtype();
    if dtype == DType::String {
        return Ok((actual.strings()? != expected.strings()?).then(|| "the strings differ".into()));
    }
    let [relative, absolute] = match dtype {
        DType::Float16 => FLOAT16_TOLERANCES,
        _ if name.starts_with("test_dft") => DFT_TOLERANCES,
        _ => TOLERANCES,
    };
    let buffers = [runtime.read(actual)?, runtime.read(expected)?];
    Ok((0..expected.size()).find_map(|index| {
        let [actual, expected] = buffers.each_ref().map(|buffer| Scalar::load(dtype, buffer.cast(), index));
        let is_close = match (actual, expected) {
            (Scalar::Float(a), Scalar::Float(b)) if b.is_finite() => (a - b).abs() <= absolute + relative * b.abs(),
            _ => actual == expected || (actual.to_f64().is_nan() && expected.to_f64().is_nan()),
        };
        (!is_close).then(|| format!("expected {expected:?} at index {index}, got {actual:?}"))
    }))
}

/// Returns the first difference from the expected outputs of the case in `directory`, or the error that rejects it.
fn run_case(runtime: &Arc<Runtime>, directory: &Path, name: &str) -> Result<Option<String>> {
    let model = Model::open(runtime, &directory.join("model.onnx"), &LoadOptions::default())?;
    model.check_supported()?;
    let outputs = model.run(&decode_tensors(runtime, &read_tensor_files(directory, "input"))?)?;
    let expected_outputs = decode_tensors(runtime, &read_tensor_files(directory, "output"))?;
    // The descriptions have the dtype and the shape of each output.
    if format!("{outputs:?}") != format!("{expected_outputs:?}") {
        return Ok(Some(format!("expected {expected_outputs:?}, got {outputs:?}")));
    }
    let pairs = outputs.iter().zip(&expected_outputs).filter(|_| !name.starts_with(RANDOM_PREFIX));
    pairs
        .map(|(actual, expected)| compare_elements(runtime, name, actual, expected))
        .find_map(Result::transpose)
        .transpose()
}

/// Compiles the lines of `rejected.txt` that start with `!` if `is_exception`, and otherwise the other patterns.
fn compile_name_patterns(is_exception: bool) -> Regex {
    let lines = include_str!("rejected.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let patterns = lines.filter(|line| line.starts_with('!') == is_exception).map(|line| line.trim_start_matches('!'));
    Regex::new(&format!("^test_({})$", Vec::from_iter(patterns).join("|"))).unwrap()
}

#[test]
fn passes_or_rejects_each_case() {
    let runtime = create_runtime();
    let [rejected_names, excepted_names] = [false, true].map(compile_name_patterns);
    let is_rejected = |name: &str| rejected_names.is_match(name) && !excepted_names.is_match(name);
    let (mut pass_count, mut rejection_count, mut failures) = (0, 0, Vec::new());
    for (name, directory) in list_cases() {
        match (run_case(&runtime, &directory, &name), is_rejected(&name)) {
            (Ok(None), false) => pass_count += 1,
            (Err(_), true) => rejection_count += 1,
            (Ok(None), true) => failures.push(format!("{name}: it passes, but is listed as rejected")),
            (Ok(Some(difference)), _) => failures.push(format!("{name}: wrong result: {difference}")),
            (Err(error), false) => failures.push(format!("{name}: {error}")),
        }
    }
    println!("{pass_count} cases pass, and {rejection_count} are rejected");
    assert!(failures.is_empty() && pass_count > 0, "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}
