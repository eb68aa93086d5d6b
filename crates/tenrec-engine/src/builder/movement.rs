//! Primitives that copy elements of any numeric dtype, at positions that are known when the graph is built.

use super::graph_builder::GraphBuilder;
use crate::lazy::Value;
use smallvec::SmallVec;
use tenrec_core::{Layout, Op, Result, Scalar, Shape, ensure, invalid, shape};

impl GraphBuilder {
    /// [`Op::View`]: the element at an index of `shape` is element `offset + Σ index × stride` of `x`.
    pub fn view(&self, x: &Value, offset: usize, shape: &[usize], strides: &[isize]) -> Result<Value> {
        self.view_as(x, Layout::new(offset, shape.iter().copied().zip(strides.iter().copied())), shape)
    }

    /// [`Op::View`] of `x` through `layout`, with a result of `shape`.
    pub fn view_as(&self, x: &Value, layout: Layout, shape: &[usize]) -> Result<Value> {
        let size = shape::checked_size(shape)?;
        let is_valid = size == 0 || (layout.size() == size && layout.is_in_bounds(x.size()));
        ensure!(is_valid, "a view of shape {shape:?} is out of bounds for shape {:?}", x.shape());
        if size > 0 && layout.is_identity(x.size()) {
            return x.reshape(shape);
        }
        self.add_node(Op::View(layout), &[x], shape, x.dtype())
    }

    /// Repeats `x` along its axes of size 1, and along new leading axes, to fill `shape`.
    pub fn broadcast(&self, x: &Value, shape: &[usize]) -> Result<Value> {
        let is_valid = shape::broadcast(x.shape(), shape)?[..] == *shape;
        ensure!(is_valid, "shape {:?} does not broadcast to {shape:?}", x.shape());
        self.view_as(x, Layout::broadcast(x.shape(), shape), shape)
    }

    /// Returns `x` with its axes in the order `permutation`.
    pub fn transpose(&self, x: &Value, permutation: &[usize]) -> Result<Value> {
        let is_valid = permutation.len() == x.rank() && (0..x.rank()).all(|axis| permutation.contains(&axis));
        ensure!(is_valid, "{permutation:?} is not a permutation of {} axes", x.rank());
        let strides = shape::strides(x.shape());
        let shape: Shape = permutation.iter().map(|&axis| x.shape[axis]).collect();
        self.view_as(x, Layout::new(0, permutation.iter().map(|&axis| (x.shape[axis], strides[axis] as isize))), &shape)
    }

    /// [`Op::Concat`] of `parts` along `axis`.
    pub fn concat(&self, parts: &[Value], axis: usize) -> Result<Value> {
        let first = parts.first().ok_or_else(|| invalid!("expected at least one tensor to concatenate"))?;
        ensure!(axis < first.rank(), "axis {axis} is out of range for rank {}", first.rank());
        let (mut shape, dtype) = (first.shape.clone(), first.dtype());
        shape[axis] = 0;
        for part in parts {
            let is_valid =
                part.rank() == shape.len() && (0..shape.len()).all(|i| i == axis || part.shape[i] == shape[i]);
            ensure!(is_valid && part.dtype() == dtype, "cannot concatenate {first:?} and {part:?} along axis {axis}");
            shape[axis] = shape[axis].saturating_add(part.shape[axis]);
        }
        let (size, outer) = (shape::checked_size(&shape)?, shape::size(&shape[..axis]));
        let matrices =
            parts.iter().filter(|part| part.size() > 0).map(|part| part.reshape(&[outer, part.size() / outer]));
        match &matrices.collect::<Result<SmallVec<Value, 4>>>()?[..] {
            [] => self.full(0, &shape, dtype),
            [only] => only.reshape(&shape),
            matrices => {
                self.add_node(Op::Concat, &Vec::from_iter(matrices), &[outer, size / outer], dtype)?.reshape(&shape)
            }
        }
    }

    /// [`Op::Pad`] of `x` by `[before, after]` on each axis, with the [scalar](GraphBuilder::scalar) `fill`.
    pub fn pad(&self, x: &Value, padding: &[[usize; 2]], fill: impl Into<Scalar>) -> Result<Value> {
        ensure!(padding.len() == x.rank(), "expected {} pairs of padding, got {}", x.rank(), padding.len());
        let (fill, dtype) = (fill.into(), x.dtype());
        let padded_dims = x.shape.iter().zip(padding);
        let shape: Shape =
            padded_dims.map(|(dim, [before, after])| dim.saturating_add(*before).saturating_add(*after)).collect();
        if shape == x.shape {
            return Ok(x.clone());
        }
        if x.size() == 0 {
            return self.full(fill, &shape, dtype);
        }
        let fill_bits = match dtype.size_bytes() {
            _ if fill.to_f64().to_bits() == 0 => 0,
            1..=4 => fill.cast(dtype).to_bits(dtype.compute_dtype()) as u32,
            _ => return self.pad_by_concat(x, padding, fill),
        };
        let before = padding.iter().map(|[before, _]| *before).collect();
        self.add_node(Op::Pad { before, fill: fill_bits }, &[x], &shape, dtype)
    }

    /// Pads with a constant that does not fit the 32 bits of [`Op::Pad`].
    fn pad_by_concat(&self, x: &Value, padding: &[[usize; 2]], fill: Scalar) -> Result<Value> {
        padding.iter().enumerate().try_fold(x.clone(), |x, (axis, &[before, after])| {
            let create_border = |dim| {
                let mut shape = x.shape.clone();
                shape[axis] = dim;
                self.full(fill, &shape, x.dtype())
            };
            self.concat(&[create_border(before)?, x.clone(), create_border(after)?], axis)
        })
    }
}
