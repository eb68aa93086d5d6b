//! The values of the cost model, which were tuned on x86-64 CPUs with AVX2 and AVX-512.

use tenrec_cpu_stage::CostModel;

pub const COSTS: CostModel = CostModel {
    vector_fma_ns: 0.14,
    winograd_transform_ns: 1.2,
    scalar_operation_ns: 0.4,
    element_access_ns: 0.03,
    copy_setup_ns: 1.0,
    array_copy_ns: 0.1,
    cold_weight_ns: 0.1,
    shared_weight_ns: 0.05,
    cache_spill_ns: 0.2,
    core_transfer_ns: 0.12,
    row_tile_ns: 500.0,
    barrier_ns: 1000.0,
    min_copy_task_ns: 3000.0,
};

/// What each thread beyond the second adds to a barrier, as a fraction of [`CostModel::barrier_ns`]. The calling thread
/// writes and then reads one cache line of each worker.
const BARRIER_GROWTH: f64 = 0.15;

/// Returns the nanoseconds that starting and joining `thread_count` threads adds to a group.
pub fn estimate_barrier_ns(thread_count: usize) -> f64 {
    if thread_count < 2 { 0.0 } else { COSTS.barrier_ns * (1.0 + BARRIER_GROWTH * (thread_count - 2) as f64) }
}

/// Returns the thread count, from 2 up, that minimizes the sum of the barrier and one thread's share of `serial_ns`.
pub fn get_max_useful_thread_count(serial_ns: f64) -> usize {
    ((serial_ns / (COSTS.barrier_ns * BARRIER_GROWTH)).sqrt() as usize).max(2)
}
