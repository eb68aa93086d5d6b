//! Reductions and cumulative sums and products.

use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion;
use tenrec_core::{ArgReduceOp, Result};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Reduction, ScanOptions};

const REDUCE_ATTRS: &[&str; 2] = &["axis", "keepDims"];
const SCAN_ATTRS: &[&str] = &["axis", "exclusive", "reverse"];

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        create_reduction("Sum", REDUCE_ATTRS, Reduction::Sum),
        create_reduction("Prod", REDUCE_ATTRS, Reduction::Product),
        create_reduction("Mean", REDUCE_ATTRS, Reduction::Mean),
        create_reduction("Max", &["reductionIndices", "keepDims"], Reduction::Max),
        create_reduction("Min", REDUCE_ATTRS, Reduction::Min),
        create_reduction("All", REDUCE_ATTRS, Reduction::All),
        create_reduction("Any", REDUCE_ATTRS, Reduction::Any),
        Kernel::new("ArgMax", &["x"], &["axis"], |call| arg_reduce(call, ArgReduceOp::Max)),
        Kernel::new("ArgMin", &["x"], &["axis"], |call| arg_reduce(call, ArgReduceOp::Min)),
        Kernel::new("Cumsum", &["x"], SCAN_ATTRS, |call| scan(call, ops::cumsum)),
        Kernel::new("Cumprod", &["x"], SCAN_ATTRS, |call| scan(call, ops::cumprod)),
    ]
}

/// Creates the kernel `name`, whose axes are in the first of `attr_names`.
fn create_reduction(name: &'static str, attr_names: &'static [&str; 2], reduction: Reduction) -> Kernel {
    Kernel::new(name, &["x"], attr_names, move |call| {
        let x = call.input("x")?;
        promotion::reduce(
            call,
            reduction,
            &x,
            &call.attr(attr_names[0]).axes(x.rank())?,
            call.attr("keepDims").boolean()?,
        )
    })
}

fn arg_reduce(call: &Call, op: ArgReduceOp) -> Result<Value> {
    ops::arg_reduce(call, op, call.input("x")?.value(), call.attr("axis").integer_or(0)?)
}

fn scan(call: &Call, op: fn(&GraphBuilder, &Value, i64, ScanOptions) -> Result<Value>) -> Result<Value> {
    let options =
        ScanOptions { exclusive: call.attr("exclusive").boolean()?, reverse: call.attr("reverse").boolean()? };
    op(call, &promotion::promote_bool(call, call.input("x")?.value())?, call.attr("axis").integer_or(0)?, options)
}
