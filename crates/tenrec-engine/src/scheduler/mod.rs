//! Decides when pending nodes are computed, and on which thread.

mod background;
mod bindings;
mod evaluation;
mod jobs;
mod queue;

pub(crate) use bindings::{Binding, BindingSlot};
pub(crate) use evaluation::Scheduler;
pub use jobs::Task;
pub(crate) use jobs::{create_job, set_profile, wait_for_node};
