//! The table of the calls that JavaScript makes to a session that has the model importers.
//!
//! To add a call, add a row and regenerate `js/models/calls.ts`:
//! `UPDATE_TYPESCRIPT=1 cargo test --release --workspace --test typescript`.

use super::load::describe_model;
use crate::call_table::declare_calls;
use crate::call_types::{Response, Text};
use crate::session::Handle;
use tenrec_core::Result;

declare_calls! { |session, payload|
    /// Returns the `TABLE_HASH` of the native code. This call stays first, so that every version has it.
    fn get_table_hash() -> usize { TABLE_HASH }

    /// Copies `contents` as a file of external data for the next `createLoadTask`. The request is 1 and the file's name
    /// as an attribute.
    fn add_external_file(; contents) -> Result<()> { session.add_external_file(payload, contents) }

    /// Appends a copy of `contents` to the model file of the next `createLoadTask`.
    fn add_file_chunk(; contents) -> Result<()> { session.add_file_chunk(contents) }

    /// Returns a task that loads a model. The request is 1 and its path as an attribute, which is missing for the file
    /// of `addFileChunk`. The task's response is the model's handle or, if the model names an external file that was
    /// not added, -1 and the length and the UTF-16 code units of that name.
    fn create_load_task() -> Result<Handle> { session.create_load_task(payload) }

    /// Returns the format, the inputs and the outputs of `model`, as JSON.
    fn describe_model(model: Handle) -> Result<Text> { Ok(Text(describe_model(session.get_model(model)?))) }

    /// Runs `model`. The request is a count and the inputs. The response is the outputs, which have TF.js's dtypes and
    /// are computed only as far as control flow and data-dependent shapes require.
    fn run_model(model: Handle) -> Result<Response> { session.run_model(model, payload) }

    /// Like `runModel`, but returns a task that also computes the outputs. They keep the model's own dtypes unless
    /// `usesTfjsDtypes`.
    fn create_run_task(model: Handle, uses_tfjs_dtypes: bool) -> Result<Handle> {
        session.create_run_task(model, uses_tfjs_dtypes, payload)
    }

    /// Runs `task`, unless another thread has, and frees it. The response is that of the task.
    fn finish_task(task: Handle) -> Result<Response> { session.finish_task(task) }

    /// Frees `model` once its running tasks have ended.
    fn free_model(model: Handle) -> () { drop(session.models.models.try_remove(model as usize)) }
}
