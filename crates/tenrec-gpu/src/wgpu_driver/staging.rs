//! Reads buffers through a pool of mappable staging buffers.

use super::context::Context;
use crate::driver::PendingRead;
use crate::sync::lock;
use std::sync::{Arc, Mutex, mpsc};
use tenrec_core::Result;
use wgpu::BufferUsages;

/// The maximum total size (64 MB) and the maximum number of idle staging buffers.
const MAX_IDLE_BYTES: u64 = 64 << 20;
const MAX_IDLE_BUFFERS: usize = 64;
/// The smallest size class. The others are the powers of two above it.
const MIN_BUFFER_BYTES: u64 = 4096;

/// The idle buffers, least recently used first. Its clones share them.
#[derive(Clone, Default)]
pub(super) struct StagingPool(Arc<Mutex<Vec<wgpu::Buffer>>>);

fn get_total_bytes(buffers: &[wgpu::Buffer]) -> u64 {
    buffers.iter().map(wgpu::Buffer::size).sum()
}

impl StagingPool {
    pub fn get_size_bytes(&self) -> u64 {
        get_total_bytes(&lock(&self.0))
    }

    fn acquire_buffer(&self, context: &Context, min_bytes: u64) -> Result<wgpu::Buffer> {
        let is_pooled = min_bytes <= MAX_IDLE_BYTES;
        let size_bytes = if is_pooled { min_bytes.next_power_of_two().max(MIN_BUFFER_BYTES) } else { min_bytes };
        let mut idle = lock(&self.0);
        match idle.iter().rposition(|buffer| buffer.size() == size_bytes) {
            Some(index) => Ok(idle.remove(index)),
            None => context.create_buffer(size_bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST),
        }
    }

    fn release_buffer(&self, buffer: wgpu::Buffer) {
        let mut idle = lock(&self.0);
        idle.extend((buffer.size() <= MAX_IDLE_BYTES).then_some(buffer));
        while idle.len() > MAX_IDLE_BUFFERS || get_total_bytes(&idle) > MAX_IDLE_BYTES {
            idle.remove(0);
        }
    }

    /// Submits a copy of the first `len` elements of `source`. The result waits only for that submission.
    pub fn start_read(&self, context: &Context, source: &wgpu::Buffer, len: usize) -> Result<PendingRead> {
        let size_bytes = 4 * len as u64;
        let staging = self.acquire_buffer(context, size_bytes)?;
        let (sender, receiver) = mpsc::channel();
        let submission_index = context.run_command(|| {
            let index =
                context.submit_commands(|encoder| encoder.copy_buffer_to_buffer(source, 0, &staging, 0, size_bytes));
            staging.map_async(wgpu::MapMode::Read, ..size_bytes, move |status| _ = sender.send(status));
            index
        })?;
        let (pool, context) = (self.clone(), context.clone());
        Ok(Box::new(move |destination| {
            context.wait_for_submission(submission_index)?;
            // Another thread's poll may have taken the callback, and not yet have called it.
            let status = receiver.recv().unwrap_or(Err(wgpu::BufferAsyncError));
            status.map_err(|cause| context.record_failure(cause))?;
            let bytes = staging.get_mapped_range(..size_bytes).map_err(|cause| context.record_failure(cause))?;
            bytemuck::cast_slice_mut(destination).copy_from_slice(&bytes);
            drop(bytes);
            context.run_command(|| staging.unmap())?;
            pool.release_buffer(staging);
            Ok(())
        }))
    }
}
