//! Softmax and normalizations in one dispatch: elementwise functions of a matrix and of reductions of its rows.
//!
//! Each reduction is one loop over the row, which recomputes the elementwise values that it needs.

use super::lanes::{AxisWorkload, LaneLayout};
use crate::driver::MAX_INPUT_BUFFERS;
use crate::graph::NodeGraph;
use crate::limits::DeviceLimits;
use crate::lowering::combiner::Combiner;
use crate::lowering::offsets::{OffsetExpression, emit_operand_load};
use crate::lowering::operands::StridedValue;
use crate::template::{Template, VectorWidth};
use tenrec_core::Elem;

/// The maximum number of elements of a row for one lane. A longer row takes a dispatch for each reduction.
const MAX_ELEMENTS_PER_LANE: usize = 128;
/// A lane has at most this many loads in each loop while more lanes are available, so that the rows in flight stay in
/// the cache between the loops.
const PREFERRED_LOADS_PER_LANE: usize = 8;

/// How a value of a [`RowProgram`] is computed. Its arguments are the indices of earlier values.
pub(in crate::lowering) enum RowOp {
    /// Reads the program's input at this index.
    Load(usize),
    Map(Elem, Vec<usize>),
    /// Reduces each row of a value that has an element for each column.
    Reduce(Combiner, usize),
}

/// Values in topological order. The last is the result, and has an element for each column.
pub(in crate::lowering) struct RowProgram {
    pub row_count: usize,
    pub row_len: usize,
    inputs: Vec<StridedValue>,
    /// Each operation, and whether its value has only one element for each row.
    values: Vec<(RowOp, bool)>,
}

impl RowProgram {
    pub fn new(row_count: usize, row_len: usize) -> RowProgram {
        RowProgram { row_count, row_len, inputs: Vec::new(), values: Vec::new() }
    }

    /// Appends `op`, and returns the index of its value.
    pub fn add_value(&mut self, op: RowOp, is_per_row: bool) -> usize {
        self.values.push((op, is_per_row));
        self.values.len() - 1
    }

    /// Returns the index of the value that loads `input`, whose layout has an index for each row or for each element.
    pub fn add_load(&mut self, input: StridedValue) -> usize {
        let is_same_load = |(op, _): &(RowOp, bool)| matches!(*op, RowOp::Load(index) if self.inputs[index] == input);
        self.values.iter().position(is_same_load).unwrap_or_else(|| {
            let is_per_row = input.layout.size() == self.row_count;
            self.inputs.push(input);
            self.add_value(RowOp::Load(self.inputs.len() - 1), is_per_row)
        })
    }

    /// Adds its node and returns the value id of the result, if the device has workgroup kernels, the rows are short
    /// enough, and it reads few enough buffers.
    pub fn try_lower(&self, graph: &mut NodeGraph, name: &str) -> Option<usize> {
        let limits = &graph.get_workgroup_limits()?;
        let RowProgram { row_count, row_len, ref inputs, .. } = *self;
        let buffer_count = inputs.iter().filter(|input| !graph.is_uniform(input.id)).count();
        if buffer_count > MAX_INPUT_BUFFERS || row_len > MAX_ELEMENTS_PER_LANE * limits.max_workgroup_size() {
            return None;
        }
        let (width, mut uniforms) = (VectorWidth::for_alignment(row_len), Vec::new());
        let workload = AxisWorkload {
            item_count: row_count,
            adjacent_items: 1,
            term_count: row_len / width.element_count(),
            max_terms_per_lane: PREFERRED_LOADS_PER_LANE,
        };
        let lanes = LaneLayout::select(limits, workload);
        let offsets = inputs.iter().map(|input| OffsetExpression::new(&input.layout, &mut uniforms)).collect();
        let template = RowWriter { program: self, offsets, width }.emit_kernel(limits, lanes);
        let load_counts = Vec::from_iter(
            inputs.iter().enumerate().map(|(index, input)| input.layout.size() * template.count_load_sites(index)),
        );
        let len = row_count * row_len;
        let mut node = lanes
            .create_node(name, len, template, row_count, width)
            .with_uniforms([("row_count", row_count), ("len", row_len)])
            .with_uniforms(uniforms)
            .with_flops(len as f64);
        for (input, load_count) in inputs.iter().zip(load_counts) {
            node = node.with_input(graph.rematerialize(input.id), load_count);
        }
        Some(graph.add_node(node))
    }
}

