//! Partitions the nodes into groups, and each group among the threads, by dynamic programming over the cost model.

use crate::costs::{COSTS, estimate_barrier_ns, get_max_useful_thread_count};
use crate::cpu::Cpu;
use crate::lowering::graph::{StageGraph, StageNode};
use crate::schedule::columns::{ColumnBoundaries, is_channel_chain};
use crate::schedule::group::{StageCall, StageGroup, Task};
use crate::schedule::tiling::GroupCandidate;
use std::ops::Range;
use tenrec_cpu_simd::{MAX_LANES, get_l2_cache_len, partition_range};
use tenrec_cpu_stage::StageSpec;

/// The maximum number of nodes in a group, which bounds the search.
const MAX_GROUP_NODES: usize = 8;
/// The maximum fraction of a group's time that extra tasks may spend on recomputing rows.
const MAX_RECOMPUTED_FRACTION: f64 = 0.03;

/// How finely the work of one thread is split into tasks, which an idle thread can steal.
struct TaskGranularity {
    /// The minimum duration of a task.
    min_ns: f64,
    /// The minimum duration of a task, as a multiple of the time to load its weights.
    min_weight_passes: f64,
    max_tasks_per_thread: usize,
}

/// For a group whose tasks recompute the rows that they share, and for all work without AVX-512. The finer
/// granularities slow models down by up to 15% with AVX2.
const COARSE_TASKS: TaskGranularity =
    TaskGranularity { min_ns: 100_000.0, min_weight_passes: 40.0, max_tasks_per_thread: 8 };
/// For a group of one node.
const SINGLE_NODE_TASKS: TaskGranularity =
    TaskGranularity { min_ns: 20_000.0, min_weight_passes: 4.0, max_tasks_per_thread: 8 };
/// For a group whose tasks recompute rows only when they are stolen.
const CONTINUABLE_TASKS: TaskGranularity =
    TaskGranularity { min_ns: 10_000.0, min_weight_passes: 4.0, max_tasks_per_thread: 12 };

impl TaskGranularity {
    /// Returns the number of tasks for each of `thread_count` threads, if a thread has `thread_ns` of work and each
    /// task reads `weight_len` weights.
    fn count_tasks(&self, thread_count: usize, thread_ns: f64, weight_len: usize) -> usize {
        let min_ns = self.min_ns.max(self.min_weight_passes * weight_len as f64 * COSTS.shared_weight_ns);
        if thread_count == 1 { 1 } else { ((thread_ns / min_ns) as usize).clamp(1, self.max_tasks_per_thread) }
    }
}

/// Returns the number of elements that the rows of one row tile may occupy in a core's cache.
fn get_max_tile_len() -> usize {
    (get_l2_cache_len() / 2).min(96 << 10)
}

/// How a group is partitioned, and its estimated duration.
#[derive(Clone, Copy)]
struct Partition {
    ns: f64,
    /// The number of threads that it keeps busy.
    thread_count: usize,
    /// The number of tasks along the rows and along the columns.
    task_counts: [usize; 2],
    /// The number of row tiles in each task.
    tile_count: usize,
}

impl Partition {
    fn serial(ns: f64) -> Partition {
        Partition { ns, thread_count: 1, task_counts: [1, 1], tile_count: 1 }
    }
}

fn get_fastest(partitions: impl Iterator<Item = Partition>) -> Option<Partition> {
    partitions.min_by(|a, b| a.ns.total_cmp(&b.ns))
}

struct GroupPlanner<'a> {
    graph: &'a StageGraph,
    /// For each value, the last node that reads it.
    last_readers: Vec<usize>,
    thread_count: usize,
    single_node_tasks: TaskGranularity,
    continuable_tasks: TaskGranularity,
}

