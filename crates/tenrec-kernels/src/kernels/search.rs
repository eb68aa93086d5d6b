//! Kernels that sort, search and sample.

use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion::promote_operands;
use tenrec_core::Result;
use tenrec_engine::Value;
use tenrec_ops::{self as ops, NanEquality, SearchSide};

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::with_list("TopK", &["x"], &["k"], |call| {
            Ok(ops::top_k(call, call.input("x")?.value(), call.attr("k").size()?)?.into())
        }),
        Kernel::with_list("Unique", &["x"], &["axis"], |call| {
            Ok(ops::unique(call, call.input("x")?.value(), call.attr("axis").integer_or(0)?, NanEquality::Equal)?
                .into())
        }),
        Kernel::new("SearchSorted", &["sortedSequence", "values"], &["side"], search_sorted),
        Kernel::new("Multinomial", &["logits"], &["numSamples", "seed", "normalized"], multinomial),
    ]
}

fn search_sorted(call: &Call) -> Result<Value> {
    let [sorted, values] =
        promote_operands(call, call.input("sortedSequence")?.value(), call.input("values")?.value())?;
    let side = call.attr("side").one_of(&[("left", SearchSide::Left), ("right", SearchSide::Right)])?;
    ops::search_sorted(call, &sorted, &values, side)
}

/// `tf.multinomial` takes a missing seed from `Math.random`, which aborts a recording, so no replay repeats that seed.
fn multinomial(call: &Call) -> Result<Value> {
    let sample = if call.attr("normalized").boolean()? { ops::sample_classes } else { ops::multinomial };
    let logits = call.input("logits")?.promote_to_float()?;
    sample(call, &logits, call.attr("numSamples").size()?, call.attr("seed").number()?.to_bits())
}
