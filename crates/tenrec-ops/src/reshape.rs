//! Ops that change the shape or the order of a tensor's elements. All of them take any dtype.

use crate::axes::{AxisSet, DataFormat, insert_dim, resolve_axis};
use crate::checks::check_min_rank;
use crate::movement::move_elements;
use crate::strided_view::StridedView;
use tenrec_core::{Result, Shape, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns `x` with the shape `dims`, in which one dimension may be -1 and is then inferred.
pub fn reshape(x: &Value, dims: &[i64]) -> Result<Value> {
    let mut shape = Shape::from_iter(dims.iter().map(|dim| dim.unsigned_abs().try_into().unwrap_or(usize::MAX)));
    if let Some(axis) = dims.iter().position(|&dim| dim < 0) {
        let is_valid = dims[axis] == -1 && dims[axis + 1..].iter().all(|&dim| dim >= 0);
        ensure!(is_valid, "expected a shape of non-negative dimensions and at most one -1, got {dims:?}");
        let known_size = shape::size(&shape);
        let is_divisible = known_size > 0 && x.size().is_multiple_of(known_size);
        ensure!(is_divisible, "cannot infer the -1 of shape {dims:?} from the {} elements of x", x.size());
        shape[axis] = x.size() / known_size;
    }
    x.reshape(&shape)
}

/// Returns `x` with a dimension of size 1 at `axis` of the result.
pub fn expand_dims(x: &Value, axis: i64) -> Result<Value> {
    x.reshape(&insert_dim(x.shape(), resolve_axis(axis, x.rank() + 1)?, 1))
}

/// Returns `x` without `axes`, which must have size 1, or without every dimension of size 1 if `axes` is empty.
pub fn squeeze(x: &Value, axes: &[i64]) -> Result<Value> {
    let (listed, mut shape) = (AxisSet::new(axes, x.shape())?, Shape::new());
    for (axis, &dim) in x.shape().iter().enumerate() {
        ensure!(dim == 1 || !listed.contains(axis), "expected axis {axis} to have size 1, got {x:?}");
        if !(listed.contains(axis) || (axes.is_empty() && dim == 1)) {
            shape.push(dim);
        }
    }
    x.reshape(&shape)
}

/// Returns `x` with its axes in the order `permutation`.
pub fn transpose(graph: &GraphBuilder, x: &Value, permutation: &[usize]) -> Result<Value> {
    move_elements(graph, x, &|x| graph.transpose(x, permutation))
}

/// Returns `x` with the axis `source` moved to `destination`, and the other axes in their order.
pub fn move_axis(graph: &GraphBuilder, x: &Value, source: i64, destination: i64) -> Result<Value> {
    let (source, destination) = (resolve_axis(source, x.rank())?, resolve_axis(destination, x.rank())?);
    if source == destination {
        return Ok(x.clone());
    }
    let mut permutation = Shape::from_iter((0..x.rank()).filter(|&axis| axis != source));
    permutation.insert(destination, source);
    transpose(graph, x, &permutation)
}

/// Transposes `x` from `format` to [`DataFormat::ChannelsLast`].
pub fn to_channels_last(graph: &GraphBuilder, x: &Value, format: DataFormat) -> Result<Value> {
    match format {
        DataFormat::ChannelsLast => Ok(x.clone()),
        DataFormat::ChannelsFirst => check_min_rank("x", x, 2).and_then(|()| move_axis(graph, x, 1, -1)),
    }
}

/// Transposes `x` from [`DataFormat::ChannelsLast`] to `format`.
pub fn from_channels_last(graph: &GraphBuilder, x: Value, format: DataFormat) -> Result<Value> {
    if format == DataFormat::ChannelsLast { Ok(x) } else { move_axis(graph, &x, -1, 1) }
}

/// Reverses the order of the elements of `x` along each of `axes`.
pub fn reverse(graph: &GraphBuilder, x: &Value, axes: &[i64]) -> Result<Value> {
    let axes = AxisSet::new(axes, x.shape())?;
    let view =
        (0..x.rank()).filter(|&axis| axes.contains(axis)).fold(StridedView::new(x.shape()), StridedView::reverse);
    move_elements(graph, x, &|x| view.apply(graph, x))
}

/// Repeats `x` `repeats[axis]` times along each axis.
pub fn tile(graph: &GraphBuilder, x: &Value, repeats: &[usize]) -> Result<Value> {
    ensure!(repeats.len() == x.rank(), "expected {} repeat counts for {x:?}, got {repeats:?}", x.rank());
    let shape = Shape::from_iter(x.shape().iter().zip(repeats).map(|(dim, &count)| dim.saturating_mul(count)));
    shape::checked_size(&shape)?;
    let add_repeats = |view: StridedView, axis| view.insert_axis(axis, repeats[axis], 0);
    let view = (0..x.rank()).rev().fold(StridedView::new(x.shape()), add_repeats);
    move_elements(graph, x, &|x| view.apply(graph, x)?.reshape(&shape))
}

/// Repeats `x` along its dimensions of size 1, and along new leading dimensions, to fill `shape`.
pub fn broadcast_to(graph: &GraphBuilder, x: &Value, shape: &[usize]) -> Result<Value> {
    shape::check(shape)?;
    move_elements(graph, x, &|x| graph.broadcast(x, shape))
}
