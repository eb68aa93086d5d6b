//! Why a step did not complete, and why a run was not replayed.

use std::fmt;
use tenrec_core::Error;

/// Why a node cannot be part of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeferReason {
    /// A shape or a branch depends on the elements of an input of the model.
    DataDependent,
    /// It uses a string tensor that depends on an input, or indexes one by an input.
    Strings,
    /// It returns different values on each run.
    Random,
    /// It reads or writes a variable or a table that runs modify.
    MutableState,
}

/// Why the last run of a model did not replay one plan from start to end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplayFallback {
    /// A plan was replayed up to this node. The node and those that depend on it were interpreted.
    DeferredNode {
        /// The name of the first such node or layer in the model file.
        name: String,
        /// Its op type or layer class.
        op: String,
        /// Why it cannot be recorded.
        reason: DeferReason,
    },
    /// The model has seen many input shapes, and these for the first time. They are recorded if they recur.
    NewShape,
    /// The run found a variable or a table that it modifies. The next run is recorded without it.
    StateChanged,
    /// A loop or a branch modifies a variable or a table, so the model is always interpreted.
    NestedMutation,
    /// The recording exceeded the limit on primitives, or a kernel read a tensor that depends on an input.
    RecordingAborted,
}

impl fmt::Display for ReplayFallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let description = match self {
            ReplayFallback::DeferredNode { name, op, reason } => {
                write!(f, "{name:?} ({}) and its dependents are interpreted, because it ", op.escape_debug())?;
                match reason {
                    DeferReason::DataDependent => "has a shape or a branch that depends on the values of the inputs",
                    DeferReason::Strings => "uses strings that depend on the inputs",
                    DeferReason::Random => "is random",
                    DeferReason::MutableState => "uses a variable or a table that runs modify",
                }
            }
            ReplayFallback::NewShape => "the input shapes are new, and are recorded if they recur",
            ReplayFallback::StateChanged => "a variable or a table changed during the recording",
            ReplayFallback::NestedMutation => "a loop or a branch modifies a variable or a table",
            ReplayFallback::RecordingAborted => "the recording is too large, or a kernel read a traced tensor",
        };
        f.write_str(description)
    }
}

/// Why a step did not produce its outputs.
pub enum Interrupt {
    /// The step cannot be recorded, and must run after each replay.
    Deferred(DeferReason),
    Failed(Error),
}

impl From<Error> for Interrupt {
    fn from(error: Error) -> Interrupt {
        Interrupt::Failed(error)
    }
}

/// For a run that is not being recorded, and therefore defers nothing.
impl From<Interrupt> for Error {
    fn from(interrupt: Interrupt) -> Error {
        match interrupt {
            Interrupt::Deferred(reason) => {
                Error::Internal(format!("a step was deferred outside a recording: {reason:?}"))
            }
            Interrupt::Failed(error) => error,
        }
    }
}
