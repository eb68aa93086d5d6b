//! Elementwise selection by a condition.

use crate::checks::{check_dtype, get_common_dtype};
use crate::complex::apply_to_parts;
use crate::movement::move_from_sources;
use tenrec_core::{DType, Elem, Result, Shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns `if_true` where the bool `condition` is true and `if_false` elsewhere. All three broadcast.
pub fn select(graph: &GraphBuilder, condition: &Value, if_true: &Value, if_false: &Value) -> Result<Value> {
    check_dtype("condition", condition, DType::Bool)?;
    let select_real = |a: &Value, b: &Value| graph.map(Elem::Select, &[condition, a, b], a.dtype());
    match get_common_dtype(if_true, if_false)? {
        DType::Complex64 => {
            let [real, imag] = apply_to_parts(graph, [if_true, if_false], &select_real)?;
            graph.complex(&real, &imag)
        }
        DType::String => {
            move_from_sources(graph, &[if_true.clone(), if_false.clone()], &|sides| select_real(&sides[0], &sides[1]))
        }
        _ => select_real(if_true, if_false),
    }
}

/// Like [`select`], but a vector `condition` with one element for each row of `if_true` selects whole rows, as in
/// TensorFlow 1.
pub fn select_rows(graph: &GraphBuilder, condition: &Value, if_true: &Value, if_false: &Value) -> Result<Value> {
    if if_true.rank() < 2 || condition.shape() != &if_true.shape()[..1] {
        return select(graph, condition, if_true, if_false);
    }
    let column_shape = Shape::from_iter((0..if_true.rank()).map(|axis| if axis == 0 { condition.size() } else { 1 }));
    select(graph, &condition.reshape(&column_shape)?, if_true, if_false)
}
