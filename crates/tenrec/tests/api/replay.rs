//! When a model replays, and the reason that it reports when it does not.

use crate::support::get_saved_model_path;
use tenrec::{DType, DeferReason, Device, LoadOptions, Model, ReplayFallback, Result, Tensor};

fn load_signature(model: &str, signature: &str) -> Result<Model> {
    let options = LoadOptions { signature: signature.into(), ..LoadOptions::default() };
    Model::load_with(get_saved_model_path(model), &Device::cpu()?, &options)
}

fn run_for_fallback(model: &Model, input: &Tensor) -> Result<Option<ReplayFallback>> {
    model.run(&[input]).map(|_| model.get_replay_fallback())
}

#[test]
fn a_deferred_node_is_named_with_its_reason() -> Result<()> {
    let cases = [
        ("collatz", Tensor::scalar(6)?, "While", DeferReason::DataDependent),
        ("count_up", Tensor::scalar(3)?, "Range", DeferReason::DataDependent),
        ("look_up", Tensor::new(&[String::from("one")], &[1])?, "PartitionedCall", DeferReason::Strings),
        ("add", Tensor::scalar(1)?, "AssignAddVariableOp", DeferReason::MutableState),
    ];
    for (signature, input, expected_op, expected_reason) in cases {
        let model = load_signature("ops", signature)?;
        model.run(&[&input])?;
        let Some(ReplayFallback::DeferredNode { op, reason, .. }) = run_for_fallback(&model, &input)? else {
            panic!("expected a deferred node in {signature}");
        };
        assert!(op.ends_with(expected_op), "{signature}: {op}");
        assert_eq!(reason, expected_reason, "{signature}");
    }
    Ok(())
}

#[test]
fn a_modified_variable_is_reported() -> Result<()> {
    let one = Tensor::scalar(1)?;
    assert_eq!(run_for_fallback(&load_signature("ops", "add")?, &one)?, Some(ReplayFallback::StateChanged));
    assert_eq!(run_for_fallback(&load_signature("ops", "add_if_odd")?, &one)?, Some(ReplayFallback::NestedMutation));
    Ok(())
}

#[test]
fn shapes_after_the_first_16_are_recorded_when_they_recur() -> Result<()> {
    let model = load_signature("ops", "scan")?;
    let run_with_rows = |row_count| run_for_fallback(&model, &Tensor::full(0.5, &[row_count, 4])?);
    for row_count in 1..=40 {
        assert_eq!(run_with_rows(row_count)?, (row_count > 16).then_some(ReplayFallback::NewShape));
    }
    for row_count in 1..=40 {
        assert_eq!(run_with_rows(row_count)?, None);
    }
    Ok(())
}

#[test]
fn an_int32_input_is_widened_and_an_int64_output_keeps_its_dtype() -> Result<()> {
    let model = load_signature("dtypes", "wide_output")?;
    for factor in [3, -5] {
        let output = model.run(&[&Tensor::scalar(factor)?])?.remove(0);
        assert_eq!((output.dtype(), output.to_scalar::<i64>()?), (DType::Int64, i64::from(factor) << 31));
    }
    assert_eq!(model.get_replay_fallback(), None);
    Ok(())
}
