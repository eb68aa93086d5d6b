//! Rust functions as primitives, for operations that are rare or do not suit a GPU.

use crate::{Result, Shape};
use bytemuck::Pod;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

/// A host function. Declare it as a `static`: its address is its identity in the plan cache.
#[derive(Debug)]
pub struct HostFn {
    /// Its name in profiles.
    pub name: &'static str,
    /// Computes [`HostArgs::rows`] of the result. It must write all of the slice, which holds only those rows.
    pub run: fn(&HostArgs<'_>, &mut [u32]) -> Result<()>,
}

/// A call of a [`HostFn`]. The shape of its result is known in advance, so it is evaluated lazily and can be replayed.
///
/// The function reads and writes each tensor in its [compute dtype](crate::DType::compute_dtype), so a bool is an int32.
#[derive(Clone, Debug)]
pub struct HostOp {
    /// The function.
    pub function: &'static HostFn,
    /// The kernel that its errors are attributed to.
    pub kernel: &'static str,
    /// Its attributes, which are part of the key of the plan cache.
    pub params: Arc<[f64]>,
    /// The number of equally long, independent rows of the result. Threads partition them.
    pub rows: usize,
    /// The estimated number of scalar operations of the whole call, which determines the thread count.
    pub work: usize,
}

impl HostOp {
    fn as_key(&self) -> (*const HostFn, &str, &[u64], usize) {
        (self.function, self.kernel, bytemuck::cast_slice(&self.params), self.rows)
    }
}

impl PartialEq for HostOp {
    fn eq(&self, other: &HostOp) -> bool {
        self.as_key() == other.as_key()
    }
}

impl Eq for HostOp {}

impl Hash for HostOp {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_key().hash(state);
    }
}

/// The arguments of a [`HostFn`].
pub struct HostArgs<'a> {
    /// The storage of each input.
    pub inputs: &'a [&'a [u32]],
    /// The shape of each input.
    pub shapes: &'a [Shape],
    /// The shape of the whole result.
    pub shape: &'a [usize],
    /// [`HostOp::params`].
    pub params: &'a [f64],
    /// The range of the [`HostOp::rows`] to compute.
    pub rows: Range<usize>,
}

impl<'a> HostArgs<'a> {
    /// Returns input `index` as elements of type `T`.
    pub fn input<T: Pod>(&self, index: usize) -> &'a [T] {
        bytemuck::cast_slice(self.inputs[index])
    }
}
