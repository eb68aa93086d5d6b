//! Elementwise programs and strided copies.

use super::offsets::{OffsetExpression, emit_operand_load};
use super::operands::StridedValue;
use crate::driver::MAX_INPUT_BUFFERS;
use crate::graph::{Node, NodeGraph, NodeInput, NodeKind};
use crate::template::{Template, VectorWidth};
use tenrec_core::Elem;
use tenrec_core::plan::{Arg, Instruction, Program};

/// The maximum number of loop iterations in an elementwise function that has a loop.
const MAX_FUNCTION_ITERATIONS: usize = 64;

/// Adds the nodes that evaluate `program` for `len` elements, and returns the value id of the result. `head` is the
/// result of the step's primitive.
pub(super) fn lower_program(graph: &mut NodeGraph, program: &Program, head: Option<StridedValue>, len: usize) -> usize {
    let loads = program.loads.iter().map(|load| StridedValue { id: load.source, layout: load.layout.clone() });
    let inputs = Vec::from_iter(loads.chain(head));
    if program.instructions.is_empty() && inputs[0].layout.is_identity(graph.lens[inputs[0].id]) {
        return inputs[0].id;
    }
    if inputs.iter().filter(|input| !graph.is_uniform(input.id)).count() <= MAX_INPUT_BUFFERS {
        return add_program_node(graph, &inputs, &program.instructions, len);
    }
    // Each instruction becomes a node, and fusion merges them again as far as the binding limit allows.
    let mut result_ids = Vec::new();
    for Instruction { elem, args } in &program.instructions {
        let get_input = |arg: &Arg| match *arg {
            Arg::Head => inputs[inputs.len() - 1].clone(),
            Arg::Load(index) => inputs[index].clone(),
            Arg::Result(index) => StridedValue::contiguous(result_ids[index], len),
        };
        let id = lower_map(graph, *elem, &Vec::from_iter(args.iter().map(get_input)));
        result_ids.push(id);
    }
    result_ids[result_ids.len() - 1]
}

/// Adds a node that applies `elem` to `inputs`.
pub(super) fn lower_map(graph: &mut NodeGraph, elem: Elem, inputs: &[StridedValue]) -> usize {
    let instruction = Instruction { elem, args: (0..inputs.len()).map(Arg::Load).collect() };
    add_program_node(graph, inputs, &[instruction], inputs[0].layout.size())
}

/// Returns the statements that evaluate `instructions` and return the result. [`Arg::Head`] is operand `head_index`.
fn emit_instructions(instructions: &[Instruction], head_index: usize) -> String {
    let get_variable = |arg: &Arg| match arg {
        Arg::Head => format!("operand{head_index}"),
        Arg::Load(index) => format!("operand{index}"),
        Arg::Result(index) => format!("result{index}"),
    };
    let mut source = String::new();
    for (index, Instruction { elem, args }) in instructions.iter().enumerate() {
        source +=
            &format!("let result{index} = ${elem:?}({});\n", Vec::from_iter(args.iter().map(get_variable)).join(", "));
    }
    source + &format!("return {};", get_variable(&instructions.len().checked_sub(1).map_or(Arg::Head, Arg::Result)))
}

/// Adds one node for `instructions`. If they read [`Arg::Head`], it is the last of `inputs`.
fn add_program_node(graph: &mut NodeGraph, inputs: &[StridedValue], instructions: &[Instruction], len: usize) -> usize {
    let (mut scalar_loads, mut vec4_loads, mut uniforms) = (String::new(), String::new(), Vec::new());
    for (index, StridedValue { layout, .. }) in inputs.iter().enumerate() {
        let offset = OffsetExpression::new(layout, &mut uniforms);
        scalar_loads += &(emit_operand_load(layout, index, &offset, VectorWidth::Scalar) + "\n");
        vec4_loads += &(emit_operand_load(layout, index, &offset, VectorWidth::Vec4) + "\n");
    }
    let arithmetic = emit_instructions(instructions, inputs.len() - 1);
    let [scalar, vec4] = [scalar_loads, vec4_loads].map(|loads| Template::from(loads + &arithmetic));
    let elems = || instructions.iter().map(|instruction| instruction.elem);
    let name = Vec::from_iter(elems().map(|elem| format!("{elem:?}"))).join(" ");
    let loop_count = elems().filter(|elem| matches!(elem, Elem::Mod | Elem::Tan | Elem::Pow | Elem::IntPow)).count();
    let kind = NodeKind::PerElement { scalar, vec4: Some(vec4) };
    let mut node = Node::new(if name.is_empty() { "View" } else { &name }, len, kind)
        .with_uniforms(uniforms)
        .with_iteration_count(1 + loop_count * MAX_FUNCTION_ITERATIONS)
        .with_flops(len as f64 * instructions.len() as f64);
    for &StridedValue { id, ref layout } in inputs {
        let id = graph.rematerialize(id);
        node.inputs.push(NodeInput { id, load_count: len, is_identity: layout.is_identity(graph.lens[id]) });
    }
    graph.add_node(node)
}
