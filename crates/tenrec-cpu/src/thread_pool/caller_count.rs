//! Counts the threads that are running long plans on a pool.

use crate::platform::Instant;
use crossbeam_utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// How long a caller still counts after its plan ends, in microseconds. It is usually preparing its next plan then, so
/// a worker that took its core would soon have to share it.
const RETENTION_MICROS: u64 = 2000;
/// The low bits of [`CallerCount::recent_peak`], which hold the count.
const COUNT_BITS: u32 = 16;

pub struct CallerCount {
    current: CachePadded<AtomicUsize>,
    /// The highest recent count above one, with the microseconds since `epoch` when it was last seen. Otherwise 0.
    recent_peak: CachePadded<AtomicU64>,
    epoch: Instant,
}

impl CallerCount {
    pub fn new() -> CallerCount {
        CallerCount { current: CachePadded::default(), recent_peak: CachePadded::default(), epoch: Instant::now() }
    }

    pub fn increment(&self) {
        self.current.fetch_add(1, Relaxed);
    }

    pub fn decrement(&self) {
        self.current.fetch_sub(1, Relaxed);
    }

    /// Returns the highest count in the last [`RETENTION_MICROS`], and at least 1.
    pub fn get_recent_peak(&self) -> usize {
        let (current, peak) = (self.current.load(Relaxed).min(u16::MAX.into()) as u64, self.recent_peak.load(Relaxed));
        if current <= 1 && peak == 0 {
            return 1;
        }
        let (now, peak_count) = (self.epoch.elapsed().as_micros() as u64, peak % (1 << COUNT_BITS));
        if current < peak_count && now < (peak >> COUNT_BITS) + RETENTION_MICROS {
            return peak_count as usize;
        }
        self.recent_peak.store(if current > 1 { now << COUNT_BITS | current } else { 0 }, Relaxed);
        current.max(1) as usize
    }
}
