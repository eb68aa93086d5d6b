//! Pools and their gradients.

use super::window_attrs::{parse_gradient_options, parse_spatial_sizes, parse_window_options, select_spatial_entries};
use crate::attr::Attr;
use crate::call::Call;
use crate::kernel::Kernel;
use tenrec_core::{PoolOp, Result, Shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, Outputs, WindowOptions};

const ATTRS: &[&str] = &["filterSize", "strides", "pad", "dimRoundingMode"];
const ATTRS_WITH_FORMAT: &[&str] = &["filterSize", "strides", "pad", "dimRoundingMode", "dataFormat"];

pub fn list_kernels() -> Vec<Kernel> {
    let argmax_attrs = &["filterSize", "strides", "pad", "includeBatchInIndex"];
    let mut kernels = vec![Kernel::with_list("MaxPoolWithArgmax", &["x"], argmax_attrs, max_pool_with_argmax)];
    for (name, grad_name, attrs, op, spatial_rank) in [
        ("MaxPool", "MaxPoolGrad", ATTRS, PoolOp::Max, 2),
        ("AvgPool", "AvgPoolGrad", ATTRS, PoolOp::Average, 2),
        ("MaxPool3D", "MaxPool3DGrad", ATTRS_WITH_FORMAT, PoolOp::Max, 3),
        ("AvgPool3D", "AvgPool3DGrad", ATTRS_WITH_FORMAT, PoolOp::Average, 3),
    ] {
        kernels.push(Kernel::new(name, &["x"], attrs, move |call| pool(call, op, spatial_rank)));
        kernels.push(Kernel::new(grad_name, &["dy", "input"], ATTRS, move |call| pool_grad(call, op, spatial_rank)));
    }
    kernels
}

/// Returns the window size and the options of a pool of `x`. A gradient passes the result's gradient `dy`.
fn parse_pool_attrs(call: &Call, x: &Value, dy: Option<&Value>) -> Result<(Shape, WindowOptions)> {
    let window_size = parse_spatial_sizes(call.attr("filterSize"), x.rank() - 2)?;
    let options = match dy {
        Some(dy) => parse_gradient_options(call, x.shape(), &window_size, dy.shape())?,
        None => parse_window_options(call, x.shape(), &window_size)?,
    };
    // tfjs-core's suite requires that a 1x1 pool which keeps the shape is the identity, whatever its stride and padding.
    let input_dims = select_spatial_entries(x.shape(), options.data_format);
    let is_identity =
        window_size[..] == [1, 1] && options.get_output_dims(input_dims, &window_size)?[..] == *input_dims;
    Ok((window_size, if is_identity { WindowOptions::default() } else { options }))
}

fn pool(call: &Call, op: PoolOp, spatial_rank: usize) -> Result<Value> {
    let x = call.input("x")?.require_rank(spatial_rank + 2)?;
    let (window_size, options) = parse_pool_attrs(call, &x, None)?;
    match op {
        PoolOp::Max => ops::pool(call, op, &x, &window_size, &options),
        PoolOp::Average => ops::pool(call, op, &x.promote_to_float()?, &window_size, &options),
    }
}

fn max_pool_with_argmax(call: &Call) -> Result<Outputs> {
    let (x, includes_batch) = (call.input("x")?.require_rank(4)?, call.attr("includeBatchInIndex").boolean()?);
    let (window_size, options) = parse_pool_attrs(call, &x, None)?;
    let maxima = ops::pool(call, PoolOp::Max, &x, &window_size, &options)?;
    Ok([maxima, ops::max_pool_indices(call, &x, &window_size, &options, includes_batch)?].into())
}

fn pool_grad(call: &Call, op: PoolOp, spatial_rank: usize) -> Result<Value> {
    let x = call.input("input")?.require_rank(spatial_rank + 2)?;
    let dy = call.input("dy")?.require_rank(spatial_rank + 2)?.promote_to_float()?;
    let (window_size, options) = parse_pool_attrs(call, &x, Some(&dy))?;
    if op == PoolOp::Max {
        return ops::max_pool_grad(call, &x.promote_to_float()?, &dy, &window_size, &options);
    }
    // tfjs-core's suite requires that explicit padding counts toward the divisor, although the forward pool excludes it.
    let counts_padding = matches!(call.attr("pad").value(), Attr::List(_));
    ops::average_pool_grad(call, x.shape(), &dy, &window_size, &options, counts_padding)
}
