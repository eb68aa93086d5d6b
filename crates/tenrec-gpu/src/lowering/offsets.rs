//! Strided loads: the arithmetic that maps an index to an offset.

use crate::template::{VectorWidth, emit_lane_loop};
use tenrec_core::Layout;

/// The arithmetic of a [`Layout`] as WGSL, without the operations that its axes do not need.
pub(super) struct OffsetExpression {
    /// The uniform that holds the layout's offset, unless that is 0.
    base: Option<String>,
    /// For each axis with a nonzero stride, the operations on the index, such as ` / a % b * c`.
    axis_operations: Vec<String>,
}

impl OffsetExpression {
    /// Translates `layout`, and appends the values that the expression uses to `uniforms`.
    pub fn new(layout: &Layout, uniforms: &mut Vec<(String, usize)>) -> OffsetExpression {
        let mut add_uniform = |value: usize| {
            let name = format!("layout_{}", uniforms.len());
            let placeholder = format!("${name}");
            uniforms.push((name, value));
            placeholder
        };
        let base = (layout.offset() > 0).then(|| add_uniform(layout.offset()));
        let (mut axis_operations, mut inner_size) = (Vec::new(), 1);
        for (axis_index, axis) in layout.axes().iter().enumerate().rev() {
            if axis.stride != 0 {
                let operations = [
                    (inner_size > 1).then_some(('/', inner_size)),
                    (axis_index > 0).then_some(('%', axis.len)),
                    (axis.stride != 1).then_some(('*', axis.stride as usize)),
                ];
                let emit_operation = |(operator, operand)| format!(" {operator} {}", add_uniform(operand));
                axis_operations.push(operations.into_iter().flatten().map(emit_operation).collect());
            }
            inner_size *= axis.len;
        }
        OffsetExpression { base, axis_operations }
    }

    /// Returns the expression for the source offset of the WGSL expression `index`.
    pub fn emit(&self, index: &str) -> String {
        let axis_terms = self.axis_operations.iter().map(|operations| format!("{index}{operations}"));
        let terms = Vec::from_iter(self.base.clone().into_iter().chain(axis_terms));
        if terms.is_empty() { "0u".into() } else { terms.join(" + ") }
    }
}

/// Returns the statements that load four elements of input `index`: as a broadcast, as one `vec4`, or lane by lane.
fn emit_vec4_load(layout: &Layout, index: usize, offset: &OffsetExpression) -> String {
    let broadcast = || format!("let operand{index} = $u32($load_scalar_{index}({}));", offset.emit("i"));
    let Some((inner_axis, outer_axes)) = layout.axes().split_last() else { return broadcast() };
    let is_within_row = outer_axes.is_empty() || inner_axis.len.is_multiple_of(4);
    let are_rows_aligned = layout.offset().is_multiple_of(4) && outer_axes.iter().all(|axis| axis.stride % 4 == 0);
    match inner_axis.stride {
        0 if is_within_row => broadcast(),
        1 if is_within_row && are_rows_aligned => format!("let operand{index} = $load_{index}({});", offset.emit("i")),
        _ => {
            emit_lane_loop(&format!("operand{index}"), &format!("$load_scalar_{index}({})", offset.emit("(i + lane)")))
        }
    }
}

/// Returns the statements that define `operand{index}` as the elements of input `index` at `i`, read through `layout`.
pub(super) fn emit_operand_load(
    layout: &Layout,
    index: usize,
    offset: &OffsetExpression,
    width: VectorWidth,
) -> String {
    match width {
        VectorWidth::Scalar => format!("let operand{index} = $load_{index}({});", offset.emit("i")),
        VectorWidth::Vec4 => emit_vec4_load(layout, index, offset),
    }
}
