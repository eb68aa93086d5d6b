//! `update_slice` at run-time offsets.

use crate::support::{create_floats, create_mock_engine, read_floats};
use std::sync::atomic::Ordering::Relaxed;

#[test]
fn a_new_offset_reuses_the_plan() {
    let (engine, mock) = create_mock_engine();
    let mut cache = create_floats(&engine, &[0.0; 4]);
    for position in 0..4 {
        let update = create_floats(&engine, &[position as f32 + 1.0]);
        cache = engine.update_slice(&cache, &update, 0, &engine.int(position).unwrap()).unwrap();
        engine.evaluate(&cache).unwrap();
    }
    assert_eq!((read_floats(&engine, &cache), mock.compile_count.load(Relaxed)), (vec![1.0, 2.0, 3.0, 4.0], 1));
}

#[test]
fn a_base_that_is_still_referenced_keeps_its_value() {
    let (engine, _) = create_mock_engine();
    let (base, update) = (create_floats(&engine, &[1.0, 2.0]), create_floats(&engine, &[9.0]));
    let updated = engine.update_slice(&base, &update, 0, &engine.int(1).unwrap()).unwrap();
    assert_eq!((read_floats(&engine, &updated), read_floats(&engine, &base)), (vec![1.0, 9.0], vec![1.0, 2.0]));
    let buffer = engine.read(&updated).unwrap();
    let updated_again = engine.update_slice(&updated, &update, 0, &engine.int(0).unwrap()).unwrap();
    drop(updated);
    assert_eq!((&read_floats(&engine, &updated_again)[..], buffer.cast::<f32>()), (&[9.0, 9.0][..], &[1.0, 9.0][..]));
}
