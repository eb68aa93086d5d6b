//! The gradient of a sparse linear map along one axis, such as an average pool or a resize.

use crate::axes::replace_dim;
use crate::checks::check_single_precision;
use crate::host::HostCall;
use std::ops::Range;
use tenrec_core::{HostArgs, HostFn, Result, shape};
use tenrec_engine::{GraphBuilder, Value};

/// One term of the gradient: index `source` of `dy`, times `weight`, is added at each index of `targets`.
pub struct GradientTerm {
    pub source: usize,
    pub targets: Range<usize>,
    pub weight: f32,
}

/// Propagates `dy` along `axis` to an input of `input_len` indices, with a `function` that calls [`accumulate_terms`].
pub fn backpropagate_axis(
    graph: &GraphBuilder,
    function: &'static HostFn,
    params: &[f64],
    dy: &Value,
    axis: usize,
    input_len: usize,
) -> Result<Value> {
    check_single_precision("dy", dy)?;
    let (shape, dtype) = (replace_dim(dy.shape(), axis, input_len), dy.dtype());
    if dy.size() == 0 {
        return graph.full(0, &shape, dtype);
    }
    let operations_per_element = dy.shape()[axis].div_ceil(input_len.max(1)).saturating_mul(4);
    let blocks_shape = &shape::split_at_axis(&shape, axis);
    let call = HostCall { function, params, shape: blocks_shape, dtype, parallel_rank: 1, operations_per_element };
    call.defer(graph, &[&dy.reshape(&shape::split_at_axis(dy.shape(), axis))?])?.reshape(&shape)
}

/// Computes the rows of a `[outer, input_len, inner]` result as the sums of `terms` of the first input.
pub fn accumulate_terms(args: &HostArgs<'_>, result: &mut [u32], terms: &[GradientTerm]) {
    let (result, inner) = (bytemuck::cast_slice_mut::<u32, f32>(result), args.shape[2]);
    let dy_blocks = args.input::<f32>(0).chunks_exact(args.shapes[0][1] * inner).skip(args.rows.start);
    for (sums, dy_block) in result.chunks_exact_mut(args.shape[1] * inner).zip(dy_blocks) {
        sums.fill(0.0);
        for GradientTerm { source, targets, weight } in terms {
            let dy_row = &dy_block[source * inner..][..inner];
            for target in targets.clone() {
                sums[target * inner..][..inner].iter_mut().zip(dy_row).for_each(|(sum, dy)| *sum += dy * weight);
            }
        }
    }
}
