//! A schedule: groups of stages, their tasks, and the stage calls of each task.

use std::ops::Range;

/// Consecutive nodes that run between two barriers.
pub struct StageGroup {
    pub nodes: Range<usize>,
    /// Together they compute every value that the group stores.
    pub tasks: Vec<Task>,
    /// The number of threads that the tasks were sized for, and the most that may run them.
    pub thread_count: usize,
    /// For each node whose result only this group reads, its *line buffer*: the range of a thread's scratch memory that
    /// holds its most recent rows. The result of any other node is *stored* in full.
    pub line_buffers: Vec<Option<Range<usize>>>,
}

/// Work that depends on no other task of its group.
pub struct Task {
    pub calls: Vec<StageCall>,
    /// The calls that suffice on a thread whose line buffers still hold the rows of the previous task.
    pub continuation: Option<Vec<StageCall>>,
}

impl Task {
    /// Returns the calls to run. `follows_previous` means that this thread has just run the previous task.
    pub fn get_calls(&self, follows_previous: bool) -> &[StageCall] {
        self.continuation.as_ref().filter(|_| follows_previous).unwrap_or(&self.calls)
    }
}

/// One call of [`Stage::run`](tenrec_cpu_stage::Stage::run).
pub struct StageCall {
    pub node: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The first row that the node's line buffer, if it has one, must still hold after the call.
    pub keep_from: usize,
    pub prefetch_plan: PrefetchPlan,
}

impl StageCall {
    pub fn new(node: usize, rows: Range<usize>, columns: Range<usize>, keep_from: usize) -> StageCall {
        StageCall { node, rows, columns, keep_from, prefetch_plan: PrefetchPlan::default() }
    }
}

/// The offsets of a node's result that the current thread has computed and can still read.
#[derive(Clone, Default)]
pub struct ResidentRange(pub Range<usize>);

impl ResidentRange {
    /// Adds the `offsets` that a call is about to write to a stored value.
    pub fn extend_stored(&mut self, offsets: Range<usize>) {
        self.0 = if self.0.end == offsets.start { self.0.start } else { offsets.start }..offsets.end;
    }

    /// Adds the `offsets` that a call is about to write to a line buffer of `capacity` elements, which must keep the
    /// elements from offset `keep_from` on. Returns the range of the line buffer that must first move to its start.
    pub fn extend_line_buffer(&mut self, offsets: Range<usize>, keep_from: usize, capacity: usize) -> Range<usize> {
        let previous = self.0.clone();
        assert!(keep_from <= offsets.start && offsets.end - keep_from <= capacity);
        if keep_from == offsets.start {
            self.0 = offsets;
            return 0..0;
        }
        assert!(previous.start <= keep_from && previous.end == offsets.start);
        let is_full = offsets.end - previous.start > capacity;
        self.0 = if is_full { keep_from } else { previous.start }..offsets.end;
        if is_full { keep_from - previous.start..previous.len() } else { 0..0 }
    }
}

/// What a call should prefetch, in terms of nodes and values. A run resolves it to addresses.
#[derive(Clone, Default)]
pub struct PrefetchPlan {
    /// Nodes, each with the columns whose weights to prefetch.
    pub weights: [Option<(usize, Range<usize>)>; 2],
    /// A value that is read next and one that is written next, each with a range of offsets.
    pub activations: [Option<(usize, Range<usize>)>; 2],
}
