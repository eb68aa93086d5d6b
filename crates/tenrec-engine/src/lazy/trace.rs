//! Marks the nodes that depend on the parameters of a recording in progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// A recording is aborted at this many nodes, which bounds its memory.
const MAX_TRACED_NODES: usize = 1 << 18;

#[derive(Default)]
pub(crate) struct Trace {
    is_closed: AtomicBool,
    node_count: AtomicUsize,
}

impl Trace {
    pub fn is_open(&self) -> bool {
        !self.is_closed.load(Relaxed)
    }

    /// Ends the trace, so that its nodes become ordinary lazy nodes. An unfinished recording is thereby aborted.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Returns the trace of a new node, given the `open_traces` of its operands. Mixing two traces aborts both.
    pub fn inherit<'a>(mut open_traces: impl Iterator<Item = &'a Arc<Trace>>) -> Option<Arc<Trace>> {
        let trace = open_traces.next()?;
        for other in open_traces.filter(|other| !Arc::ptr_eq(other, trace)) {
            other.close();
            trace.close();
        }
        if trace.node_count.fetch_add(1, Relaxed) == MAX_TRACED_NODES {
            trace.close();
        }
        Some(trace.clone())
    }
}