/// Returns the groups, and their total estimated duration in nanoseconds.
pub fn plan_groups(graph: &StageGraph, cpu: &Cpu) -> (Vec<StageGroup>, f64) {
    let mut last_readers = vec![0; graph.value_lens.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.inputs.iter().for_each(|&value| last_readers[value] = index);
    }
    graph.outputs.iter().for_each(|&value| last_readers[value] = usize::MAX);
    let (single_node_tasks, continuable_tasks) = if cpu.level().lane_count() == MAX_LANES {
        (SINGLE_NODE_TASKS, CONTINUABLE_TASKS)
    } else {
        (COARSE_TASKS, COARSE_TASKS)
    };
    let planner =
        GroupPlanner { graph, last_readers, thread_count: cpu.thread_count(), single_node_tasks, continuable_tasks };
    // For each prefix of the nodes: its minimum duration, and the first node and the partition of its last group.
    let mut best = vec![(0.0, 0, Partition::serial(0.0))];
    for end in 1..=graph.nodes.len() {
        let options = planner
            .list_groups_ending_at(end)
            .map(|(start, partition)| (best[start].0 + partition.ns, start, partition));
        best.push(options.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a single node is always a valid group"));
    }
    let (mut groups, mut end) = (Vec::new(), graph.nodes.len());
    while end > 0 {
        let (_, start, partition) = best[end];
        groups.push(planner.build_group(start..end, partition));
        end = start;
    }
    groups.reverse();
    (groups, best[graph.nodes.len()].0)
}

/// Returns the nanoseconds that storing `len` elements adds, if `part_count` equal parts are stored concurrently.
fn estimate_store_ns(len: usize, part_count: usize) -> f64 {
    let part_len = len as f64 / part_count as f64;
    part_len * COSTS.cache_spill_ns * (part_len / get_max_tile_len() as f64).min(1.0)
}

/// The work of a group's threads, if each runs one task.
struct ThreadLoad {
    /// The duration of the slowest thread.
    max_ns: f64,
    /// The total time that is spent on rows which more than one thread computes.
    recomputed_ns: f64,
    /// The maximum number of elements that one thread computes.
    max_len: usize,
}

/// Returns `None` if `candidate` cannot be partitioned among its threads.
fn estimate_thread_load(candidate: &GroupCandidate<'_>) -> Option<ThreadLoad> {
    let thread_count = candidate.thread_count;
    let (mut max_ns, mut total_ns, mut max_len) = (0.0f64, 0.0, 0);
    for thread in 0..thread_count {
        let rows =
            candidate.get_required_rows(&candidate.get_part(&(0..candidate.unit_count), thread, thread_count))?;
        let row_counts = || candidate.nodes.iter().zip(&rows).map(|(node, rows)| (&node.spec, rows.len()));
        let estimate_ns = |(spec, row_count): (&StageSpec, usize)| {
            let aligned_count = row_count.next_multiple_of(spec.row_alignment).min(spec.row_count);
            spec.estimated_ns * aligned_count as f64 / spec.row_count as f64
        };
        let ns: f64 = row_counts().map(estimate_ns).sum();
        (max_ns, total_ns) = (max_ns.max(ns), total_ns + ns);
        max_len = max_len.max(row_counts().map(|(spec, row_count)| row_count * spec.row_len()).sum());
    }
    let recomputed_ns = total_ns - candidate.nodes.iter().map(|node| node.spec.estimated_ns).sum::<f64>();
    Some(ThreadLoad { max_ns, recomputed_ns, max_len })
}

impl GroupPlanner<'_> {
    /// Returns the most threads that a group of `nodes` should use.
    fn get_max_thread_count(&self, nodes: &Range<usize>) -> usize {
        let estimate_ns =
            |node: &StageNode| node.spec.estimated_ns + node.spec.weight_len as f64 * COSTS.shared_weight_ns;
        self.thread_count
            .min(get_max_useful_thread_count(self.graph.nodes[nodes.clone()].iter().map(estimate_ns).sum()))
    }

    /// Creates the candidate for `nodes`, whose rows are split among the threads of one of `column_part_count` parts.
    fn create_candidate(&self, nodes: &Range<usize>, column_part_count: usize) -> GroupCandidate<'_> {
        let thread_count = self.get_max_thread_count(nodes) / column_part_count;
        GroupCandidate::new(self.graph, nodes.clone(), &self.last_readers, thread_count)
    }

    /// Returns the first node and the partition of each possible group whose last node is `end - 1`.
    fn list_groups_ending_at(&self, end: usize) -> impl Iterator<Item = (usize, Partition)> {
        let nodes = &self.graph.nodes;
        // Fusing nodes whose total duration is close to that of a barrier is not worth the search.
        let starts =
            (end.saturating_sub(MAX_GROUP_NODES)..end - 1).rev().take_while(move |&start| self.can_fuse(start, end));
        let starts = starts.filter(move |&start| {
            nodes[start..end].iter().map(|node| node.spec.estimated_ns).sum::<f64>() > 2.0 * COSTS.barrier_ns
        });
        std::iter::once((end - 1, self.partition_node(end - 1))).chain(starts.filter_map(move |start| {
            let partitions = [self.partition_by_rows(&(start..end)), self.partition_by_channels(&(start..end))];
            Some((start, get_fastest(partitions.into_iter().flatten())?))
        }))
    }

    /// Whether every node in `start + 1..end` that reads the result of node `start` reads it row by row, and none
    /// may run in place.
    fn can_fuse(&self, start: usize, end: usize) -> bool {
        let source = &self.graph.nodes[start];
        let reads_in_full = |reader: &StageNode| {
            let mut reads = reader.inputs.iter().enumerate().filter(|(_, value)| **value == source.output);
            reads.any(|(input, _)| source.shares_output || reader.stage.get_input_range(input, 0..1).is_none())
        };
        let nodes = &self.graph.nodes[start..end];
        !nodes[1..].iter().any(reads_in_full) && nodes.iter().all(|node| node.in_place_update.is_none())
    }

    /// Returns the nanoseconds that a split by columns adds to a group of `nodes` if the slowest thread computes these
    /// fractions of it. Other groups partition by rows, so its input and its output move between cores.
    fn estimate_transfer_ns(&self, nodes: &[StageNode], column_part_count: usize, [rows, columns]: [f64; 2]) -> f64 {
        let input_len = nodes[0].inputs.first().map_or(0, |&value| self.graph.value_lens[value]);
        let output_len = nodes[nodes.len() - 1].spec.output_len();
        (input_len + output_len / column_part_count) as f64 * rows * (1.0 - columns) * COSTS.core_transfer_ns
    }

    /// Returns the best partition for a group of only node `index`.
    fn partition_node(&self, index: usize) -> Partition {
        let nodes = &self.graph.nodes[index..index + 1];
        let spec = &nodes[0].spec;
        let (output_len, weights_ns) = (spec.output_len(), spec.weight_len as f64 * COSTS.shared_weight_ns);
        let serial = Partition::serial(spec.estimated_ns + weights_ns + estimate_store_ns(output_len, 1));
        if serial.ns < COSTS.barrier_ns {
            return serial;
        }
        let (row_blocks, columns) = (spec.row_count.div_ceil(spec.row_alignment), ColumnBoundaries::new(nodes));
        let max_thread_count = self.get_max_thread_count(&(index..index + 1));
        let partition_with = |column_part_count: usize| {
            let row_part_count = (max_thread_count / column_part_count).min(row_blocks);
            let thread_count = row_part_count * column_part_count;
            // The fractions of the columns and of the rows that the slowest thread computes.
            let column_fraction = columns.get_max_fraction(column_part_count);
            let max_rows = (row_blocks.div_ceil(row_part_count) * spec.row_alignment).min(spec.row_count);
            let row_fraction = max_rows as f64 / spec.row_count as f64;
            let ns = (spec.estimated_ns * row_fraction + weights_ns) * column_fraction
                + self.estimate_transfer_ns(nodes, column_part_count, [row_fraction, column_fraction])
                + estimate_store_ns(output_len, thread_count);
            let reread_len = if row_part_count > 1 { spec.weight_len } else { 0 };
            let tasks_per_thread = self.single_node_tasks.count_tasks(thread_count, ns, reread_len);
            let task_counts = if row_part_count > 1 {
                [(row_part_count * tasks_per_thread).min(row_blocks), column_part_count]
            } else {
                [1, (column_part_count * tasks_per_thread).min(columns.max_part_count())]
            };
            Partition { ns: ns + estimate_barrier_ns(thread_count), thread_count, task_counts, tile_count: 1 }
        };
        let partitions = (1..=max_thread_count.min(columns.max_part_count())).map(partition_with);
        partitions.fold(serial, |best, partition| if partition.ns < best.ns { partition } else { best })
    }

    /// Returns the best partition of several `nodes` that splits their channels, if they are independent. Each thread
    /// then reads only its part of the weights, and an image of few rows keeps many threads busy.
    fn partition_by_channels(&self, nodes: &Range<usize>) -> Option<Partition> {
        is_channel_chain(self.graph, nodes).then_some(())?;
        let columns = ColumnBoundaries::new(&self.graph.nodes[nodes.clone()]);
        let partition_with = |column_part_count: usize| {
            let candidate = self.create_candidate(nodes, column_part_count);
            let ThreadLoad { max_ns, max_len, .. } = estimate_thread_load(&candidate)?;
            let (row_part_count, column_fraction) =
                (candidate.thread_count, columns.get_max_fraction(column_part_count));
            let stores_only_result = !candidate.is_stored[..nodes.len() - 1].contains(&true);
            (stores_only_result && max_len as f64 * column_fraction <= get_max_tile_len() as f64).then_some(())?;
            let weight_len: usize = candidate.nodes.iter().map(|node| node.spec.weight_len).sum();
            let (thread_count, fractions) =
                (row_part_count * column_part_count, [1.0 / row_part_count as f64, column_fraction]);
            let ns = (max_ns + weight_len as f64 * COSTS.shared_weight_ns) * column_fraction
                + self.estimate_transfer_ns(candidate.nodes, column_part_count, fractions)
                + estimate_store_ns(candidate.nodes[nodes.len() - 1].spec.output_len(), thread_count)
                + estimate_barrier_ns(thread_count);
            Some(Partition { ns, thread_count, task_counts: [row_part_count, column_part_count], tile_count: 1 })
        };
        get_fastest((2..=self.get_max_thread_count(nodes).min(columns.max_part_count())).filter_map(partition_with))
    }

    /// Returns the best partition of several `nodes` that splits only their rows, if they can form a group.
    fn partition_by_rows(&self, nodes: &Range<usize>) -> Option<Partition> {
        let candidate = self.create_candidate(nodes, 1);
        let unit_blocks = candidate.unit_count.div_ceil(candidate.unit_alignment);
        let thread_count = candidate.thread_count;
        let weight_len: usize = candidate.nodes.iter().map(|node| node.spec.weight_len).sum();
        let ThreadLoad { max_ns, recomputed_ns, max_len } = estimate_thread_load(&candidate)?;
        // More tasks recompute more rows.
        let max_tasks = (max_ns * MAX_RECOMPUTED_FRACTION / recomputed_ns.max(1.0)) as usize;
        let tasks_per_thread = COARSE_TASKS.count_tasks(thread_count, max_ns, weight_len).min(max_tasks).max(1);
        let max_tile_count = (unit_blocks / (thread_count * tasks_per_thread)).max(1);
        let tile_count = (max_len / tasks_per_thread).div_ceil(get_max_tile_len()).clamp(1, max_tile_count);
        let tiles_per_thread = tasks_per_thread * tile_count;
        let weight_passes = if weight_len > get_l2_cache_len() / 2 { tiles_per_thread } else { 1 };
        // A line buffer that exceeds L2 is at least reused in L3.
        let spill_factor = if max_len / tiles_per_thread <= 2 * get_max_tile_len() { 0.0 } else { 0.3 };
        let estimate_output_ns = |(node, &is_stored): (&StageNode, &bool)| {
            let (factor, part_count) = if is_stored { (1.0, 1) } else { (spill_factor, tiles_per_thread) };
            factor * estimate_store_ns(node.spec.output_len(), thread_count * part_count) * part_count as f64
        };
        let ns = max_ns
            + (candidate.nodes.len() * (tiles_per_thread - 1)) as f64 * COSTS.row_tile_ns
            + (weight_len * weight_passes) as f64 * COSTS.shared_weight_ns
            + candidate.nodes.iter().zip(&candidate.is_stored).map(estimate_output_ns).sum::<f64>()
            + estimate_barrier_ns(thread_count);
        if thread_count > 1 && candidate.is_tiling_invariant() {
            let fine_count = self.continuable_tasks.count_tasks(thread_count, max_ns, weight_len);
            let task_count = thread_count * fine_count.min(max_tile_count * tasks_per_thread).max(tiles_per_thread);
            return Some(Partition { ns, thread_count, task_counts: [task_count, 1], tile_count: 1 });
        }
        Some(Partition { ns, thread_count, task_counts: [thread_count * tasks_per_thread, 1], tile_count })
    }

    fn build_group(&self, nodes: Range<usize>, partition: Partition) -> StageGroup {
        let Partition { thread_count, task_counts: [row_part_count, column_part_count], tile_count, .. } = partition;
        let mut group = if nodes.len() > 1 {
            let candidate = self.create_candidate(&nodes, column_part_count);
            let row_threads = candidate.thread_count;
            candidate
                .build_group(row_part_count, tile_count)
                .or_else(|| candidate.build_group(row_threads, row_part_count / row_threads * tile_count))
                .or_else(|| candidate.build_group(row_threads, 1))
                .expect("`estimate_thread_load` checked this partition")
        } else {
            let spec = &self.graph.nodes[nodes.start].spec;
            let build_task = |index: usize| {
                let blocks = partition_range(index, row_part_count, spec.row_count.div_ceil(spec.row_alignment));
                let rows = blocks.start * spec.row_alignment..spec.row_count.min(blocks.end * spec.row_alignment);
                Task {
                    calls: vec![StageCall::new(nodes.start, rows.clone(), 0..spec.width, rows.start)],
                    continuation: None,
                }
            };
            let tasks = (0..row_part_count).map(build_task).collect();
            StageGroup { nodes: nodes.clone(), tasks, thread_count, line_buffers: vec![None] }
        };
        if column_part_count > 1 {
            ColumnBoundaries::new(&self.graph.nodes[nodes]).split_tasks(&mut group, column_part_count);
        }
        StageGroup { thread_count, ..group }
    }
}