/// Emits the WGSL of a program. Value `n` is the variable `row_value{n}`.
struct RowWriter<'a> {
    program: &'a RowProgram,
    /// Indexed as the program's inputs.
    offsets: Vec<OffsetExpression>,
    width: VectorWidth,
}

impl RowWriter<'_> {
    fn emit_kernel(&self, limits: &DeviceLimits, lanes: LaneLayout) -> Template {
        let (mut row_values, mut kernel) = (String::new(), Template::from_file(include_str!("rows.wgsl")));
        for (index, (op, _)) in self.program.values.iter().enumerate().filter(|(_, (_, is_per_row))| *is_per_row) {
            let expression = match *op {
                RowOp::Load(input) => format!("$load_scalar_{input}({})", self.offsets[input].emit("row")),
                RowOp::Map(elem, ref args) => {
                    format!("{elem:?}({})", Vec::from_iter(args.iter().map(|arg| format!("row_value{arg}"))).join(", "))
                }
                RowOp::Reduce(combiner, arg) => {
                    let function = format!("reduce_lanes{index}");
                    kernel = kernel.append(&lanes.emit_scalar_reduction(limits, &function, combiner));
                    row_values += &self.emit_accumulation(&format!("partial{index}"), combiner, arg);
                    let partial = match self.width {
                        VectorWidth::Scalar => format!("partial{index}"),
                        VectorWidth::Vec4 => combiner.emit_component_reduction(&format!("partial{index}")),
                    };
                    format!("{function}(local_index, {partial})")
                }
            };
            row_values += &format!("let row_value{index} = {expression};\n");
        }
        let result_index = self.program.values.len() - 1;
        kernel.bind(&[
            ("define_row_values", &row_values),
            ("define_element_values", &self.emit_element_values(result_index)),
            ("result", &format!("row_value{result_index}")),
        ])
    }

    /// Returns the statements that define `variable` as the reduction of this lane's elements of the value `index`.
    fn emit_accumulation(&self, variable: &str, combiner: Combiner, index: usize) -> String {
        format!(
            "var {variable} = $u32({});
            for (var i = first; i < end; i += stride) {{\n{}{variable} = ${}({variable}, row_value{index});\n}}\n",
            combiner.emit_identity(),
            self.emit_element_values(index),
            combiner.get_name(),
        )
    }

    /// Returns the statements that define the value `result_index` at the offset `i`, after the values that it needs.
    fn emit_element_values(&self, result_index: usize) -> String {
        let (mut is_needed, mut statements) = (vec![false; result_index + 1], Vec::new());
        is_needed[result_index] = true;
        for index in (0..=result_index).rev() {
            match self.program.values[index] {
                _ if !is_needed[index] => {}
                (RowOp::Load(input), false) => {
                    let load =
                        emit_operand_load(&self.program.inputs[input].layout, input, &self.offsets[input], self.width);
                    statements.push(format!("{load}\nlet row_value{index} = operand{input};\n"));
                }
                (RowOp::Map(elem, ref args), false) => {
                    args.iter().for_each(|&arg| is_needed[arg] = true);
                    let args = Vec::from_iter(args.iter().map(|arg| format!("$u32(row_value{arg})"))).join(", ");
                    statements.push(format!("let row_value{index} = ${elem:?}({args});\n"));
                }
                _ => {}
            }
        }
        statements.into_iter().rev().collect()
    }
}
