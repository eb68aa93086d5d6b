//! Bounds checks of indices that are on the device.
//!
//! Running such a check at once would stall the host until the GPU is idle. So each tensor carries the checks that it
//! depends on, and they run when it is read. Shaders tolerate indices that are out of range.

use crate::sync::lock;
use std::sync::{Arc, Mutex};
use tenrec_core::{Buffer, Executable, PlanInput, Result};

/// The maximum number of checks that a tensor carries, and the maximum total size (32 MB) of the indices that all but
/// the newest retain. Lower limits would stall an unread loop more often.
const MAX_CHECK_COUNT: usize = 64;
const MAX_RETAINED_BYTES: usize = 32 << 20;

#[derive(Clone)]
enum CheckState {
    /// `executable` fails if an element of `indices`, which retains `size_bytes` on the device, is out of range.
    Pending {
        executable: Arc<dyn Executable>,
        indices: Buffer,
        size_bytes: usize,
    },
    Resolved(Result<()>),
}

struct DeferredCheck(Mutex<CheckState>);

impl DeferredCheck {
    /// Runs the check unless it is resolved. After a transient error, such as a failed download, it stays pending.
    fn run(&self) -> Result<()> {
        let state = lock(&self.0).clone();
        let outcome = match state {
            CheckState::Pending { executable, indices, .. } => {
                executable.run(&mut [PlanInput::Shared(&indices)], None).map(drop)
            }
            CheckState::Resolved(outcome) => return outcome,
        };
        if !outcome.as_ref().is_err_and(|error| error.is_transient()) {
            *lock(&self.0) = CheckState::Resolved(outcome.clone());
        }
        outcome
    }

    fn has_passed(&self) -> bool {
        matches!(*lock(&self.0), CheckState::Resolved(Ok(())))
    }

    fn retained_bytes(&self) -> usize {
        if let CheckState::Pending { size_bytes, .. } = *lock(&self.0) { size_bytes } else { 0 }
    }
}

/// The checks that must pass for a tensor to be valid. Each follows the checks that its own indices depend on.
#[derive(Clone, Default)]
pub(super) struct CheckList(Vec<Arc<DeferredCheck>>);

impl CheckList {
    /// Appends the check that `executable` makes of `indices`, a buffer of `size_bytes` that carries no checks.
    pub fn add_check(&mut self, executable: Arc<dyn Executable>, indices: Buffer, size_bytes: usize) {
        self.0.push(Arc::new(DeferredCheck(Mutex::new(CheckState::Pending { executable, indices, size_bytes }))));
    }

    /// Appends the checks of `other` that it lacks and that have not passed.
    pub fn merge_from(&mut self, other: &CheckList) {
        for check in &other.0 {
            if !self.0.iter().any(|known| Arc::ptr_eq(known, check)) && !check.has_passed() {
                self.0.push(check.clone());
            }
        }
    }

    /// Returns the error of the first check that fails. The dispatches that compute the indices must be submitted.
    pub fn run_checks(&self) -> Result<()> {
        self.0.iter().try_for_each(|check| check.run())
    }

    pub fn exceeds_limits(&self) -> bool {
        let older_checks = self.0.iter().rev().skip(1);
        self.0.len() > MAX_CHECK_COUNT
            || older_checks.map(|check| check.retained_bytes()).sum::<usize>() > MAX_RETAINED_BYTES
    }

    /// Runs the checks, and keeps only the first that fails, so that its error is raised when the tensor is read. It
    /// returns only a transient error.
    pub fn resolve_checks(&mut self) -> Result<()> {
        match self.run_checks() {
            Err(error) if error.is_transient() => return Err(error),
            _ => self.0 = Vec::from_iter(self.0.iter().find(|check| !check.has_passed()).cloned()),
        }
        Ok(())
    }

    /// Returns the buffers that running the checks downloads.
    pub fn get_pending_indices(&self) -> impl Iterator<Item = Buffer> {
        self.0.iter().filter_map(|check| match &*lock(&check.0) {
            CheckState::Pending { indices, .. } => Some(indices.clone()),
            CheckState::Resolved(_) => None,
        })
    }
}
