//! Loads and runs models for JavaScript. `js/models/session.ts` makes these calls.

pub(crate) mod calls;
mod load;
mod run;
mod store;
mod task;

pub(crate) use store::ModelStore;
pub use task::ModelTask;

/// The call index of the first row of [`calls`]. Lower indices belong to the table of every session.
pub(crate) const FIRST_CALL_INDEX: usize = 256;

/// Converts `error` to the error type of a call, with the same message.
pub fn to_core_error(error: tenrec_model::Error) -> tenrec_core::Error {
    tenrec_core::invalid!("{error}")
}
