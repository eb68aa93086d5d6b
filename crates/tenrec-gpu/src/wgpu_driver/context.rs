//! A wgpu device with its error state.

use std::sync::{Arc, OnceLock};
use tenrec_core::{Error, Result};
use wgpu::ErrorFilter;

/// Its clones share the device and the error state. Every call to wgpu is made in error scopes, which belong to the
/// calling thread, so an application that shares the device keeps its own handlers and its own errors.
#[derive(Clone)]
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The message of the first device loss or failed command. No result can be trusted after it.
    fatal_error: Arc<OnceLock<String>>,
}

impl Context {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Context {
        Context { device, queue, fatal_error: Arc::default() }
    }

    /// Replaces the device's handlers, so that a loss is reported with its cause and no error panics.
    pub fn install_handlers(&self) {
        let (on_loss, on_error) = (self.fatal_error.clone(), self.fatal_error.clone());
        self.device.set_device_lost_callback(move |_, message| _ = on_loss.set(format!("the GPU was lost: {message}")));
        self.device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(format!("the GPU failed: {error}"))));
    }

    pub fn check_fatal_error(&self) -> Result<()> {
        self.fatal_error.get().map_or(Ok(()), |message| Err(Error::Device(message.clone())))
    }

    /// Marks the device as failed because of `cause`, and returns its first fatal error.
    pub fn record_failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::Device(self.fatal_error.get_or_init(|| format!("the GPU failed: {cause}")).clone())
    }

    /// Returns the result of `call`, or the error that wgpu reports during it.
    pub fn capture_error<T>(&self, call: impl FnOnce() -> T) -> std::result::Result<T, wgpu::Error> {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = call();
        let errors = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop()));
        errors.reduce(|first, _| first).map_or(Ok(result), Err)
    }

    /// Runs `call`, of which any error is fatal.
    pub fn run_command<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        self.check_fatal_error()?;
        self.capture_error(call).map_err(|cause| self.record_failure(cause))
    }

    /// Runs `allocate`. A failure to allocate its `bytes` leaves the device usable.
    pub fn run_allocation<T>(&self, bytes: usize, allocate: impl FnOnce() -> T) -> Result<T> {
        self.check_fatal_error()?;
        self.capture_error(allocate).map_err(|cause| match cause {
            wgpu::Error::OutOfMemory { .. } => Error::OutOfMemory { bytes },
            cause => self.record_failure(cause),
        })
    }

    pub fn create_buffer(&self, size_bytes: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size: size_bytes, usage, mapped_at_creation: false };
        self.run_allocation(size_bytes as usize, || self.device.create_buffer(&descriptor))
    }

    /// Writes `elements` to `buffer`, from `offset` in `u32`s.
    pub fn write_buffer(&self, buffer: &wgpu::Buffer, offset: usize, elements: &[u32]) -> Result<()> {
        let bytes = bytemuck::cast_slice(elements);
        self.run_allocation(bytes.len(), || self.queue.write_buffer(buffer, 4 * offset as u64, bytes))
    }

    /// Submits the commands that `encode` records. It must be called in error scopes.
    pub fn submit_commands(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> Option<wgpu::SubmissionIndex> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encode(&mut encoder);
        self.queue.submit([encoder.finish()])
    }

    /// Waits for the submission at `submission_index`, or for all submissions.
    pub fn wait_for_submission(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let status = self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        status.map_err(|cause| self.record_failure(cause))?;
        self.check_fatal_error()
    }
}
