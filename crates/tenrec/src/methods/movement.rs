//! Methods that reshape, slice, index and join tensors.

use crate::device::Device;
use crate::dispatch::{kernel_call, widen_integers};
use crate::operand::Operand;
use crate::tensor::Tensor;
use tenrec_core::{DType, invalid};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_model::Result;
use tenrec_ops::{self as ops, Indices, IntList};

fn widen_sizes(sizes: &[usize]) -> IntList {
    sizes.iter().map(|&size| size.try_into().unwrap_or(i64::MAX)).collect()
}

/// Shapes, slices and indices. A negative axis counts from the last dimension.
impl Tensor {
    /// Creates the int32 vector from `start` up to, but excluding, `stop`.
    pub fn range(start: i32, stop: i32) -> Result<Tensor> {
        let stop = stop.max(start);
        Device::cpu()?
            .dispatch(kernel_call!("Range", &[], "start": start, "stop": stop, "dtype": DType::Int32), &|graph| {
                ops::range(graph, [start, stop, 1].map(Into::into), DType::Int32)
            })
    }

    /// Returns the same elements with `shape`, in which one dimension may be -1 and is then inferred.
    pub fn reshape(&self, shape: &[isize]) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Reshape", &[self], "shape": shape), &|_| {
            ops::reshape(&self.value, &widen_integers(shape))
        })
    }

    /// Inserts a dimension of size 1 at `axis`.
    pub fn expand_dims(&self, axis: isize) -> Result<Tensor> {
        self.device
            .dispatch(kernel_call!("ExpandDims", &[self], "dim": axis), &|_| ops::expand_dims(&self.value, axis as i64))
    }

    /// Removes `axes`, which must have size 1, or every dimension of size 1 if `axes` is empty.
    pub fn squeeze(&self, axes: &[isize]) -> Result<Tensor> {
        self.device.create_tensor(|_| ops::squeeze(&self.value, &widen_integers(axes)))
    }

    /// Reorders the axes by `permutation`.
    pub fn transpose(&self, permutation: &[usize]) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Transpose", &[self], "perm": permutation), &|graph| {
            ops::transpose(graph, &self.value, permutation)
        })
    }

    /// Reverses the order of the elements along each of `axes`.
    pub fn reverse(&self, axes: &[isize]) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Reverse", &[self], "dims": axes), &|graph| {
            ops::reverse(graph, &self.value, &widen_integers(axes))
        })
    }

    /// Repeats the tensor `repeats[axis]` times along each axis.
    pub fn tile(&self, repeats: &[usize]) -> Result<Tensor> {
        self.device
            .dispatch(kernel_call!("Tile", &[self], "reps": repeats), &|graph| ops::tile(graph, &self.value, repeats))
    }

    /// Repeats the tensor along its dimensions of size 1, and along new leading dimensions, to fill `shape`.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Tensor> {
        self.device.create_tensor(|graph| ops::broadcast_to(graph, &self.value, shape))
    }

    /// Returns the block that starts at `begin` and has `size`. A size of -1 extends to the end of its axis, and the
    /// axes past the end of either list are whole.
    pub fn slice(&self, begin: &[usize], size: &[isize]) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Slice", &[self], "begin": begin, "size": size), &|graph| {
            ops::slice(graph, &self.value, &widen_sizes(begin), &widen_integers(size))
        })
    }

    /// Returns `len` consecutive slices along `axis` from `offset`, which is an integer or a scalar tensor and is clamped
    /// so that they are in bounds. Unlike with [`Tensor::slice`], another offset reuses the plan.
    pub fn dynamic_slice(&self, axis: isize, offset: impl Operand, len: usize) -> Result<Tensor> {
        let offset = offset.into_tensor(DType::Int32)?;
        self.device.create_tensor(|graph| ops::dynamic_slice(graph, &self.value, axis as i64, &offset.value, len))
    }

    /// Returns the tensor with `update` in place of its slices along `axis` from `offset`, which is as for
    /// [`Tensor::dynamic_slice`]. If this tensor is dropped before the result is computed, it is updated in place.
    pub fn update_slice(&self, update: &Tensor, axis: isize, offset: impl Operand) -> Result<Tensor> {
        let offset = offset.into_tensor(DType::Int32)?;
        self.device
            .create_tensor(|graph| ops::update_slice(graph, &self.value, &update.value, axis as i64, &offset.value))
    }

    /// Pads each axis with `[before, after]` copies of `value`.
    pub fn pad(&self, paddings: &[[usize; 2]], value: impl Into<f64>) -> Result<Tensor> {
        let value: f64 = value.into();
        self.device.dispatch(kernel_call!("PadV2", &[self], "paddings": paddings, "constantValue": value), &|graph| {
            ops::pad(graph, &self.value, paddings, value.into())
        })
    }

    /// Returns `depth` int32 elements for each integer index, of which the one at that index is 1.
    pub fn one_hot(&self, depth: usize) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("OneHot", &[self], "depth": depth), &|graph| {
            ops::one_hot(graph, &self.value, depth, [&graph.int(1)?, &graph.int(0)?], -1)
        })
    }

    /// Returns the slices along `axis` at the integer `indices`.
    pub fn gather(&self, indices: &Tensor, axis: isize) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("GatherV2", &[self, indices], "axis": axis), &|graph| {
            ops::gather(graph, &self.value, Indices::new(&indices.value, "GatherV2", "indices"), axis as i64, 0)
        })
    }

    /// Splits the tensor along `axis` into consecutive parts of `sizes`.
    pub fn split(&self, sizes: &[usize], axis: isize) -> Result<Vec<Tensor>> {
        self.device.dispatch_list(kernel_call!("SplitV", &[self], "numOrSizeSplits": sizes, "axis": axis), &|graph| {
            ops::split(graph, &self.value, &widen_sizes(sizes), axis as i64)
        })
    }

    /// Returns each slice along `axis`, without that dimension.
    pub fn unstack(&self, axis: isize) -> Result<Vec<Tensor>> {
        self.device.dispatch_list(kernel_call!("Unpack", &[self], "axis": axis), &|graph| {
            ops::unstack(graph, &self.value, axis as i64)
        })
    }

    /// Concatenates `tensors` along their `axis`.
    pub fn concat(tensors: &[&Tensor], axis: isize) -> Result<Tensor> {
        join_tensors("Concat", ops::concat, tensors, axis)
    }

    /// Stacks `tensors` along a new `axis`.
    pub fn stack(tensors: &[&Tensor], axis: isize) -> Result<Tensor> {
        join_tensors("Pack", ops::stack, tensors, axis)
    }
}

type JoinOp = fn(&GraphBuilder, &[Value], i64) -> tenrec_core::Result<Value>;

fn join_tensors(kernel_name: &'static str, op: JoinOp, tensors: &[&Tensor], axis: isize) -> Result<Tensor> {
    let first = tensors.first().ok_or_else(|| invalid!("{kernel_name}: expected one or more tensors, got none"))?;
    first.device.dispatch(kernel_call!(kernel_name, tensors, "axis": axis), &|graph| {
        op(graph, &Vec::from_iter(tensors.iter().map(|tensor| tensor.value.clone())), axis as i64)
    })
}
