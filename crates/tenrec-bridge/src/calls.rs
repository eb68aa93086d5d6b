//! The table of the calls that JavaScript makes to every session.
//!
//! To add a call, add a row and regenerate `js/engine/calls.ts`:
//! `UPDATE_TYPESCRIPT=1 cargo test --release --workspace --test typescript`.

use crate::argument_buffer::get_prefix;
use crate::call_table::declare_calls;
use crate::call_types::{Response, Table};
use crate::session::Handle;
use tenrec_core::{MemoryStats, Result, reset_peak_memory};
use tenrec_engine::Engine;

declare_calls! { |session, payload|
    /// Returns the `TABLE_HASH` of the native code. This call stays first, so that every version has it.
    fn get_table_hash() -> usize { TABLE_HASH }

    /// Writes the latest response again, after the argument buffer has been enlarged for it.
    fn resend_response() -> Response { Response }

    /// Returns one row: the SIMD level, the thread count, and whether the engine has a background thread.
    fn get_device_info() -> Table {
        let (cpu, options) = (&session.cpu, session.options);
        Table::from_rows([format!("{}\t{}\t{}", cpu.level().name(), cpu.thread_count(), options.has_background_thread)])
    }

    /// Returns a row for each kernel: its name, its input names and its attribute names (each separated by spaces),
    /// whether it is variadic, and whether it returns a list.
    fn list_kernels() -> Table { session.list_kernels() }

    /// Runs the kernel in row `kernelIndex` of `listKernels`. The request is the number of inputs, the inputs and the
    /// attributes. The response is the outputs.
    fn run_kernel(kernel_index: usize) -> Result<Response> { session.run_kernel(kernel_index, payload) }

    /// Creates a flat tensor from the first `length` numbers of the payload.
    fn write_numbers(dtype_index: usize, length: usize) -> Result<Handle> {
        session.write_numbers(dtype_index, get_prefix(payload, length)?)
    }

    /// Creates a flat tensor from the `length` elements of `source`, which are of its dtype or, for int32, bytes.
    fn write_array(dtype_index: usize, length: usize; source) -> Result<Handle> {
        session.write_array(dtype_index, length, source)
    }

    /// Creates a flat tensor from the concatenated strings in `source`. The request is a count and their byte lengths.
    fn write_strings(; source) -> Result<Handle> { session.write_strings(payload, source.get_bytes()?) }

    /// Like `readArray`, but copies the elements to the start of the payload.
    fn read_numbers(tensor: Handle, max_ms: f64) -> Result<bool> { session.read_numbers(tensor, max_ms, payload) }

    /// Copies the numeric `tensor` to `destination` and returns true. Returns false instead if that would wait for a
    /// GPU or take an estimated `maxMs` milliseconds or more, unless `maxMs` is infinite.
    fn read_array(tensor: Handle, max_ms: f64; destination) -> Result<bool> {
        session.read_array(tensor, max_ms, destination)
    }

    /// The response is the byte length of each string of `tensor`.
    fn get_string_lengths(tensor: Handle) -> Result<Response> {
        let strings = session.get_value(tensor)?.strings()?;
        session.set_response(strings.iter().map(|string| string.len() as f64));
        Ok(Response)
    }

    /// Copies the concatenated strings of `tensor` to `destination`.
    fn read_strings(tensor: Handle; destination) -> Result<()> { session.read_strings(tensor, destination) }

    /// Throws if `tensor` depends on an index that is out of range. It skips a tensor of a recording in progress.
    fn check_indices(tensor: Handle) -> Result<()> {
        let value = session.get_value(tensor)?;
        if value.is_traced() { Ok(()) } else { session.engine.check_indices(value) }
    }

    /// Computes every pending tensor, and waits for a GPU to finish.
    fn finish() -> Result<()> { session.engine.finish() }

    /// Starts computing tensors on the background thread, if they take long enough. The request is a count and their
    /// handles.
    fn evaluate_in_background() -> Result<()> {
        session.engine.evaluate_in_background(session.decode_handles(payload)?)
    }

    /// Frees the handles in the release queue, as every call does first.
    fn flush_release_queue() -> () {}

    /// Starts computing the unread tensors that keep large disposed tensors allocated.
    fn release_memory() -> Result<()> {
        session.list_engines().for_each(Engine::release_memory);
        Ok(())
    }

    /// The response is the cached, the allocated and the peak allocated bytes.
    fn get_memory_stats() -> Response {
        let MemoryStats { allocated_bytes, peak_allocated_bytes, .. } = MemoryStats::read();
        let cached_bytes = session.get_cached_bytes();
        session.set_response([cached_bytes, allocated_bytes, peak_allocated_bytes].map(|bytes| bytes as f64));
        Response
    }

    /// Lowers the peak of `getMemoryStats` to the bytes that are allocated now.
    fn reset_peak_memory() -> () { reset_peak_memory() }

    /// Returns a placeholder for `tensor` as the next parameter of the recording in progress, or of a new recording.
    fn record_parameter(tensor: Handle, is_weight: bool) -> Result<Handle> {
        session.record_parameter(tensor, is_weight)
    }

    /// Ends the recording in progress and returns it, or null if it was aborted. The request is a count and the outputs.
    fn finish_recording() -> Result<Option<Handle>> { session.finish_recording(payload) }

    /// Discards the recording in progress.
    fn abort_recording() -> () { session.recorder = None }

    /// Replays `recording`. The request is a count and the handles of the arguments. The response is the outputs.
    fn replay(recording: Handle) -> Result<Response> { session.replay(recording, payload) }

    /// Returns the approximate bytes that freeing `recording` would release: its plans and its own constants.
    fn get_recording_bytes(recording: Handle) -> Result<usize> {
        Ok(session.get_recording(recording)?.get_size_bytes())
    }

    /// Frees `recording`.
    fn free_recording(recording: Handle) -> () { drop(session.recordings.try_remove(recording as usize)) }

    /// Computes every pending tensor, and starts measuring each step.
    fn start_profile() -> Result<()> { session.engine.start_profile() }

    /// Computes every pending tensor. Returns a row for each step since `startProfile`: its name, its milliseconds,
    /// its GFLOP/s and its GB/s.
    fn finish_profile() -> Result<Table> {
        let steps = session.engine.finish_profile()?;
        Ok(Table::from_rows(steps.iter().map(|step| {
            format!("{}\t{}\t{}\t{}", step.name, step.seconds * 1e3, step.gflops(), step.gbps())
        })))
    }
}
