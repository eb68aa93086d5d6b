//! A failure stays with the results that depend on it, and running out of memory loses nothing.

use crate::support::{create_engine, create_floats, create_mock_engine, read_floats};
use std::sync::atomic::Ordering::Relaxed;
use tenrec_core::{DType, Elem, Error, NumberKind, ReduceOp, Scan};
use tenrec_engine::{Engine, Value};

/// Gathers element `index` of `table`, where the index is too expensive to compute at the call.
fn gather_deferred(engine: &Engine, table: &Value, index: i32) -> Value {
    let indices = engine.reduce(ReduceOp::Max, &engine.full(index, &[1, 1 << 22, 1], DType::Int32).unwrap()).unwrap();
    let offsets =
        engine.flatten_checked_indices(&indices, &[[0, table.size() as i32 - 1]], "Gather", "indices").unwrap();
    engine.gather(&table.reshape(&[1, 1, table.size(), 1]).unwrap(), &offsets.reshape(&[1, 1]).unwrap()).unwrap()
}

fn negate(engine: &Engine, x: &Value) -> Value {
    engine.map(Elem::Neg, &[x], DType::Float32).unwrap()
}

fn is_index_error<T>(result: tenrec_core::Result<T>) -> bool {
    result.is_err_and(|error| matches!(error.root_cause(), Error::IndexOutOfRange { value: 5, .. }))
}

#[test]
fn an_index_error_is_raised_only_where_a_dependent_result_is_read() {
    let engine = create_engine();
    let table = negate(&engine, &create_floats(&engine, &[1.0, 2.0]));
    let [valid, invalid] = [1, 5].map(|index| gather_deferred(&engine, &table, index));
    engine.flush().unwrap();
    let [after_valid, after_invalid] = [&valid, &invalid].map(|x| negate(&engine, x));
    engine.flush().unwrap();
    assert_eq!((read_floats(&engine, &table), read_floats(&engine, &after_valid)), (vec![-1.0, -2.0], vec![2.0]));
    assert!(is_index_error(engine.read(&invalid)) && is_index_error(engine.read(&after_invalid)));
}

#[test]
fn cheap_indices_are_checked_at_the_call() {
    let engine = create_engine();
    let indices = engine.cast(&create_floats(&engine, &[0.0, 5.0]), DType::Int32).unwrap();
    assert!(is_index_error(engine.flatten_checked_indices(&indices, &[[0, 1]], "Gather", "indices")));
}

#[test]
fn check_indices_finds_a_deferred_error() {
    let engine = create_engine();
    let table = create_floats(&engine, &[1.0, 2.0]);
    let [valid, invalid] = [1, 5].map(|index| negate(&engine, &gather_deferred(&engine, &table, index)));
    assert!(engine.check_indices(&valid).is_ok() && is_index_error(engine.check_indices(&invalid)));
}

/// Returns 8 chained cumulative sums of `[1, 0, 0, 0]`, which do not fuse.
fn build_chain(engine: &Engine) -> Value {
    let scan = Scan { is_product: false, number_kind: NumberKind::Float, is_exclusive: false, is_reversed: false };
    let x = create_floats(engine, &[1.0, 0.0, 0.0, 0.0]).reshape(&[1, 4, 1]).unwrap();
    (0..8).fold(x, |x, _| engine.scan(scan, &x).unwrap())
}

#[test]
fn a_plan_that_cannot_be_allocated_runs_in_parts() {
    let (engine, mock) = create_mock_engine();
    mock.max_elements.store(8, Relaxed);
    assert_eq!(read_floats(&engine, &build_chain(&engine)), [1.0, 8.0, 36.0, 120.0]);
}

#[test]
fn a_result_that_ran_out_of_memory_is_computed_by_a_later_read() {
    let (engine, mock) = create_mock_engine();
    let (chain, small) = (build_chain(&engine), negate(&engine, &create_floats(&engine, &[3.0])));
    mock.max_elements.store(1, Relaxed);
    assert!(matches!(engine.flush(), Err(Error::OutOfMemory { .. })));
    let dependent = negate(&engine, &chain);
    assert!(matches!(engine.read(&dependent), Err(Error::OutOfMemory { .. })));
    assert_eq!(read_floats(&engine, &small), [-3.0]);
    mock.max_elements.store(usize::MAX, Relaxed);
    assert_eq!(read_floats(&engine, &dependent), [-1.0, -8.0, -36.0, -120.0]);
}
