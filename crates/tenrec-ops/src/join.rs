//! Concatenation and padding, for any dtype.

use crate::axes::{insert_dim, resolve_axis};
use crate::checks::check_shape;
use crate::movement::{move_elements, move_from_sources};
use crate::strided_view::StridedView;
use smallvec::SmallVec;
use tenrec_core::{DType, Result, Scalar, ensure, invalid};
use tenrec_engine::{GraphBuilder, Value};

fn get_first(tensors: &[Value]) -> Result<&Value> {
    tensors.first().ok_or_else(|| invalid!("expected one or more tensors, got none"))
}

/// Concatenates `tensors` of one dtype along their `axis`.
pub fn concat(graph: &GraphBuilder, tensors: &[Value], axis: i64) -> Result<Value> {
    let axis = resolve_axis(axis, get_first(tensors)?.rank())?;
    move_from_sources(graph, tensors, &|tensors| graph.concat(tensors, axis))
}

/// Stacks `tensors` of one shape and dtype along a new `axis`.
pub fn stack(graph: &GraphBuilder, tensors: &[Value], axis: i64) -> Result<Value> {
    let shape = get_first(tensors)?.shape();
    let slice_shape = insert_dim(shape, resolve_axis(axis, shape.len() + 1)?, 1);
    let to_slice =
        |tensor: &Value| check_shape("all tensors", tensor, shape).and_then(|()| tensor.reshape(&slice_shape));
    concat(graph, &tensors.iter().map(to_slice).collect::<Result<SmallVec<Value, 4>>>()?, axis)
}

/// Pads each axis of `x` with `[before, after]` copies of `fill`. For strings, `fill` must be 0: the empty string.
pub fn pad(graph: &GraphBuilder, x: &Value, paddings: &[[usize; 2]], fill: Scalar) -> Result<Value> {
    let is_valid = x.dtype() != DType::String || fill.to_f64() == 0.0;
    ensure!(is_valid, "expected a padding value of 0 for x of dtype string, got {}", fill.to_f64());
    move_elements(graph, x, &|x| graph.pad(x, paddings, fill))
}

/// Whether [`mirror_pad`] repeats the element at the edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MirrorMode {
    /// `[1, 2, 3]` continues with `2, 1`.
    Reflect,
    /// `[1, 2, 3]` continues with `3, 2, 1`.
    Symmetric,
}

/// Pads each axis of `x` with `[before, after]` elements of its mirror image.
pub fn mirror_pad(graph: &GraphBuilder, x: &Value, paddings: &[[usize; 2]], mode: MirrorMode) -> Result<Value> {
    let edge_len = usize::from(mode == MirrorMode::Reflect);
    let fits = |(&[before, after], dim): (&[usize; 2], &usize)| before.max(after) <= dim.saturating_sub(edge_len);
    ensure!(
        paddings.len() == x.rank() && paddings.iter().zip(x.shape()).all(fits),
        "expected paddings of at most the dimensions {:?} minus {edge_len}, got {paddings:?}",
        x.shape()
    );
    move_elements(graph, x, &|x| {
        let mut padded_axes = paddings.iter().enumerate().rev().filter(|(_, padding)| **padding != [0, 0]);
        padded_axes.try_fold(x.clone(), |x, (axis, &[before, after])| {
            let mirror =
                |start, len| StridedView::new(x.shape()).narrow(axis, start, len).reverse(axis).apply(graph, &x);
            let after_start = x.shape()[axis] - edge_len - after;
            graph.concat(&[mirror(edge_len, before)?, x.clone(), mirror(after_start, after)?], axis)
        })
    })
}
