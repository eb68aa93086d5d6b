//! Turns a graph of primitives into the fused steps that a backend compiles.

mod fuse;
mod legalize;
mod patterns;
mod rewriter;
mod simplify;
#[cfg(test)]
mod tests;
mod transposes;
mod wide;

pub use wide::HAS_WIDE_DTYPES;

use crate::graph::Graph;
use tenrec_core::plan::Plan;

/// Runs the passes in order: dtype legalization, algebraic simplification and fusion.
pub(crate) fn plan_graph(graph: Graph) -> Plan {
    fuse::fuse_graph(&simplify::simplify_graph(legalize::legalize_dtypes(graph)))
}
