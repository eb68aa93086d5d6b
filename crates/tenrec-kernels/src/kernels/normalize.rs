//! Softmax, batch normalization and local response normalization.

use crate::call::{Call, Input};
use crate::kernel::Kernel;
use tenrec_core::Result;
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BatchNormParams, LrnParams};

const LRN_ATTRS: &[&str] = &["depthRadius", "bias", "alpha", "beta"];

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("Softmax", &["logits"], &["dim"], |call| {
            ops::softmax(call, &call.input("logits")?.promote_to_float()?, call.attr("dim").integer_or(-1)?)
        }),
        Kernel::new("FusedBatchNorm", &["x", "scale", "offset", "mean", "variance"], &["varianceEpsilon"], batch_norm),
        Kernel::new("LRN", &["x"], LRN_ATTRS, |call| {
            ops::lrn(call, &call.input("x")?.promote_to_float()?, parse_lrn_params(call)?)
        }),
        Kernel::new("LRNGrad", &["x", "y", "dy"], LRN_ATTRS, |call| {
            let get_floats = |name| call.input(name)?.promote_to_float();
            ops::lrn_grad(call, [&get_floats("x")?, &get_floats("y")?, &get_floats("dy")?], parse_lrn_params(call)?)
        }),
    ]
}

fn batch_norm(call: &Call) -> Result<Value> {
    let get_floats = |name| call.input(name)?.promote_to_float();
    let get_optional_floats = |name| call.optional_input(name).map(Input::promote_to_float).transpose();
    let (scale, offset) = (get_optional_floats("scale")?, get_optional_floats("offset")?);
    let params = BatchNormParams {
        mean: &get_floats("mean")?,
        variance: &get_floats("variance")?,
        scale: scale.as_ref(),
        offset: offset.as_ref(),
        epsilon: call.attr("varianceEpsilon").number_or(0.001)?,
    };
    ops::batch_norm(call, &get_floats("x")?, params)
}

fn parse_lrn_params(call: &Call) -> Result<LrnParams> {
    Ok(LrnParams {
        depth_radius: call.attr("depthRadius").size()?,
        bias: call.attr("bias").number()?,
        alpha: call.attr("alpha").number()?,
        beta: call.attr("beta").number()?,
    })
}
