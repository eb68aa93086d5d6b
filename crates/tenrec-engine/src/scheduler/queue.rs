//! Tracks the nodes that have not been computed, and measures the memory that only they keep allocated.
//!
//! A *retained* buffer is one to which the program holds no handle, but which an uncomputed node reads.

use crate::lazy::{Job, JobStatus, LazyNode, NodeState, get_next_sequence_number};
use crate::sync::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Weak};

/// The maximum number of idle nodes. It exceeds the length of a typical training step, whose graphs then repeat
/// exactly and hit the plan cache.
const MAX_IDLE_NODES: usize = 1 << 15;
/// The retained memory (32 MB) at which idle nodes are computed. Less would cut more graphs short.
pub(super) const MAX_RETAINED_BYTES: u64 = 32 << 20;
/// The approximate size of a job, without its compiled graph.
const BYTES_PER_JOB: u64 = 4096;

#[derive(Default)]
pub(super) struct PendingQueue {
    /// Oldest first. Some have since been dropped or computed.
    nodes: Vec<Weak<LazyNode>>,
    /// The number of `nodes` that were not idle at the last audit.
    busy_node_count: usize,
    /// A node with a smaller sequence number was created before the last audit.
    pub audit_sequence_number: u64,
    /// The bytes that the program has uploaded since in-flight jobs were last held to their limits.
    pub uploaded_bytes: u64,
    /// The other bytes that may have become retained since the last audit: new results and released tensors.
    pub unaudited_bytes: u64,
    /// The size of replaced weights that only scheduled replays keep allocated.
    pub stale_weight_bytes: u64,
}

/// Why a node has not been computed. A buffer counts as retained by the first of these that reads it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// It is part of a recording in progress.
    Traced,
    /// It is pending, or its job is [idle](JobStatus::Idle).
    Idle,
    Submitted,
    Awaited,
}

/// A node that is in the queue or is read by one that is.
struct Entry {
    node: Arc<LazyNode>,
    /// Why it has not been computed, if it is in the queue.
    reason: Option<Reason>,
    /// The number of references to it from the queue's nodes and their jobs.
    reader_count: usize,
    reader_reason: Reason,
}

impl Entry {
    fn has_handle(&self) -> bool {
        Arc::strong_count(&self.node) > self.reader_count + 1
    }
}

/// Jobs that another thread is expected to run.
#[derive(Default)]
pub(super) struct InFlightJobs {
    pub jobs: Vec<Arc<Job>>,
    /// The size of the evaluated buffers that they retain, and of the largest of those.
    pub retained_bytes: u64,
    pub max_buffer_bytes: u64,
}

impl InFlightJobs {
    /// The approximate size of the jobs themselves and of their distinct compiled graphs.
    pub fn get_overhead_bytes(&self) -> u64 {
        let mut graphs = FxHashSet::default();
        let distinct_graphs =
            self.jobs.iter().map(|job| &job.compiled).filter(|graph| graphs.insert(Arc::as_ptr(graph)));
        self.jobs.len() as u64 * BYTES_PER_JOB + distinct_graphs.map(|graph| graph.size_bytes() as u64).sum::<u64>()
    }
}

/// A snapshot of the queue.
#[derive(Default)]
pub(super) struct Audit {
    /// The idle nodes that have a handle, and those that are scheduled, oldest first.
    pub idle_roots: Vec<Arc<LazyNode>>,
    /// The sequence numbers of the pending nodes that have no handle.
    pub unreferenced: FxHashSet<u64>,
    /// Whether `idle_roots` must be computed now, to bound memory.
    pub is_over_limit: bool,
    /// A node of a recording in progress, and the bytes that such recordings retain.
    pub traced_node: Option<Arc<LazyNode>>,
    pub traced_bytes: u64,
    pub submitted: InFlightJobs,
    pub awaited: InFlightJobs,
}

impl PendingQueue {
    pub fn push(&mut self, node: &Arc<LazyNode>) {
        // Nodes are mostly dropped newest first. Freeing their allocations at once keeps the memory in cache.
        while self.nodes.last().is_some_and(|last| last.strong_count() == 0) {
            self.nodes.pop();
        }
        self.nodes.push(Arc::downgrade(node));
    }

    /// Whether enough has happened since the last audit for a limit to be exceeded.
    pub fn is_audit_due(&self) -> bool {
        self.nodes.len() >= MAX_IDLE_NODES + self.busy_node_count
            || self.uploaded_bytes + self.unaudited_bytes >= MAX_RETAINED_BYTES
    }

