//! The compiled shaders of a device, in a least-recently-used cache that is bounded in bytes.

use crate::driver::{Driver, PipelineId, ShaderSource};
use crate::shader::link_library;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use tenrec_core::Result;

/// The capacity (128 MB), which is about a thousand pipelines.
const CAPACITY_BYTES: usize = 128 << 20;
/// No graphics API reports the size of a pipeline, so it is estimated as 64 KB plus a multiple of its source's length.
const PIPELINE_OVERHEAD_BYTES: usize = 64 << 10;
const BYTES_PER_SOURCE_BYTE: usize = 16;

/// A cached pipeline. An [`Arc`] outside the cache pins it against eviction, so a schedule holds only a [`Weak`].
pub(super) struct Pipeline {
    pub id: PipelineId,
    size_bytes: usize,
    /// The cache's `use_count` when it was last used.
    last_use: AtomicU64,
}

#[derive(Default)]
pub(super) struct PipelineCache {
    /// By unlinked source.
    pipelines: FxHashMap<ShaderSource, Arc<Pipeline>>,
    size_bytes: usize,
    use_count: u64,
}

impl PipelineCache {
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    fn mark_used(&mut self, pipeline: Arc<Pipeline>) -> Arc<Pipeline> {
        self.use_count += 1;
        pipeline.last_use.store(self.use_count, Relaxed);
        pipeline
    }

    /// Returns the pipeline for the unlinked `shader`, if it is cached.
    pub fn get_pipeline(&mut self, shader: &ShaderSource) -> Option<Arc<Pipeline>> {
        self.pipelines.get(shader).cloned().map(|pipeline| self.mark_used(pipeline))
    }

    /// Pins all of `pipelines`, unless one has been evicted.
    pub fn pin_pipelines(&mut self, pipelines: &[Weak<Pipeline>]) -> Option<Vec<Arc<Pipeline>>> {
        pipelines.iter().map(|pipeline| pipeline.upgrade().map(|pipeline| self.mark_used(pipeline))).collect()
    }

    /// Links, compiles and caches `shaders`, which are distinct and not yet cached. Returns a result for each.
    pub fn compile_pipelines(
        &mut self,
        driver: &mut dyn Driver,
        shaders: &[&ShaderSource],
    ) -> Vec<Result<Arc<Pipeline>>> {
        let link_shader = |shader: &&ShaderSource| ShaderSource { wgsl: link_library(&shader.wgsl), ..**shader };
        let estimate_bytes =
            |linked: &ShaderSource| PIPELINE_OVERHEAD_BYTES + BYTES_PER_SOURCE_BYTE * linked.wgsl.len();
        let linked_shaders = Vec::from_iter(shaders.iter().map(link_shader));
        self.shrink_to(CAPACITY_BYTES.saturating_sub(linked_shaders.iter().map(estimate_bytes).sum()), driver);
        // SAFETY: only this crate generates shaders. Their loops are counted, their integer divisors are positive sizes
        // or are compared with 0, and they write workgroup memory before they read it.
        let results = unsafe { driver.create_pipelines(&linked_shaders) };
        let insert_pipeline = |(index, result): (usize, Result<PipelineId>)| {
            let size_bytes = estimate_bytes(&linked_shaders[index]);
            let pipeline = Arc::new(Pipeline { id: result?, size_bytes, last_use: AtomicU64::new(0) });
            self.pipelines.insert(shaders[index].clone(), pipeline.clone());
            self.size_bytes += size_bytes;
            Ok(self.mark_used(pipeline))
        };
        results.into_iter().enumerate().map(insert_pipeline).collect()
    }

    /// Destroys the least recently used pipelines until the cache is within `max_bytes` or all the others are pinned.
    fn shrink_to(&mut self, max_bytes: usize, driver: &mut dyn Driver) {
        while self.size_bytes > max_bytes {
            let unpinned = self.pipelines.values().filter(|pipeline| Arc::strong_count(pipeline) == 1);
            let Some(oldest) = unpinned.min_by_key(|pipeline| pipeline.last_use.load(Relaxed)) else { return };
            let id = oldest.id;
            self.size_bytes -= oldest.size_bytes;
            self.pipelines.retain(|_, pipeline| pipeline.id != id);
            driver.destroy_pipeline(id);
        }
    }
}
