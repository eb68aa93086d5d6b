//! An index that is out of range on the device fails exactly the reads that depend on it.

use crate::support::create_shared_engine;
use crate::test_driver::TestDriver;
use tenrec_core::{DType, Elem, Error, NumberKind, Scan};
use tenrec_engine::{Engine, Value};
use tenrec_gpu::ShaderStage;

/// Returns `indices` as a value in device memory, so that their check is deferred.
fn create_device_indices(engine: &Engine, indices: &[i32]) -> Value {
    let negated = Vec::from_iter(indices.iter().map(|index| -index));
    let negated = engine.from_slice(&negated, &[indices.len()], DType::Int32).unwrap();
    let indices = engine.map(Elem::IntNeg, &[&negated], DType::Int32).unwrap();
    engine.evaluate(&indices).unwrap();
    indices
}

/// Gathers from `[10, 11, 12, 13]`, with tuples of `rank` indices. For rank 2 the table is 2 by 2.
fn gather_checked(engine: &Engine, indices: &Value, rank: usize) -> Value {
    let bounds = vec![[0, 4 / rank as i32 - 1]; rank];
    let offsets = engine.flatten_checked_indices(indices, &bounds, "Gather", "indices").unwrap();
    let table = engine.from_slice(&[10, 11, 12, 13], &[1, 1, 4, 1], DType::Int32).unwrap();
    engine.gather(&table, &offsets.reshape(&[1, offsets.size()]).unwrap()).unwrap()
}

fn gather_index(engine: &Engine, index: i32) -> Value {
    gather_checked(engine, &create_device_indices(engine, &[index]), 1)
}

fn add_ints(engine: &Engine, a: &Value, b: &Value) -> Value {
    engine.map(Elem::IntAdd, &[a, b], DType::Int32).unwrap()
}

/// Returns the elements of `value`, or the index that is out of range.
fn read_or_get_bad_index(engine: &Engine, value: &Value) -> Result<Vec<i32>, i32> {
    engine.read_to_vec(value).map_err(|error| match error.root_cause() {
        Error::IndexOutOfRange { value, .. } => *value,
        other => panic!("expected an index error, got {other:?}"),
    })
}

#[test]
fn only_the_dependent_outputs_of_a_run_fail() {
    let engine = create_shared_engine();
    for rank in [1, 2] {
        let indices = create_device_indices(&engine, &[1, 7]);
        let (invalid, valid) = (gather_checked(&engine, &indices, rank), gather_index(&engine, 2));
        let argsort = engine.top_k(&invalid.reshape(&[invalid.size(), 1]).unwrap(), 1).unwrap();
        let outputs =
            [add_ints(&engine, &invalid, &valid), argsort, invalid, valid, add_ints(&engine, &indices, &indices)];
        engine.evaluate_all(&outputs).unwrap();
        let expected = [Err(7), Err(7), Err(7), Ok(vec![12]), Ok(vec![2, 14])];
        // The second round reads the cached outcomes.
        for _ in 0..2 {
            assert_eq!(outputs.each_ref().map(|output| read_or_get_bad_index(&engine, output)), expected);
        }
    }
}

#[test]
fn later_runs_and_host_steps_inherit_only_the_checks_of_their_inputs() {
    let engine = create_shared_engine();
    let inputs = [gather_index(&engine, -1), gather_index(&engine, 3)];
    engine.evaluate_all(&inputs).unwrap();
    let scan = Scan { is_product: false, number_kind: NumberKind::Int, is_exclusive: false, is_reversed: false };
    let on_device = inputs.each_ref().map(|x| add_ints(&engine, x, x));
    let on_host = inputs
        .each_ref()
        .map(|x| engine.scan(scan, &engine.broadcast(x, &[1, 1, 2, 1]).unwrap().reshape(&[1, 2, 1]).unwrap()).unwrap());
    engine.evaluate_all(on_device.iter().chain(&on_host)).unwrap();
    assert_eq!(on_device.map(|x| read_or_get_bad_index(&engine, &x)), [Err(-1), Ok(vec![26])]);
    assert_eq!(on_host.map(|x| read_or_get_bad_index(&engine, &x)), [Err(-1), Ok(vec![13, 26])]);
}

#[test]
fn reaching_the_limit_on_deferred_checks_fails_no_other_work() {
    let engine = create_shared_engine();
    // The loop is either one run, or one run for each iteration.
    for evaluates_each_iteration in [false, true] {
        let mut sums = [gather_index(&engine, 9), gather_index(&engine, 0)];
        for _ in 0..150 {
            sums = sums.map(|sum| add_ints(&engine, &sum, &gather_index(&engine, 1)));
            if evaluates_each_iteration {
                sums.iter().for_each(|sum| drop(engine.evaluate(sum).unwrap()));
            }
        }
        engine.evaluate_all(&sums).unwrap();
        assert_eq!(sums.map(|sum| read_or_get_bad_index(&engine, &sum)), [Err(9), Ok(vec![10 + 150 * 11])]);
    }
}

#[test]
fn an_unread_loop_retains_bounded_indices_and_rarely_stalls() {
    let (engine, state) = TestDriver::create_engine(None, ShaderStage::Compute, 1 << 28);
    let run_loop = |index_count: usize| {
        let mut sum = engine.int(0).unwrap();
        for _ in 0..60 {
            let indices = engine.broadcast(&engine.int(0).unwrap(), &[index_count]).unwrap();
            engine.evaluate(&indices).unwrap();
            sum = add_ints(&engine, &sum, &gather_checked(&engine, &indices, 1));
            engine.evaluate(&sum).unwrap();
        }
    };
    run_loop(100);
    assert_eq!(state.lock().unwrap().read_count, 0);
    // The indices of all iterations would take 240 MB.
    run_loop(1 << 20);
    let peak_bytes = state.lock().unwrap().peak_allocated_bytes;
    assert!(peak_bytes <= 64 << 20, "{peak_bytes}");
}