    /// Returns a [snapshot](PendingQueue::take_snapshot), and resets `unaudited_bytes`.
    pub fn audit(&mut self) -> Audit {
        let audit = self.take_snapshot();
        (self.audit_sequence_number, self.unaudited_bytes) = (get_next_sequence_number(), 0);
        if audit.is_over_limit || audit.idle_roots.is_empty() {
            self.stale_weight_bytes = 0;
        }
        audit
    }

    /// Removes the computed nodes from the queue, and measures the others.
    pub fn take_snapshot(&mut self) -> Audit {
        let mut audit = Audit::default();
        let entries = self.collect_entries(&mut audit);
        let (mut idle_count, mut idle_bytes, mut root_bytes) = (0, self.stale_weight_bytes, 0);
        for entry in entries {
            let (has_handle, is_pending, size_bytes) =
                (entry.has_handle(), entry.node.is_pending(), entry.node.size_bytes());
            match entry.reader_reason {
                _ if has_handle => {}
                _ if is_pending => _ = audit.unreferenced.insert(entry.node.sequence_number),
                Reason::Traced => audit.traced_bytes += size_bytes,
                // Whether it is evaluated yet depends on timing, which must not decide where graphs are cut.
                Reason::Idle => idle_bytes += size_bytes,
                _ if entry.reason.is_some() => {}
                Reason::Submitted => audit.submitted.add_retained(size_bytes),
                Reason::Awaited => audit.awaited.add_retained(size_bytes),
            }
            match entry.reason {
                Some(Reason::Traced) => audit.traced_node = Some(entry.node),
                Some(Reason::Idle) => {
                    idle_count += 1;
                    root_bytes += if has_handle { size_bytes } else { 0 };
                    audit.idle_roots.extend((has_handle || !is_pending).then_some(entry.node));
                }
                _ => {}
            }
        }
        // Computing the roots allocates them, so it saves memory only if they retain more than their own size.
        audit.is_over_limit = idle_count >= MAX_IDLE_NODES * 3 / 4 || idle_bytes >= MAX_RETAINED_BYTES + root_bytes;
        self.busy_node_count = self.nodes.len() - idle_count;
        audit
    }

    /// Returns an entry for each uncomputed node, oldest first, and then for each other node that they read. Adds
    /// the in-flight jobs to `audit`.
    fn collect_entries(&mut self, audit: &mut Audit) -> Vec<Entry> {
        let create_entry = |node, reason| Entry { node, reason, reader_count: 0, reader_reason: Reason::Awaited };
        let uncomputed =
            self.nodes.iter().filter_map(Weak::upgrade).filter_map(|node| Some((get_reason(&node)?, node)));
        let mut entries = Vec::from_iter(uncomputed.map(|(reason, node)| create_entry(node, Some(reason))));
        self.nodes = entries.iter().map(|entry| Arc::downgrade(&entry.node)).collect();
        let mut indices =
            FxHashMap::from_iter(entries.iter().enumerate().map(|(index, entry)| (entry.node.sequence_number, index)));
        let mut visited_jobs = FxHashSet::default();
        for index in 0..self.nodes.len() {
            let (node, reason) = (entries[index].node.clone(), entries[index].reason.unwrap_or(Reason::Idle));
            let mut count_read = |operand: &Arc<LazyNode>| {
                let index = *indices.entry(operand.sequence_number).or_insert_with(|| {
                    entries.push(create_entry(operand.clone(), None));
                    entries.len() - 1
                });
                entries[index].reader_count += 1;
                entries[index].reader_reason = entries[index].reader_reason.min(reason);
            };
            if let NodeState::Pending(pending) = &*node.state() {
                pending.inputs.iter().for_each(|(operand, _)| count_read(operand));
            }
            if let Some(job) = node.job().filter(|job| visited_jobs.insert(job.sequence_number)) {
                lock(&job.inputs).iter().for_each(count_read);
                match reason {
                    Reason::Submitted => audit.submitted.jobs.push(job),
                    Reason::Awaited => audit.awaited.jobs.push(job),
                    _ => {}
                }
            }
        }
        entries
    }
}

impl InFlightJobs {
    fn add_retained(&mut self, size_bytes: u64) {
        self.retained_bytes += size_bytes;
        self.max_buffer_bytes = self.max_buffer_bytes.max(size_bytes);
    }
}

/// Returns why `node` has not been computed, or `None` if it has been.
fn get_reason(node: &LazyNode) -> Option<Reason> {
    match &*node.state() {
        NodeState::Pending(_) if node.get_open_trace().is_some() => Some(Reason::Traced),
        NodeState::Pending(_) => Some(Reason::Idle),
        NodeState::Scheduled(job) => Some(match job.status() {
            JobStatus::Idle => Reason::Idle,
            JobStatus::Submitted => Reason::Submitted,
            JobStatus::Awaited => Reason::Awaited,
        }),
        _ => None,
    }
}
