//! Executes the operators on sets and on sparse, ragged and string tensors.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{NGramSpec, SparseOp};
use std::collections::HashSet;
use tenrec_core::{AlignedBuffer, DType, Result, ensure, shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, Indices, NGramOptions, NanEquality};

pub fn execute_sparse_op(op: &SparseOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let (x, input) = (&call.tensor(0)?, |index| call.tensor(index));
    Ok(match *op {
        SparseOp::NonZero => wrap_tensors([find_nonzero_indices(call, x)?]),
        SparseOp::Unique(nan_equality) => {
            let has_axis = call.optional_tensor(1)?.is_some_and(|axis| axis.size() > 0);
            wrap_tensors(ops::unique(call, x, if has_axis { call.read_int(1, "axis")? } else { 0 }, nan_equality)?)
        }
        SparseOp::SetDifference => wrap_tensors(compute_set_difference(call, x, input(1)?)?),
        SparseOp::FillEmptyRows => {
            wrap_tensors(ops::sparse_fill_empty_rows(call, x, &input(1)?, &input(2)?, &input(3)?)?)
        }
        SparseOp::Reshape => wrap_tensors(ops::sparse_reshape(call, x, &input(1)?, &input(2)?)?),
        SparseOp::SegmentReduce { is_mean } => {
            let reduce = if is_mean { ops::sparse_segment_mean } else { ops::sparse_segment_sum };
            wrap_tensors([reduce(call, x, Indices::new(&input(1)?, "SparseSegment", "indices"), &input(2)?)?])
        }
        SparseOp::RaggedRange => wrap_tensors(ops::ragged_range(call, x, &input(1)?, &input(2)?)?),
        SparseOp::RaggedGather => wrap_tensors(ops::ragged_gather(call, &call.tensors_from(2)?, x, &input(1)?)?),
        SparseOp::RaggedToDense(ref kinds) => {
            let tensors = call.tensors_from(3)?;
            ensure!(tensors.len() == kinds.len(), "expected {} row partitions, got {}", kinds.len(), tensors.len());
            let partitions = Vec::from_iter(kinds.iter().copied().zip(tensors));
            wrap_tensors([ops::ragged_to_dense(call, &partitions, &input(1)?, &input(2)?, x)?])
        }
        SparseOp::StringSplit { skips_empty } => wrap_tensors(ops::string_split(call, x, &input(1)?, skips_empty)?),
        SparseOp::NGrams(ref spec) => {
            wrap_tensors(ops::string_ngrams(call, x, &input(1)?, borrow_ngram_options(spec))?)
        }
        SparseOp::HashToBuckets { bucket_count, dtype } => {
            wrap_tensors([ops::hash_to_buckets(call, x, bucket_count, dtype)?])
        }
    })
}

fn borrow_ngram_options(spec: &NGramSpec) -> NGramOptions<'_> {
    let [separator, left_pad, right_pad] = [&spec.separator, &spec.left_pad, &spec.right_pad].map(String::as_bytes);
    let NGramSpec { ref widths, pad_width, preserves_short_sequences, .. } = *spec;
    NGramOptions { widths, separator, left_pad, right_pad, pad_width, preserves_short_sequences }
}

fn find_nonzero_indices(call: &Call<'_>, x: &Value) -> Result<Value> {
    let (flags, strides) = (call.read_to_vec::<u8>(&call.cast(x, DType::Bool)?)?, shape::strides(x.shape()));
    let shape = [flags.iter().filter(|&&flag| flag != 0).count(), x.rank()];
    let offsets = (0..flags.len()).filter(|&offset| flags[offset] != 0);
    let unravel =
        |offset: usize| strides.iter().zip(x.shape()).map(move |(stride, dim)| (offset / stride % dim) as u32);
    let mut buffer = AlignedBuffer::new(shape::checked_size(&shape)?)?;
    buffer.iter_mut().zip(offsets.flat_map(unravel)).for_each(|(element, index)| *element = index);
    call.from_buffer(buffer, &shape, DType::Int32)
}

fn compute_set_difference(call: &Call<'_>, x: &Value, y: Value) -> Result<[Value; 2]> {
    let ([len], both) = (ops::get_dims("x", x)?, ops::concat(call, &[x.clone(), y], 0)?);
    let value_ids = call.read(&ops::unique(call, &both, 0, NanEquality::Distinct)?[1])?;
    let excluded_ids: HashSet<_> = value_ids[len..].iter().collect();
    let kept = Vec::from_iter((0..len).filter(|&index| !excluded_ids.contains(&value_ids[index])));
    let indices = call.create_vector(&kept, DType::Int32)?;
    Ok([ops::gather(call, x, Indices::new(&indices, "SetDifference", "indices"), 0, 0)?, indices])
}
