//! Ops that move blocks of pixels between the spatial dimensions and the channels or the batch, for any dtype.

use crate::axes::{DataFormat, concat_dims};
use crate::checks::get_dims;
use crate::movement::move_elements;
use crate::reshape::{from_channels_last, to_channels_last, transpose};
use crate::strided_view::StridedView;
use tenrec_core::{Result, Shape, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Expands the channels of each pixel of the images `x` to a square of `block_size` pixels on a side.
pub fn depth_to_space(graph: &GraphBuilder, x: &Value, block_size: usize, format: DataFormat) -> Result<Value> {
    let dims = format.reorder_to_channels_last(&get_dims::<4>("x", x)?);
    let ([batch, height, width, channels], block_area) =
        ([0, 1, 2, 3].map(|i| dims[i]), block_size.saturating_mul(block_size));
    let is_divisible = block_area > 0 && channels.is_multiple_of(block_area);
    ensure!(is_divisible, "expected x to have a multiple of {block_area} channels, the block's area, got {channels}");
    let (depth, [new_height, new_width]) =
        (channels / block_area, [height, width].map(|dim| dim.saturating_mul(block_size)));
    let (split_shape, permutation, shape) = match format {
        DataFormat::ChannelsFirst => (
            [batch, block_size, block_size, depth, height, width],
            [0, 3, 4, 1, 5, 2],
            [batch, depth, new_height, new_width],
        ),
        DataFormat::ChannelsLast => (
            [batch, height, width, block_size, block_size, depth],
            [0, 1, 3, 2, 4, 5],
            [batch, new_height, new_width, depth],
        ),
    };
    transpose(graph, &x.reshape(&split_shape)?, &permutation)?.reshape(&shape)
}

/// The inverse of [`depth_to_space`].
pub fn space_to_depth(graph: &GraphBuilder, x: &Value, block_size: usize, format: DataFormat) -> Result<Value> {
    let x = to_channels_last(graph, x, format)?;
    let [batch, height, width, channels] = get_dims("x", &x)?;
    let is_divisible = block_size > 0 && height.is_multiple_of(block_size) && width.is_multiple_of(block_size);
    ensure!(is_divisible, "expected a block size that divides the height {height} and width {width}, got {block_size}");
    let (rows, columns) = (height / block_size, width / block_size);
    let blocks = x.reshape(&[batch, rows, block_size, columns, block_size, channels])?;
    let shape = [batch, rows, columns, shape::size(&[block_size, block_size, channels])];
    from_channels_last(graph, transpose(graph, &blocks, &[0, 1, 3, 2, 4, 5])?.reshape(&shape)?, format)
}

/// Checks `block_shape` and its paddings or crops, `margins`, which apply to the axes after the batch of `x`.
fn check_block_shape(x: &Value, block_shape: &[usize], margins: &[[usize; 2]]) -> Result<()> {
    let is_valid = block_shape.len() < x.rank() && !block_shape.contains(&0);
    ensure!(is_valid, "expected a positive block shape shorter than the rank of {x:?}, got {block_shape:?}");
    ensure!(
        margins.len() == block_shape.len(),
        "expected {} pairs of paddings or crops, got {margins:?}",
        block_shape.len()
    );
    Ok(())
}

/// Pads the axes after the batch of `x` with zeros, divides them into blocks of `block_shape`, and moves each position
/// within a block to its own batch entry.
pub fn space_to_batch(
    graph: &GraphBuilder,
    x: &Value,
    block_shape: &[usize],
    paddings: &[[usize; 2]],
) -> Result<Value> {
    check_block_shape(x, block_shape, paddings)?;
    let (spatial_rank, inner_dims) = (block_shape.len(), &x.shape()[block_shape.len() + 1..]);
    let mut block_counts = Shape::new();
    for ((dim, [before, after]), &block_dim) in x.shape()[1..].iter().zip(paddings).zip(block_shape) {
        let padded_dim = dim.saturating_add(*before).saturating_add(*after);
        ensure!(
            padded_dim.is_multiple_of(block_dim),
            "expected the padded dimensions of x to be multiples of {block_shape:?}, got {padded_dim}"
        );
        block_counts.push(padded_dim / block_dim);
    }
    let mut all_paddings = vec![[0, 0]; x.rank()];
    all_paddings[1..=spatial_rank].copy_from_slice(paddings);
    let pairs = Shape::from_iter(block_counts.iter().zip(block_shape).flat_map(|(&count, &dim)| [count, dim]));
    let split_shape = concat_dims(&[&x.shape()[..1], &pairs, &[shape::size(inner_dims)]]);
    let block_axes = (1..=spatial_rank).map(|axis| 2 * axis);
    let permutation = Shape::from_iter(block_axes.chain([0]).chain((0..=spatial_rank).map(|axis| 2 * axis + 1)));
    let shape = concat_dims(&[&[x.shape()[0].saturating_mul(shape::size(block_shape))], &block_counts, inner_dims]);
    move_elements(graph, x, &|x| {
        graph.transpose(&graph.pad(x, &all_paddings, 0)?.reshape(&split_shape)?, &permutation)?.reshape(&shape)
    })
}

/// The inverse of [`space_to_batch`], where `crops` removes the padding.
pub fn batch_to_space(graph: &GraphBuilder, x: &Value, block_shape: &[usize], crops: &[[usize; 2]]) -> Result<Value> {
    check_block_shape(x, block_shape, crops)?;
    let (spatial_rank, batch, block_size) = (block_shape.len(), x.shape()[0], shape::size(block_shape));
    ensure!(batch.is_multiple_of(block_size), "expected the batch of x to be a multiple of {block_size}, got {batch}");
    let (block_counts, inner_dims) = x.shape()[1..].split_at(spatial_rank);
    let split_shape = concat_dims(&[block_shape, &[batch / block_size], block_counts, &[shape::size(inner_dims)]]);
    let interleaved_axes = (0..spatial_rank).flat_map(|axis| [spatial_rank + 1 + axis, axis]);
    let permutation =
        Shape::from_iter([spatial_rank].into_iter().chain(interleaved_axes).chain([2 * spatial_rank + 1]));
    let spatial_dims =
        Shape::from_iter(block_counts.iter().zip(block_shape).map(|(count, &dim)| count.saturating_mul(dim)));
    let mut cropped = StridedView::new(&concat_dims(&[&[batch / block_size], &spatial_dims, inner_dims]));
    for (axis, &[before, after]) in crops.iter().enumerate() {
        let len = spatial_dims[axis].checked_sub(before.saturating_add(after));
        let len = len.ok_or_else(|| invalid!("expected crops within {spatial_dims:?}, got {crops:?}"))?;
        cropped = cropped.narrow(axis + 1, before, len);
    }
    move_elements(graph, x, &|x| cropped.apply(graph, &graph.transpose(&x.reshape(&split_shape)?, &permutation)?))
}
