//! The machine parameters from which kernels and the scheduler estimate durations.

/// Estimated costs in nanoseconds on one core. An element has 32 bits.
///
/// The values are in `tenrec-cpu`, so that tuning them recompiles no kernel.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    /// One vector multiply-add in a compute-bound GEMM microkernel.
    pub vector_fma_ns: f64,
    /// Winograd's input or output transform of one vector at one interpolation point.
    pub winograd_transform_ns: f64,
    /// One scalar operation of a host function.
    pub scalar_operation_ns: f64,
    /// Reading or writing one element that is in cache.
    pub element_access_ns: f64,
    /// Starting a contiguous copy, or moving one element of a strided copy.
    pub copy_setup_ns: f64,
    /// Copying one element between a tensor and a caller's array, excluding page faults.
    pub array_copy_ns: f64,
    /// Loading one weight that is in no core's cache, beyond what arithmetic hides. It ranks convolution algorithms.
    pub cold_weight_ns: f64,
    /// Loading one weight into one more core, beyond what arithmetic hides. It ranks partitions among threads.
    pub shared_weight_ns: f64,
    /// Writing one element beyond a core's L2 cache and reading it back.
    pub cache_spill_ns: f64,
    /// Moving one element from one core's cache to another's.
    pub core_transfer_ns: f64,
    /// Calling a stage for one more row tile, which includes sliding its line buffer.
    pub row_tile_ns: f64,
    /// Waking the threads for a group of stages and waiting for them.
    pub barrier_ns: f64,
    /// The minimum duration of a copy that amortizes handing it to another thread.
    pub min_copy_task_ns: f64,
}
