//! Executes the operators that take or return indices.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::IndexOp;
use tenrec_core::{Result, ensure};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BincountOptions, Indices};

pub fn execute_index_op(op: &IndexOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let (first, second) = (&call.tensor(0)?, &call.tensor(1)?);
    let tensor = match *op {
        IndexOp::Gather { batch_rank } => {
            ops::gather(call, first, Indices::new(second, "Gather", "indices"), call.read_int(2, "axis")?, batch_rank)
        }
        IndexOp::GatherNd => ops::gather_nd(call, first, Indices::new(second, "GatherNd", "indices")),
        IndexOp::ScatterNd => {
            ops::scatter_nd(call, Indices::new(first, "ScatterNd", "indices"), second, &call.read_shape(2)?)
        }
        IndexOp::ScatterUpdate => {
            ops::scatter_update(call, first, Indices::new(second, "ScatterUpdate", "indices"), &call.tensor(2)?)
        }
        IndexOp::UpdateBlock => {
            let offsets = call.tensor(2)?;
            ops::check_shape("the offsets", &offsets, &[first.rank()])?;
            ensure!(second.rank() == first.rank(), "expected an update of the rank of {first:?}, got {second:?}");
            update_block(call, first, second, &ops::unstack(call, &offsets, 0)?)
        }
        IndexOp::SparseToDense => {
            let (indices, default) = (Indices::new(first, "SparseToDense", "indices"), call.tensor(3)?);
            ops::sparse_to_dense(call, indices, second, &call.cast(&default, second.dtype())?, &call.read_shape(2)?)
        }
        IndexOp::UnsortedSegmentSum => {
            let segment_ids = Indices::new(second, "UnsortedSegmentSum", "segment_ids");
            ops::unsorted_segment_sum(call, first, segment_ids, call.read_size(2, "num_segments")?)
        }
        IndexOp::Bincount { is_batched, is_binary } => {
            let options = BincountOptions { bin_count: call.read_size(2, "size")?, is_batched, is_binary };
            ops::bincount(call, Indices::new(first, "Bincount", "x"), second, options)
        }
        IndexOp::TopK => return ops::top_k(call, first, call.read_size(1, "k")?).map(wrap_tensors),
        IndexOp::SearchSorted(side) => ops::search_sorted(call, first, second, side),
    };
    Ok(wrap_tensors([tensor?]))
}

/// Returns `base` with `update` at `offsets`, which has a scalar for each axis.
fn update_block(graph: &GraphBuilder, base: &Value, update: &Value, offsets: &[Value]) -> Result<Value> {
    let Some(axis) = (0..base.rank()).find(|&axis| base.shape()[axis] != update.shape()[axis]) else {
        return graph.cast(update, base.dtype());
    };
    let slab = ops::dynamic_slice(graph, base, axis as i64, &offsets[axis], update.shape()[axis])?;
    ops::update_slice(graph, base, &update_block(graph, &slab, update, offsets)?, axis as i64, &offsets[axis])
}
