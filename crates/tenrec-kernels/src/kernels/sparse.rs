//! Kernels on sparse and ragged tensors.

use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion::{get_arithmetic_dtype, promote_bool, promote_dtypes};
use tenrec_core::{Error, Result, invalid};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Indices, Outputs, RowPartition};

const SEGMENT_INPUTS: &[&str] = &["data", "indices", "segmentIds"];
const ROW_PARTITIONS: &[(&str, RowPartition)] = &[
    ("ROW_SPLITS", RowPartition::RowSplits),
    ("VALUE_ROWIDS", RowPartition::ValueRowIds),
    ("FIRST_DIM_SIZE", RowPartition::FirstDimSize),
];

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::with_list("SparseFillEmptyRows", &["indices", "values", "denseShape", "defaultValue"], &[], |call| {
            let (indices, values, dense_shape) =
                (call.input("indices")?, call.input("values")?, call.input("denseShape")?);
            Ok(ops::sparse_fill_empty_rows(call, &indices, &values, &dense_shape, call.input("defaultValue")?.value())?
                .into())
        }),
        Kernel::with_list("SparseReshape", &["inputIndices", "inputShape", "newShape"], &[], |call| {
            let (indices, input_shape) = (call.input("inputIndices")?, call.input("inputShape")?);
            Ok(ops::sparse_reshape(call, &indices, &input_shape, call.input("newShape")?.value())?.into())
        }),
        Kernel::new("SparseSegmentSum", SEGMENT_INPUTS, &[], |call| reduce_segments(call, ops::sparse_segment_sum)),
        Kernel::new("SparseSegmentMean", SEGMENT_INPUTS, &[], |call| reduce_segments(call, ops::sparse_segment_mean)),
        Kernel::with_list("RaggedRange", &["starts", "limits", "deltas"], &[], ragged_range),
        Kernel::with_list("RaggedGather", &["paramsNestedSplits", "paramsDenseValues", "indices"], &[], |call| {
            ops::ragged_gather(
                call,
                &call.input_list()?,
                call.input("paramsDenseValues")?.value(),
                call.input("indices")?.value(),
            )
        })
        .variadic(),
        Kernel::new(
            "RaggedTensorToTensor",
            &["rowPartitionTensors", "shape", "values", "defaultValue"],
            &["rowPartitionTypes"],
            ragged_to_dense,
        )
        .variadic(),
    ]
}

fn reduce_segments(call: &Call, op: fn(&GraphBuilder, &Value, Indices<'_>, &Value) -> Result<Value>) -> Result<Value> {
    let data = call.input("data")?;
    match op(call, &promote_bool(call, &data)?, call.get_indices("indices")?, call.input("segmentIds")?.value()) {
        // tfjs-core's suite matches this message.
        Err(Error::IndexOutOfRange { position, value, bounds: [_, max], .. }) => {
            Err(invalid!("indices[{position}] == {value} out of range [0, {})", max + 1))
        }
        result => call.cast(&result?, data.dtype()),
    }
}

fn ragged_range(call: &Call) -> Result<Outputs> {
    let (starts, limits, deltas) = (call.input("starts")?, call.input("limits")?, call.input("deltas")?);
    let dtype = get_arithmetic_dtype(promote_dtypes(promote_dtypes(starts.dtype(), limits.dtype()), deltas.dtype()));
    Ok(ops::ragged_range(call, &starts.cast(dtype)?, &limits.cast(dtype)?, &deltas.cast(dtype)?)?.into())
}

fn ragged_to_dense(call: &Call) -> Result<Value> {
    let (tensors, types) = (call.input_list()?, call.attr("rowPartitionTypes"));
    if types.elements().len() != tensors.len() {
        return Err(types.create_error(format_args!("one type for each of the {} tensors", tensors.len())));
    }
    let partitions = types.elements().zip(tensors).map(|(name, tensor)| Ok((name.one_of(ROW_PARTITIONS)?, tensor)));
    let (values, default_value, shape) = (call.input("values")?, call.input("defaultValue")?, call.input("shape")?);
    ops::ragged_to_dense(call, &partitions.collect::<Result<Vec<_>>>()?, &values, &default_value, &shape)
}
