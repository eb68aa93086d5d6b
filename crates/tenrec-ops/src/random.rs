//! Sampling from categorical distributions.

use crate::checks::{check_float, create_argument_error, get_dims};
use crate::host::{HostCall, decode_dtype, encode_dtype, try_repeat};
use crate::normalize::softmax;
use tenrec_core::{DType, HostArgs, HostFn, Result, Scalar};
use tenrec_engine::{GraphBuilder, Value};

/// Draws `sample_count` class indices for each row of the matrix `logits`. The same `seed` returns the same samples.
pub fn multinomial(graph: &GraphBuilder, logits: &Value, sample_count: usize, seed: u64) -> Result<Value> {
    sample_classes(graph, &softmax(graph, logits, -1)?, sample_count, seed)
}

/// Like [`multinomial`], where each class has a probability proportional to its element of `weights`.
pub fn sample_classes(graph: &GraphBuilder, weights: &Value, sample_count: usize, seed: u64) -> Result<Value> {
    check_float("the weights", weights)?;
    let [row_count, class_count] = get_dims("the logits or weights", weights)?;
    if class_count == 0 {
        return Err(create_argument_error("the logits or weights", weights, format_args!("at least one class")));
    }
    let call = HostCall {
        function: &SAMPLE_CLASSES,
        params: &[encode_dtype(weights)],
        shape: &[row_count, sample_count],
        dtype: DType::Int32,
        // All rows draw from one generator, in order.
        parallel_rank: 0,
        operations_per_element: 8 * (class_count.ilog2() as usize + 2)
            + class_count.div_ceil(sample_count.max(1)).saturating_mul(4),
    };
    // The seed is an input and not a parameter, so that each seed reuses the plan.
    call.defer(graph, &[weights, &graph.from_slice(&[seed], &[2], DType::Int32)?])
}

static SAMPLE_CLASSES: HostFn = HostFn { name: "Multinomial", run: run_sample_classes };

fn run_sample_classes(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (dtype, weights, class_count) = (decode_dtype(args.params[0]), args.input(0), args.shapes[0][1]);
    let mut generator = fastrand::Rng::with_seed(bytemuck::pod_read_unaligned(args.input(1)));
    let mut cumulative_weights = try_repeat(0.0, class_count)?;
    for (row, samples) in result.chunks_exact_mut(args.shape[1]).enumerate() {
        let mut total = 0.0;
        for (class, cumulative_weight) in cumulative_weights.iter_mut().enumerate() {
            total += Scalar::load(dtype, weights, row * class_count + class).to_f64();
            *cumulative_weight = total;
        }
        samples.fill_with(|| {
            let threshold = generator.f64() * total;
            cumulative_weights[..class_count - 1].partition_point(|&weight| weight <= threshold) as u32
        });
    }
    Ok(())
}
