//! Primitives whose positions are tensors, so that a change of position reuses the plan.

use super::graph_builder::{GraphBuilder, check_real, get_common_dtype};
use crate::lazy::{LazyNode, NodeState, Value};
use std::sync::Arc;
use tenrec_core::indices::{Bounds, CHECK_INDICES, check_bounds, encode_params, flatten_indices};
use tenrec_core::{AlignedBuffer, DType, Elem, HostOp, Op, Result, ScatterReduction, Shape, ensure, shape};

/// Indices are computed and checked at the call if that takes about this many scalar operations or fewer, which is
/// under a millisecond. More would block the calling thread for longer.
const MAX_IMMEDIATE_OPERATIONS: u64 = 1 << 21;
/// The operations that any one node is counted as, which also bounds the search.
const MIN_OPERATIONS_PER_NODE: u64 = 1 << 13;

fn check_int32(name: &str, x: &Value) -> Result<()> {
    ensure!(x.dtype() == DType::Int32, "expected {name} of dtype int32, got {}", x.dtype());
    Ok(())
}

/// Whether `target` can be read without noticeable computation, a wait for another thread or a download.
fn is_cheap_to_read(target: &Arc<LazyNode>) -> bool {
    let (mut stack, mut operation_count) = (vec![target.clone()], 0);
    while let Some(node) = stack.pop() {
        match &*node.state() {
            NodeState::Scheduled(_) => return false,
            NodeState::Evaluated(buffer) if buffer.device_buffer().is_some() => return false,
            NodeState::Pending(pending) => {
                let size = node.element_count as u64;
                let max_operand_size = pending.inputs.iter().map(|(input, _)| input.element_count as u64).max();
                operation_count += MIN_OPERATIONS_PER_NODE.max(match &pending.op {
                    Op::View(_) | Op::Gather => size,
                    Op::Host(op) => op.work as u64,
                    // An upper bound for a square matmul is the size to the power of 1.5.
                    Op::MatMul { .. } | Op::Conv(_) | Op::Depthwise(_) => {
                        let max_size = max_operand_size.unwrap_or(0).max(size);
                        max_size * max_size.isqrt()
                    }
                    _ => max_operand_size.unwrap_or(0).max(size),
                });
                stack.extend(pending.inputs.iter().map(|(input, _)| input.clone()));
            }
            _ => {}
        }
        if operation_count > MAX_IMMEDIATE_OPERATIONS {
            return false;
        }
    }
    true
}

impl GraphBuilder {
    /// Whether `value` can be read without blocking the caller noticeably and without aborting a recording.
    pub fn is_cheap_to_read(&self, value: &Value) -> bool {
        !value.is_traced() && is_cheap_to_read(&value.node)
    }

    /// Returns a vector with the row-major offset of each tuple of `bounds.len()` consecutive int32 `indices`.
    ///
    /// An index outside its `bounds` is an error that names `kernel` and `argument`. It is raised by this call if
    /// `indices` are cheap to compute, and otherwise by each read of a value that depends on the result.
    pub fn flatten_checked_indices(
        &self,
        indices: &Value,
        bounds: &[Bounds],
        kernel: &'static str,
        argument: &str,
    ) -> Result<Value> {
        check_int32(argument, indices)?;
        let shape = [indices.size() / bounds.len()];
        if !self.is_cheap_to_read(indices) {
            let params = encode_params(argument, bounds).into();
            let op = HostOp { function: &CHECK_INDICES, kernel, params, rows: 1, work: shape[0].saturating_mul(4) };
            return self.host(op, &[indices], &shape, DType::Int32);
        }
        let elements = self.read(indices)?;
        check_bounds(argument, elements.cast(), bounds)?;
        if bounds.len() == 1 {
            return indices.reshape(&shape);
        }
        let mut offsets = AlignedBuffer::new(shape[0])?;
        flatten_indices(elements.cast(), bounds, offsets.cast_mut());
        self.from_buffer(offsets, &shape, DType::Int32)
    }

