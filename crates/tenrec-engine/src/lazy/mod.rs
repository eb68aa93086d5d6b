//! The lazy graph: tensors that are computed when they are read.

mod capture;
mod node;
mod trace;
mod value;

pub(crate) use capture::Capture;
pub use node::Strings;
pub(crate) use node::{BoundInputs, Job, JobStatus, LazyNode, NodeState, PendingOp, get_next_sequence_number};
pub(crate) use trace::Trace;
pub use value::Value;
