//! Submits dispatches to a driver, with cached bind groups.

use super::bind_group_cache::BindGroupCache;
use crate::driver::{BufferId, Dispatch, Driver, PipelineId};
use std::ops::Range;
use tenrec_core::Result;

/// The maximum number of dispatches that are timed together. Each takes two of the 4,096 queries of a query set.
const MAX_TIMED_DISPATCHES: usize = 2048;

/// A dispatch that has no bind group yet.
pub(super) struct RecordedDispatch {
    pub pipeline: PipelineId,
    pub grid: [u32; 2],
    /// Its range of the schedule's uniforms, in `u32`s.
    pub uniform_range: Range<usize>,
    /// Its range of [`Batch::buffers`]: the output, followed by the inputs.
    pub buffer_range: Range<usize>,
}

/// Consecutive dispatches of one schedule, which are submitted together.
#[derive(Default)]
pub(super) struct Batch {
    pub schedule_id: u64,
    pub dispatches: Vec<RecordedDispatch>,
    pub buffers: Vec<BufferId>,
    /// All uniforms of the schedule. Those of `dispatches` are set.
    pub uniforms: Vec<u32>,
}

pub(crate) struct Queue {
    pub driver: Box<dyn Driver>,
    bind_groups: BindGroupCache,
}

impl Queue {
    pub(super) fn new(driver: Box<dyn Driver>) -> Queue {
        Queue { driver, bind_groups: BindGroupCache::default() }
    }

    pub(super) fn get_cached_bytes(&self) -> u64 {
        self.bind_groups.size_bytes() as u64 + self.driver.get_staging_bytes()
    }

    pub(super) fn destroy_buffers(&mut self, buffers: Vec<BufferId>) {
        for buffer in buffers {
            self.bind_groups.unbind_buffer(&mut *self.driver, buffer);
            self.driver.destroy_buffer(buffer);
        }
    }

    /// Updates the uniform buffer of `batch`, which is not empty, and returns its dispatches with their bind groups.
    fn bind_batch(&mut self, batch: &Batch) -> Result<Vec<Dispatch>> {
        let schedule = (batch.schedule_id, batch.uniforms.len());
        let start = batch.dispatches[0].uniform_range.start;
        let end = batch.dispatches[batch.dispatches.len() - 1].uniform_range.end;
        self.bind_groups.with_schedule(&mut *self.driver, schedule, |driver, bindings| {
            bindings.update_uniforms(driver, start, &batch.uniforms[start..end])?;
            let bind_dispatch =
                |RecordedDispatch { pipeline, grid, uniform_range, buffer_range }: &RecordedDispatch| {
                    let buffers = &batch.buffers[buffer_range.clone()];
                    let bind_group = bindings.get_or_create_bind_group(driver, uniform_range.clone(), buffers)?;
                    Ok(Dispatch { pipeline: *pipeline, bind_group, grid: *grid })
                };
            batch.dispatches.iter().map(bind_dispatch).collect()
        })
    }

    pub(super) fn submit_batch(&mut self, batch: &Batch) -> Result<()> {
        let dispatches = self.bind_batch(batch)?;
        self.driver.submit(&dispatches)
    }

    /// Runs `batch`, and returns the duration of each dispatch in seconds.
    pub(super) fn time_batch(&mut self, batch: &Batch) -> Result<Vec<f64>> {
        let mut durations = Vec::new();
        for dispatches in self.bind_batch(batch)?.chunks(MAX_TIMED_DISPATCHES) {
            match self.driver.time_dispatches(dispatches)? {
                Some(measured) => durations.extend(measured),
                None => self.time_on_host(dispatches, &mut durations)?,
            }
        }
        Ok(durations)
    }

    /// Submits each of `dispatches` alone, and appends the seconds until it completes to `durations`.
    fn time_on_host(&mut self, dispatches: &[Dispatch], durations: &mut Vec<f64>) -> Result<()> {
        let mut start_seconds = self.driver.finish()?;
        for &dispatch in dispatches {
            self.driver.submit(&[dispatch])?;
            let end_seconds = self.driver.finish()?;
            durations.push(end_seconds - std::mem::replace(&mut start_seconds, end_seconds));
        }
        Ok(())
    }
}
