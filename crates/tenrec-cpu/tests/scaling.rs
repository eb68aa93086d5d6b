//! The critical path of a network's plan on many threads, by the cost model. Nothing is run or timed.

use std::sync::Arc;
use tenrec_core::{AlignedBuffer, DType, Elem, Result, Window, WindowAxis, shape};
use tenrec_cpu::{Cpu, SimdLevel};
use tenrec_engine::{Engine, Value};

fn create_zeros(engine: &Engine, shape: &[usize]) -> Result<Value> {
    engine.from_buffer(AlignedBuffer::zeroed(shape::size(shape))?, shape, DType::Float32)
}

/// Returns the estimated nanoseconds of four inverted residual blocks on a square image of `side` pixels.
fn estimate_blocks_ns(thread_count: usize, side: usize, channels: usize) -> Result<f64> {
    // Every machine has a level of four lanes, so the estimates hardly depend on the machine.
    let level = SimdLevel::available().into_iter().min_by_key(|level| level.lane_count()).unwrap();
    let engine = Engine::new(Arc::new(Cpu::with(level, thread_count)));
    let [pointwise, spatial] =
        [WindowAxis::POINTWISE, WindowAxis { size: 3, pad: 1, ..WindowAxis::POINTWISE }].map(|x| Window { y: x, x });
    let (mut x, wide) = (create_zeros(&engine, &[1, side, side, channels])?, 6 * channels);
    for _ in 0..4 {
        let y = engine.conv(&x, &create_zeros(&engine, &[1, 1, channels, wide])?, pointwise, [side; 2])?;
        let y = engine.depthwise(&y, &create_zeros(&engine, &[3, 3, wide])?, spatial, [side; 2])?;
        let y = engine.conv(&y, &create_zeros(&engine, &[1, 1, wide, channels])?, pointwise, [side; 2])?;
        x = engine.map(Elem::Add, &[&x, &y], DType::Float32)?;
    }
    Ok(engine.schedule(&x)?.estimated_ns())
}

#[test]
fn images_of_few_rows_use_more_threads_than_rows() -> Result<()> {
    for (side, channels, min_speedup) in [(56, 24, 9.0), (14, 96, 7.0), (7, 160, 7.0)] {
        let speedup = estimate_blocks_ns(1, side, channels)? / estimate_blocks_ns(16, side, channels)?;
        assert!(speedup > min_speedup, "{side} rows: expected over {min_speedup}x on 16 threads, got {speedup}x");
    }
    Ok(())
}

#[test]
fn more_threads_do_not_slow_small_layers() -> Result<()> {
    let [two_threads_ns, many_threads_ns] = [estimate_blocks_ns(2, 6, 16)?, estimate_blocks_ns(64, 6, 16)?];
    assert!(many_threads_ns <= two_threads_ns, "{many_threads_ns} ns on 64 threads, {two_threads_ns} ns on 2");
    Ok(())
}
