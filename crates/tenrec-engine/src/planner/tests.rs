use super::plan_graph;
use crate::graph::{Graph, Node};
use tenrec_core::plan::{Load, Operand, Plan};
use tenrec_core::{DType, Elem, Layout, Op, Window, WindowAxis};

/// Adds a node that reads each of `inputs` with the shape of its producer.
fn add_node(graph: &mut Graph, op: Op, inputs: &[usize], shape: &[usize]) -> usize {
    let inputs = inputs.iter().map(|&id| Operand { id, shape: graph.nodes[id].shape.clone() }).collect();
    graph.nodes.push(Node { op, inputs, shape: shape.into(), dtype: DType::Float32 });
    graph.nodes.len() - 1
}

fn create_graph<const N: usize>(shapes: [&[usize]; N]) -> (Graph, [usize; N]) {
    let mut graph = Graph::default();
    let ids = shapes.map(|shape| add_node(&mut graph, Op::Input, &[], shape));
    (graph, ids)
}

fn plan_outputs(mut graph: Graph, outputs: &[usize]) -> Plan {
    graph.outputs = outputs.into();
    plan_graph(graph)
}

/// The primitive and the elementwise functions of each step.
fn summarize_steps(plan: &Plan) -> Vec<(Option<Op>, Vec<Elem>)> {
    plan.steps
        .iter()
        .map(|step| (step.op.clone(), step.program.instructions.iter().map(|i| i.elem).collect()))
        .collect()
}

#[test]
fn fuses_a_diamond_of_elementwise_nodes_and_removes_dead_nodes() {
    let (mut graph, [x]) = create_graph([&[8]]);
    let exp = add_node(&mut graph, Op::Map(Elem::Exp), &[x], &[8]);
    add_node(&mut graph, Op::Map(Elem::Sin), &[exp], &[8]);
    let neg = add_node(&mut graph, Op::Map(Elem::Neg), &[exp], &[8]);
    let sum = add_node(&mut graph, Op::Map(Elem::Add), &[exp, neg], &[8]);
    assert_eq!(summarize_steps(&plan_outputs(graph.clone(), &[sum])), [(None, vec![Elem::Exp, Elem::Neg, Elem::Add])]);
    assert_eq!(
        summarize_steps(&plan_outputs(graph, &[sum, exp])),
        [(None, vec![Elem::Exp]), (None, vec![Elem::Neg, Elem::Add])]
    );
}

#[test]
fn does_not_fuse_across_a_broadcast() {
    let (mut graph, [x, bias]) = create_graph([&[4, 8], &[8]]);
    let exp = add_node(&mut graph, Op::Map(Elem::Exp), &[bias], &[8]);
    let sum = add_node(&mut graph, Op::Map(Elem::Add), &[x, exp], &[4, 8]);
    assert_eq!(summarize_steps(&plan_outputs(graph, &[sum])), [(None, vec![Elem::Exp]), (None, vec![Elem::Add])]);
}

#[test]
fn fuses_padding_bias_residual_and_activation_into_a_convolution() {
    let (mut graph, [x, filter, bias]) = create_graph([&[1, 4, 4, 2], &[3, 3, 2, 2], &[2]]);
    let window = |pad| Window {
        y: WindowAxis { size: 3, pad, ..WindowAxis::POINTWISE },
        x: WindowAxis { size: 3, pad, ..WindowAxis::POINTWISE },
    };
    let padded = add_node(&mut graph, Op::Pad { before: [0, 1, 1, 0].into(), fill: 0 }, &[x], &[1, 6, 6, 2]);
    let mut y = add_node(&mut graph, Op::Conv(window(0)), &[padded, filter], &[1, 4, 4, 2]);
    for (elem, others) in [(Elem::Add, &[bias][..]), (Elem::Add, &[x]), (Elem::Relu, &[])] {
        y = add_node(&mut graph, Op::Map(elem), &[&[y], others].concat(), &[1, 4, 4, 2]);
    }
    assert_eq!(
        summarize_steps(&plan_outputs(graph, &[y])),
        [(Some(Op::Conv(window(1))), vec![Elem::Add, Elem::Add, Elem::Relu])]
    );
}

#[test]
fn cancels_transposes_or_folds_them_into_a_matmul() {
    let (mut graph, [a, b]) = create_graph([&[1, 2, 3], &[1, 2, 5]]);
    let transposed = add_node(&mut graph, Op::View(Layout::new(0, [(3, 1), (2, 3)])), &[a], &[1, 3, 2]);
    let restored = add_node(&mut graph, Op::View(Layout::new(0, [(2, 1), (3, 2)])), &[transposed], &[1, 2, 3]);
    let product = add_node(&mut graph, Op::MatMul { transposed: [false; 2] }, &[transposed, b], &[1, 3, 5]);
    let plan = plan_outputs(graph, &[restored, product]);
    assert_eq!(summarize_steps(&plan), [(Some(Op::MatMul { transposed: [true, false] }), vec![])]);
    assert_eq!(plan.outputs, [0, 2]);
}

