//! Expands a sparse constant.
//!
//! Its storage is a tree with a *level* for each dimension, and one more for each dimension that is divided into
//! blocks. A level is dense, or lists the children of each parent as a compressed sparse row (CSR) matrix does.

use super::flatbuffer::FlatTable;
use tenrec_core::{Result, ensure, invalid, shape};

struct Level {
    /// The number of coordinates on this level.
    len: usize,
    /// The distance in the dense tensor between consecutive coordinates, in elements.
    stride: usize,
    /// For a sparse level, the start of each parent's range of children, and the coordinate of each child.
    compressed: Option<[Vec<usize>; 2]>,
}

/// Reads the union `SparseIndexVector` whose type is the field `type_id` of `table`.
fn read_index_vector(table: FlatTable<'_>, type_id: usize) -> Result<Vec<usize>> {
    Ok(match (table.read_scalar::<u8>(type_id)?, table.get_table(type_id + 1)?) {
        (1, Some(vector)) => vector.read_vector::<u32>(0)?.into_iter().map(|index| index as usize).collect(),
        (2, Some(vector)) => vector.read_vector::<u16>(0)?.into_iter().map(usize::from).collect(),
        (3, Some(vector)) => vector.read_vector::<u8>(0)?.into_iter().map(usize::from).collect(),
        (code, _) => {
            return Err(invalid!("expected an index vector of type 1 to 3 for a sparse dimension, got {code}"));
        }
    })
}

/// Parses the table `SparsityParameters` of a tensor of `dims`, and returns the levels from the root.
fn parse_levels(sparsity: FlatTable<'_>, dims: &[usize]) -> Result<Vec<Level>> {
    let (order, blocked_axes) = (sparsity.read_vector::<u32>(0)?, sparsity.read_vector::<u32>(1)?);
    let (metadata, level_count) = (sparsity.parse_tables(2, Ok)?, dims.len() + blocked_axes.len());
    let find_level = |axis: usize| order.iter().position(|&entry| entry as usize == axis);
    let has_valid_counts =
        blocked_axes.len() <= dims.len() && order.len() == level_count && metadata.len() == level_count;
    ensure!(
        has_valid_counts && (0..level_count).all(|axis| find_level(axis).is_some()),
        "expected a traversal order and metadata for {level_count} sparse dimensions"
    );
    let mut axes = Vec::from_iter(dims.iter().copied().zip(shape::strides(dims)));
    for &axis in &blocked_axes {
        let block_len = metadata[find_level(axes.len()).unwrap_or(0)].read_scalar::<u32>(1)? as usize;
        let axis = Some(axis as usize)
            .filter(|&axis| axis < dims.len() && block_len > 0 && axes[axis].0.is_multiple_of(block_len));
        let axis =
            axis.ok_or_else(|| invalid!("expected sparse blocks that divide {dims:?}, got a size of {block_len}"))?;
        let (len, stride) = axes[axis];
        axes[axis] = (len / block_len, stride * block_len);
        axes.push((block_len, stride));
    }
    let parse_level = |(&axis, table): (&u32, FlatTable<'_>)| {
        let (len, stride) = axes[axis as usize];
        let compressed = match table.read_scalar::<u8>(0)? {
            0 => None,
            1 => Some([read_index_vector(table, 2)?, read_index_vector(table, 4)?]),
            format => return Err(invalid!("expected a dense or CSR dimension, got format {format}")),
        };
        Ok(Level { len, stride, compressed })
    };
    order.iter().zip(metadata).map(parse_level).collect()
}

/// Calls `visit` with the index among the stored values and the dense offset of each leaf below the node `index` of
/// the level above `levels`, which is at `offset`. Returns `None` if the structure is invalid or `visit` fails.
fn visit_leaves(
    levels: &[Level],
    index: usize,
    offset: usize,
    visit: &mut dyn FnMut(usize, usize) -> Option<()>,
) -> Option<()> {
    let Some((level, below)) = levels.split_first() else { return visit(index, offset) };
    let mut visit_child = |child, coordinate| visit_leaves(below, child, offset + coordinate * level.stride, visit);
    let Some([starts, coordinates]) = &level.compressed else {
        let first_child = index.checked_add(1)?.checked_mul(level.len)? - level.len;
        return (0..level.len).try_for_each(|coordinate| visit_child(first_child + coordinate, coordinate));
    };
    let &[start, end] = starts.get(index..)?.first_chunk()?;
    let mut children = coordinates.get(start..end).filter(|children| children.len() <= level.len)?.iter().zip(start..);
    children.try_for_each(|(&coordinate, child)| visit_child(child, Some(coordinate).filter(|&at| at < level.len)?))
}

/// Returns the row-major bytes of the tensor of `dims` whose stored `values` have `element_bytes` each. The other
/// elements are zero.
pub fn expand_sparse(sparsity: FlatTable<'_>, values: &[u8], dims: &[usize], element_bytes: usize) -> Result<Vec<u8>> {
    let mut dense = tenrec_ops::try_repeat(0, shape::check(dims)?.saturating_mul(element_bytes))?;
    if dense.is_empty() {
        return Ok(dense);
    }
    let mut copy_element = |index: usize, offset: usize| {
        let value = values.get(index.checked_mul(element_bytes)?..)?.get(..element_bytes)?;
        dense[offset * element_bytes..][..element_bytes].copy_from_slice(value);
        Some(())
    };
    visit_leaves(&parse_levels(sparsity, dims)?, 0, 0, &mut copy_element)
        .ok_or_else(|| invalid!("the sparse indices are out of range for shape {dims:?} or for the stored values"))?;
    Ok(dense)
}
