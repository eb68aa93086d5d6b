//! The model graph, which every importer produces and the executor runs.
//!
//! It is plain data, independent of any file format: nodes with a typed [`Operator`], value ids, and subgraphs for
//! control flow. Shapes and dtypes are known only when it runs. An importer expresses its format's conventions, such
//! as a data layout or a fused activation, with several nodes.

mod emitter;
mod expansions;
mod node;
mod operator;

pub use emitter::{IdAllocator, NodeEmitter};
pub use expansions::rewrite_expansions;
pub use node::{Graph, Node, NodeId, Origin, ValueId, sort_postorder, sort_topologically};
pub use operator::*;
