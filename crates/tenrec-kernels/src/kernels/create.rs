//! Kernels that create tensors from attributes and shapes.

use crate::attr::Attr;
use crate::call::Call;
use crate::kernel::Kernel;
use tenrec_core::DType::{self, Bool, Float32, Float64, Int32};
use tenrec_core::shape::MAX_SIZE;
use tenrec_core::{Result, Scalar, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("Fill", &[], &["shape", "value", "dtype"], fill),
        Kernel::new("ZerosLike", &["x"], &[], |call| fill_like(call, 0)),
        Kernel::new("OnesLike", &["x"], &[], |call| fill_like(call, 1)),
        Kernel::new("Range", &[], &["start", "stop", "step", "dtype"], range),
        Kernel::new("LinSpace", &[], &["start", "stop", "num"], |call| {
            let (start, stop) = (call.attr("start").number()?, call.attr("stop").number()?);
            ops::linspace(call, start, stop, call.attr("num").positive_size()?, Float32)
        }),
        Kernel::new("OneHot", &["indices"], &["depth", "onValue", "offValue", "dtype"], one_hot),
        Kernel::new("Diag", &["x"], &[], |call| ops::diag(call, call.input("x")?.value())),
        Kernel::new("BroadcastArgs", &["s0", "s1"], &[], |call| {
            ops::broadcast_shapes(call, call.input("s0")?.value(), call.input("s1")?.value())
        }),
    ]
}

fn fill(call: &Call) -> Result<Value> {
    let (shape, value, dtype) = (call.attr("shape").shape()?, call.attr("value"), call.attr("dtype"));
    let dtype = match value.value() {
        _ if !dtype.is_missing() => dtype.dtype()?,
        Attr::Text(_) => DType::String,
        Attr::Bool(_) => Bool,
        _ => Float32,
    };
    match dtype {
        DType::String => ops::fill_with_string(value.string()?.as_bytes(), &shape),
        _ => call.full(value.number()?, &shape, dtype),
    }
}

fn fill_like(call: &Call, value: i32) -> Result<Value> {
    let x = call.input("x")?;
    call.full(value, x.shape(), x.dtype())
}

/// TF.js computes the length and the elements in float64, whatever the dtype.
fn range(call: &Call) -> Result<Value> {
    let (start, stop, step) =
        (call.attr("start").number()?, call.attr("stop").number()?, call.attr("step").number_or(1.0)?);
    // In TF.js, the default step of 1 also counts down.
    let step = if step == 1.0 && stop < start { -1.0 } else { step };
    let len = ops::get_range_len([start, stop, step].map(Scalar::Float), Float64).ok_or_else(|| {
        invalid!("expected a step that reaches {stop} from {start} within {MAX_SIZE} elements, got {step}")
    })?;
    let dtype = call.attr("dtype").one_of(&[("float32", Float32), ("int32", Int32)])?;
    ops::sequence(call, start.into(), step.into(), len, dtype)
}

fn one_hot(call: &Call) -> Result<Value> {
    let dtype = call.attr("dtype").one_of(&[("int32", Int32), ("float32", Float32), ("bool", Bool)])?;
    let on_value = call.scalar(call.attr("onValue").number_or(1.0)?, dtype)?;
    let off_value = call.scalar(call.attr("offValue").number_or(0.0)?, dtype)?;
    ops::one_hot(call, call.input("indices")?.value(), call.attr("depth").size()?, [&on_value, &off_value], -1)
}
