//! What recordings derive from their weights is shared, and is freed with the weights.

use crate::support::{create_engine, read_floats};
use tenrec_core::{DType, Elem};
use tenrec_engine::{Engine, Recorder, Recording, Value};

const WEIGHT_LEN: usize = 1 << 15;

fn create_full(engine: &Engine, element: f32, shape: &[usize]) -> Value {
    engine.from_slice(&vec![element; shape.iter().product()], shape, DType::Float32).unwrap()
}

/// Records `x * (weight + offset)` for `x` of shape `[batch, 1]`.
fn record(engine: &Engine, weight: &Value, batch: usize, offset: f32) -> Recording {
    let mut recorder = Recorder::default();
    let x = recorder.add_parameter(engine, &create_full(engine, 0.0, &[batch, 1]), false);
    let weight = recorder.add_parameter(engine, weight, true);
    let shifted = engine.map(Elem::Add, &[&weight, &engine.float(offset).unwrap()], DType::Float32).unwrap();
    let y = engine.map(Elem::Mul, &[&x, &shifted], DType::Float32).unwrap();
    recorder.finish(engine, &[y]).unwrap().unwrap()
}

/// Replays twice with `x` equal to 2, which binds the weight, and returns an element of the result.
fn replay(engine: &Engine, recording: &Recording, weight: &Value, batch: usize) -> f32 {
    let x = create_full(engine, 2.0, &[batch, 1]);
    let [first, second] = [0; 2].map(|_| read_floats(engine, &recording.replay(engine, [&x, weight]).unwrap()[0])[0]);
    assert_eq!(first, second);
    second
}

#[test]
fn recordings_share_equal_folded_results_only() {
    let engine = create_engine();
    let weight = create_full(&engine, 3.0, &[WEIGHT_LEN]);
    let cases = [(1, 1.0), (2, 1.0), (3, 1.0), (3, 7.0)];
    let recordings = cases.map(|(batch, offset)| record(&engine, &weight, batch, offset));
    let results = [0, 1, 2, 3].map(|index| replay(&engine, &recordings[index], &weight, cases[index].0));
    assert_eq!((results, engine.get_cache_stats().folded_constant_bytes), ([8.0, 8.0, 8.0, 20.0], 2 * 4 * WEIGHT_LEN));
}

#[test]
fn a_dropped_weight_is_freed_with_its_folded_results() {
    let engine = create_engine();
    let weight = create_full(&engine, 3.0, &[WEIGHT_LEN]);
    let (recording, buffer) = (record(&engine, &weight, 1, 1.0), engine.read(&weight).unwrap().downgrade());
    assert_eq!(replay(&engine, &recording, &weight, 1), 8.0);
    assert!(engine.notify_release(&weight));
    drop(weight);
    engine.release_memory();
    assert!(buffer.upgrade().is_none() && engine.get_cache_stats().folded_constant_bytes == 0);
    assert_eq!(replay(&engine, &recording, &create_full(&engine, 4.0, &[WEIGHT_LEN]), 1), 10.0);
}