    /// [`Op::Gather`].
    pub fn gather(&self, x: &Value, indices: &Value) -> Result<Value> {
        let ([batch, outer, len, inner], [index_batch, count]) = (x.dims()?, indices.dims()?);
        check_int32("indices", indices)?;
        ensure!(batch == index_batch, "indices has a batch of {index_batch}, but x has {batch}");
        let shape = [batch, outer, count, inner];
        if len == 0 {
            self.full(0, &shape, x.dtype())
        } else {
            self.add_node(Op::Gather, &[x, indices], &shape, x.dtype())
        }
    }

    /// [`Op::Scatter`] of `updates` into a copy of `base`.
    pub fn scatter(
        &self,
        reduction: ScatterReduction,
        base: &Value,
        indices: &Value,
        updates: &Value,
    ) -> Result<Value> {
        let ([len, inner], [count], dtype) = (base.dims()?, indices.dims()?, get_common_dtype(base, updates)?);
        check_int32("indices", indices)?;
        let expected_shape = [count, inner];
        ensure!(updates.shape() == expected_shape, "expected updates of shape {expected_shape:?}, got {updates:?}");
        if reduction != ScatterReduction::Replace {
            check_real(base)?;
        }
        if count == 0 {
            return Ok(base.clone());
        }
        self.add_node(Op::Scatter(reduction), &[base, indices, updates], &[len, inner], dtype)
    }

    /// Returns `count` consecutive slices of `x` along `axis`, from the int32 scalar `offset`. The offset is clamped so
    /// that they are in bounds.
    pub fn dynamic_slice(&self, x: &Value, axis: usize, offset: &Value, count: usize) -> Result<Value> {
        let [outer, len, inner] = check_slice(x, axis, offset, count)?;
        let offset =
            self.map(Elem::IntMin, &[&offset.reshape(&[])?, &self.int((len - count) as i32)?], DType::Int32)?;
        let offset = self.map(Elem::IntMax, &[&offset, &self.int(0)?], DType::Int32)?;
        let steps = self.from_slice(&Vec::from_iter(0..count as i32), &[1, count], DType::Int32)?;
        let indices = self.map(Elem::IntAdd, &[&steps, &offset], DType::Int32)?;
        let mut shape = Shape::from(x.shape());
        shape[axis] = count;
        self.gather(&x.reshape(&[1, outer, len, inner])?, &indices)?.reshape(&shape)
    }

    /// [`Op::UpdateSlice`]: returns `base` with `update` in place of its slices from the int32 scalar `offset` along
    /// `axis`. If every handle to `base` is dropped before the result is computed, its buffer is updated in place.
    pub fn update_slice(&self, base: &Value, update: &Value, axis: usize, offset: &Value) -> Result<Value> {
        let has_same_dims = |other_axis| other_axis == axis || base.shape[other_axis] == update.shape[other_axis];
        let is_valid = axis < base.rank() && base.rank() == update.rank() && (0..base.rank()).all(has_same_dims);
        ensure!(is_valid, "cannot update {base:?} with {update:?} along axis {axis}");
        let (dtype, count) = (get_common_dtype(base, update)?, update.shape[axis]);
        let [outer, len, inner] = check_slice(base, axis, offset, count)?;
        if update.size() == 0 {
            return Ok(base.clone());
        }
        let inputs = [&base.reshape(&[outer, len, inner])?, &update.reshape(&[outer, count, inner])?, offset];
        self.add_node(Op::UpdateSlice, &inputs, &[outer, len, inner], dtype)?.reshape(base.shape())
    }
}

/// Checks `count` slices of `x` along `axis` at a run-time `offset`, and returns `x` as `[outer, len, inner]`.
fn check_slice(x: &Value, axis: usize, offset: &Value, count: usize) -> Result<[usize; 3]> {
    check_int32("offset", offset)?;
    ensure!(offset.size() == 1, "expected a scalar offset, got {offset:?}");
    ensure!(axis < x.rank() && count <= x.shape[axis], "cannot take {count} slices of {x:?} along axis {axis}");
    Ok(shape::split_at_axis(x.shape(), axis))
}
