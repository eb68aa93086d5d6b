//! Kernels that gather or scatter slices at given indices.

use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion::promote_bool;
use tenrec_core::{Result, ensure};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BincountOptions};

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("GatherV2", &["x", "indices"], &["axis", "batchDims"], gather),
        Kernel::new("GatherNd", &["params", "indices"], &[], |call| {
            ops::gather_nd(call, call.input("params")?.value(), call.get_indices("indices")?)
        }),
        Kernel::new("ScatterNd", &["indices", "updates"], &["shape"], |call| {
            ops::scatter_nd(
                call,
                call.get_indices("indices")?,
                call.input("updates")?.value(),
                &call.attr("shape").shape()?,
            )
        }),
        Kernel::new("TensorScatterUpdate", &["tensor", "indices", "updates"], &[], |call| {
            ops::scatter_update(
                call,
                call.input("tensor")?.value(),
                call.get_indices("indices")?,
                call.input("updates")?.value(),
            )
        }),
        Kernel::new(
            "SparseToDense",
            &["sparseIndices", "sparseValues", "defaultValue"],
            &["outputShape"],
            sparse_to_dense,
        ),
        Kernel::new("UnsortedSegmentSum", &["x", "segmentIds"], &["numSegments"], unsorted_segment_sum),
        Kernel::new("Bincount", &["x", "weights"], &["size"], |call| bincount(call, false)),
        Kernel::new("DenseBincount", &["x", "weights"], &["size", "binaryOutput"], |call| bincount(call, true)),
    ]
}

fn gather(call: &Call) -> Result<Value> {
    let (indices, batch_dims) = (call.get_indices("indices")?, call.attr("batchDims").integer_or(0)?);
    let rank = indices.value.rank() as i64;
    // tfjs-core's suite matches this message.
    ensure!(batch_dims.abs() <= rank, "Expect batchDims in the range of [-{rank}, {rank}], but got {batch_dims}");
    ops::gather(call, call.input("x")?.value(), indices, call.attr("axis").integer_or(0)?, batch_dims)
}

fn sparse_to_dense(call: &Call) -> Result<Value> {
    let (values, default_value) = (call.input("sparseValues")?, call.input("defaultValue")?);
    ops::sparse_to_dense(
        call,
        call.get_indices("sparseIndices")?,
        &values,
        &default_value,
        &call.attr("outputShape").shape()?,
    )
}

fn unsorted_segment_sum(call: &Call) -> Result<Value> {
    let (x, segment_ids, segment_count) =
        (call.input("x")?, call.get_indices("segmentIds")?, call.attr("numSegments").size()?);
    call.cast(&ops::unsorted_segment_sum(call, &promote_bool(call, &x)?, segment_ids, segment_count)?, x.dtype())
}

fn bincount(call: &Call, is_batched: bool) -> Result<Value> {
    let (weights, bin_count) = (call.input("weights")?, call.attr("size").size()?);
    let options = BincountOptions { bin_count, is_batched, is_binary: call.attr("binaryOutput").boolean()? };
    call.cast(&ops::bincount(call, call.get_indices("x")?, &promote_bool(call, &weights)?, options)?, weights.dtype())
}
