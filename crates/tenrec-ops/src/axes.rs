//! Axis arguments, and the shapes that ops derive from them.

use smallvec::SmallVec;
use tenrec_core::{Result, Shape, ensure, shape};

/// A short list of signed integers, such as axes or slice bounds.
pub type IntList = SmallVec<i64, 6>;

/// Returns the index of `axis` among `rank` dimensions. A negative axis counts from the last.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let rank = rank as i64;
    ensure!((-rank..rank).contains(&axis), "expected an axis in range [-{rank}, {rank}), got {axis}");
    Ok((if axis < 0 { axis + rank } else { axis }) as usize)
}

/// Returns every axis of a tensor of `rank` dimensions.
pub fn list_axes(rank: usize) -> IntList {
    (0..rank as i64).collect()
}

/// A set of axes, with one bit for each.
#[derive(Clone, Copy)]
pub(crate) struct AxisSet(u32);

impl AxisSet {
    /// Resolves `axes`, which may repeat, for a tensor of `shape`.
    pub fn new(axes: &[i64], shape: &[usize]) -> Result<AxisSet> {
        shape::check(shape)?;
        axes.iter().try_fold(AxisSet(0), |set, &axis| Ok(AxisSet(set.0 | 1 << resolve_axis(axis, shape.len())?)))
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }
}

/// Where a tensor of images has its channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DataFormat {
    /// `[batch, spatial dimensions..., channels]`, such as NHWC.
    #[default]
    ChannelsLast,
    /// `[batch, channels, spatial dimensions...]`, such as NCHW.
    ChannelsFirst,
}

impl DataFormat {
    /// Reorders `dims`, which has at least two entries in this format, so that the channels are last.
    pub fn reorder_to_channels_last(self, dims: &[usize]) -> Shape {
        let mut dims = Shape::from(dims);
        dims[1..].rotate_left((self == DataFormat::ChannelsFirst).into());
        dims
    }
}

/// Returns the dimensions of all `parts`, in order.
pub fn concat_dims(parts: &[&[usize]]) -> Shape {
    parts.iter().flat_map(|part| part.iter().copied()).collect()
}

/// Returns `shape` with a dimension of size `dim` inserted before `axis`.
pub(crate) fn insert_dim(shape: &[usize], axis: usize, dim: usize) -> Shape {
    concat_dims(&[&shape[..axis], &[dim], &shape[axis..]])
}

/// Returns `shape` without the dimension `axis`.
pub(crate) fn remove_dim(shape: &[usize], axis: usize) -> Shape {
    concat_dims(&[&shape[..axis], &shape[axis + 1..]])
}

/// Returns `shape` with the size `dim` on `axis`.
pub(crate) fn replace_dim(shape: &[usize], axis: usize, dim: usize) -> Shape {
    concat_dims(&[&shape[..axis], &[dim], &shape[axis + 1..]])
}