#[test]
fn a_program_reads_a_slice_in_place() {
    let (mut graph, [x]) = create_graph([&[100, 40]]);
    let layout = Layout::new(10, [(100, 40), (10, 1)]);
    let slice = add_node(&mut graph, Op::View(layout.clone()), &[x], &[100, 10]);
    let gate = add_node(&mut graph, Op::Map(Elem::Sigmoid), &[slice], &[100, 10]);
    let plan = plan_outputs(graph, &[gate]);
    assert_eq!((plan.steps.len(), &plan.steps[0].program.loads[..]), (1, &[Load { source: 0, layout }][..]));
}

#[test]
fn merges_equal_nodes_but_not_equal_inputs() {
    let (mut graph, [x, y]) = create_graph([&[8], &[8]]);
    let results = [x, x, y].map(|input| add_node(&mut graph, Op::Map(Elem::Exp), &[input], &[8]));
    assert_eq!(plan_outputs(graph, &results).outputs, [2, 2, 3]);
}

#[test]
fn cancels_transposes_across_elementwise_ops_pads_and_concats() {
    let (mut graph, [x, y, slope]) = create_graph([&[1, 4, 4, 3], &[1, 4, 4, 2], &[5, 1, 1]]);
    let parts = [(x, 3), (y, 2)].map(|(image, channels)| {
        add_node(
            &mut graph,
            Op::View(Layout::new(0, [(channels, 1), (16, channels as isize)])),
            &[image],
            &[1, 16 * channels],
        )
    });
    let concatenated = add_node(&mut graph, Op::Concat, &parts, &[1, 80]);
    let active = add_node(&mut graph, Op::Map(Elem::Prelu), &[concatenated, slope], &[1, 5, 4, 4]);
    graph.nodes[active].inputs[0].shape = [1, 5, 4, 4].into();
    let padded = add_node(&mut graph, Op::Pad { before: [0, 0, 1, 0].into(), fill: 0 }, &[active], &[1, 5, 6, 4]);
    let restored = add_node(&mut graph, Op::View(Layout::new(0, [(24, 1), (5, 24)])), &[padded], &[1, 6, 4, 5]);
    let pad = Op::Pad { before: [0, 1, 0, 0].into(), fill: 0 };
    assert_eq!(
        summarize_steps(&plan_outputs(graph, &[restored])),
        [(Some(Op::Concat), vec![]), (None, vec![Elem::Prelu]), (Some(pad), vec![])]
    );
}

#[test]
fn keeps_a_bool_unpacked_between_its_producer_and_consumer() {
    let (mut graph, [x, y]) = create_graph([&[9], &[9]]);
    let mask = add_node(&mut graph, Op::Map(Elem::Less), &[x, y], &[9]);
    graph.nodes[mask].dtype = DType::Bool;
    let minimum = add_node(&mut graph, Op::Map(Elem::Select), &[mask, x, y], &[9]);
    assert_eq!(summarize_steps(&plan_outputs(graph.clone(), &[minimum])), [(None, vec![Elem::Less, Elem::Select])]);
    let plan = plan_outputs(graph, &[mask]);
    assert_eq!(summarize_steps(&plan), [(None, vec![Elem::Less]), (Some(Op::Pack(DType::Bool)), vec![])]);
    assert_eq!(plan.steps[1].size(), 3);
}

#[test]
fn replaces_hard_swish_with_its_factors_in_any_order() {
    for (order, expected) in [
        ([0, 1, 2], vec![Elem::HardSwish, Elem::Mul]),
        ([2, 1, 0], vec![Elem::HardSwishScaledGate]),
        ([2, 0, 1], vec![Elem::HardSwishScaledInput]),
    ] {
        let (mut graph, [x, shift, scale]) = create_graph([&[8], &[], &[]]);
        let shifted = add_node(&mut graph, Op::Map(Elem::Add), &[shift, x], &[8]);
        let factors = [x, add_node(&mut graph, Op::Map(Elem::Relu6), &[shifted], &[8]), scale];
        let product = add_node(&mut graph, Op::Map(Elem::Mul), &[factors[order[0]], factors[order[1]]], &[8]);
        let result = add_node(&mut graph, Op::Map(Elem::Mul), &[product, factors[order[2]]], &[8]);
        assert_eq!(summarize_steps(&plan_outputs(graph, &[result])), [(None, expected)]);
    }
}

#[test]
fn keeps_a_gate_that_is_computed_from_another_tensor() {
    let (mut graph, [x, other, shift]) = create_graph([&[8], &[8], &[]]);
    let shifted = add_node(&mut graph, Op::Map(Elem::Add), &[other, shift], &[8]);
    let gate = add_node(&mut graph, Op::Map(Elem::Relu6), &[shifted], &[8]);
    let result = add_node(&mut graph, Op::Map(Elem::Mul), &[x, gate], &[8]);
    assert_eq!(summarize_steps(&plan_outputs(graph, &[result])), [(None, vec![Elem::Add, Elem::Relu6, Elem::Mul])]);
}
