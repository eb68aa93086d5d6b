//! A driver, with the pipelines and the idle buffers that all plans on it share.

use super::buffer_pool::BufferPool;
use super::pipeline_cache::{Pipeline, PipelineCache};
use super::queue::Queue;
use crate::driver::{BufferId, DeviceInfo, Driver, ShaderSource, TextureSize};
use crate::sync::lock;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use tenrec_core::Result;

/// Its locks are acquired in the order of the fields.
pub(crate) struct Device {
    pub info: DeviceInfo,
    pipelines: Mutex<PipelineCache>,
    queue: Mutex<Queue>,
    pool: Mutex<BufferPool>,
}

impl Device {
    pub fn new(driver: Box<dyn Driver>) -> Device {
        let (info, queue) = (driver.info(), Mutex::new(Queue::new(driver)));
        Device { info, pipelines: Mutex::default(), queue, pool: Mutex::default() }
    }

    /// Locks the queue, and destroys the idle buffers that exceed the pool's limits.
    pub fn lock_queue(&self) -> MutexGuard<'_, Queue> {
        let mut queue = lock(&self.queue);
        self.trim_pool(&mut queue);
        queue
    }

    pub(super) fn lock_pool(&self) -> MutexGuard<'_, BufferPool> {
        lock(&self.pool)
    }

    fn trim_pool(&self, queue: &mut Queue) {
        let mut pool = self.lock_pool();
        let capacity_bytes = pool.capacity_bytes();
        queue.destroy_buffers(pool.shrink_to(capacity_bytes));
    }

    /// Returns the size of its idle buffers, pipelines, bind groups, uniform buffers and staging buffers.
    pub fn get_cached_bytes(&self) -> u64 {
        let pipeline_bytes = lock(&self.pipelines).size_bytes() as u64;
        let queue_bytes = self.lock_queue().get_cached_bytes();
        pipeline_bytes + queue_bytes + self.lock_pool().size_bytes()
    }

    /// Returns the pipeline for each of the distinct, unlinked `shaders`. Compiles the missing ones together.
    pub(super) fn get_or_create_pipelines(&self, shaders: &[&ShaderSource]) -> Result<Vec<Arc<Pipeline>>> {
        let mut cache = lock(&self.pipelines);
        let hits = Vec::from_iter(shaders.iter().map(|shader| cache.get_pipeline(shader)));
        let misses =
            Vec::from_iter(shaders.iter().zip(&hits).filter(|(_, hit)| hit.is_none()).map(|(&shader, _)| shader));
        let compiled = match misses[..] {
            [] => Vec::new(),
            _ => cache.compile_pipelines(&mut *self.lock_queue().driver, &misses),
        };
        let mut compiled = compiled.into_iter();
        hits.into_iter().map(|hit| hit.map_or_else(|| compiled.next().expect("each miss has a result"), Ok)).collect()
    }

    /// Pins all of `pipelines` against eviction, unless one has been evicted.
    pub(super) fn pin_pipelines(&self, pipelines: &[Weak<Pipeline>]) -> Option<Vec<Arc<Pipeline>>> {
        lock(&self.pipelines).pin_pipelines(pipelines)
    }

    /// Creates a buffer of `size`. If that fails, it destroys the idle buffers and retries once.
    fn create_buffer(&self, size: TextureSize) -> Result<BufferId> {
        let mut queue = self.lock_queue();
        queue.driver.create_buffer(size).or_else(|_| {
            queue.destroy_buffers(self.lock_pool().shrink_to(0));
            queue.driver.finish()?;
            queue.driver.create_buffer(size)
        })
    }
}

/// A buffer that returns to its device's pool when it is dropped.
pub(super) struct PooledBuffer {
    pub device: Arc<Device>,
    pub id: BufferId,
    pub size: TextureSize,
    /// False for a buffer of the application, which no shader may overwrite.
    is_reusable: bool,
}

impl PooledBuffer {
    /// Takes ownership of the buffer `id`, which is not in the pool.
    pub fn new(device: &Arc<Device>, id: BufferId, size: TextureSize) -> Arc<PooledBuffer> {
        Arc::new(PooledBuffer { device: device.clone(), id, size, is_reusable: true })
    }

    /// Like [`PooledBuffer::new`], for a buffer of the application. Dropping it destroys the driver's handle.
    pub fn from_external(device: &Arc<Device>, id: BufferId, size: TextureSize) -> Arc<PooledBuffer> {
        Arc::new(PooledBuffer { device: device.clone(), id, size, is_reusable: false })
    }

    pub fn allocate(device: &Arc<Device>, size: TextureSize) -> Result<Arc<PooledBuffer>> {
        let idle_id = device.lock_pool().take_buffer(size, |_| true);
        Ok(PooledBuffer::new(device, idle_id.map_or_else(|| device.create_buffer(size), Ok)?, size))
    }
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        match self.is_reusable {
            true => self.device.lock_pool().release_buffer(self.size, self.id),
            false => self.device.lock_pool().discard_buffer(self.id),
        }
        // Another thread may hold the queue while it compiles. The next `lock_queue` then trims the pool.
        if let Ok(mut queue) = self.device.queue.try_lock() {
            self.device.trim_pool(&mut queue);
        }
    }
}
