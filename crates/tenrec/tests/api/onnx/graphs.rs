//! Functions, subgraphs, replay, and the plans of exported graphs.

use super::encoder::*;
use tenrec_core::DType;
use tenrec_model::{ExternalBuffers, LoadOptions, Model};

/// Encodes the function `name` of the domain `local`, from `a` to `b`.
fn encode_function(name: &str, nodes: &[Message]) -> Message {
    Message::default().bytes(1, name).bytes(4, "a").bytes(5, "b").repeated(7, nodes).bytes(10, "local")
}

fn encode_call(name: &str, input: &str, output: &str) -> Message {
    encode_node(name, input, output).bytes(7, "local")
}

#[test]
fn inlines_functions_with_attribute_references() {
    let sum = encode_node("CumSum", "a,axis", "b").attribute("reverse", 2, Message::default().bytes(21, "backward"));
    let function =
        encode_function("Accumulate", &[encode_node("Constant", "", "axis").int_attribute("value_int", 0), sum]);
    let calls = [encode_call("Accumulate", "x", "y"), encode_call("Accumulate", "x", "z").int_attribute("backward", 1)];
    let model = load_model(&encode_model(17, encode_graph("x", &calls, &[], "y,z")).bytes(25, function)).unwrap();
    let outputs = run_model(&model, &[create_floats(&[3], &[1.0, 2.0, 4.0])]).unwrap();
    assert_eq!(outputs, [[1.0, 3.0, 7.0], [7.0, 6.0, 4.0]]);
}

#[test]
fn limits_the_nesting_of_functions_and_subgraphs() {
    let model = encode_model(17, encode_graph("x", &[encode_call("Again", "x", "y")], &[], "y"));
    let function = encode_function("Again", &[encode_call("Again", "a", "b")]);
    assert_error(load_model(&model.bytes(25, function)), "limit of 32 levels");

    let leaf = encode_graph("", &[encode_node("Not", "x", "y")], &[], "y");
    let encode_if = |branch| {
        encode_node("If", "x", "y").graph_attribute("then_branch", branch).graph_attribute("else_branch", leaf.clone())
    };
    let load_nested = |depth| {
        let branch = (1..depth).fold(leaf.clone(), |branch, _| encode_graph("", &[encode_if(branch)], &[], "y"));
        load_model(&encode_model(17, encode_graph("x", &[encode_if(branch)], &[], "y")))
    };
    assert_eq!(run_model(&load_nested(30).unwrap(), &[create_ints(&[], &[1], DType::Bool)]).unwrap(), [[0.0]]);
    assert_error(load_nested(1000), "recursion limit");
}

#[test]
fn takes_the_branch_of_each_run() {
    let encode_branch = |op_type| encode_graph("", &[encode_node(op_type, "square,w", "result")], &[], "result");
    let branch = encode_node("If", "flag", "y").graph_attribute("then_branch", encode_branch("Add"));
    let nodes = [encode_node("Mul", "x,x", "square"), branch.graph_attribute("else_branch", encode_branch("Sub"))];
    let graph = encode_graph("x,flag", &nodes, &[encode_floats("w", &[], &[1.0])], "y");
    let model = load_model(&encode_model(17, graph)).unwrap();
    for (flag, expected) in [(1, 10.0), (0, 8.0), (1, 10.0)] {
        let inputs = [create_floats(&[], &[3.0]), create_ints(&[1], &[flag], DType::Bool)];
        assert_eq!(run_model(&model, &inputs).unwrap(), [[expected]]);
    }
}

#[test]
fn replays_shape_arithmetic_and_loops_over_shapes() {
    let body = [encode_node("Add", "total,x", "next"), encode_node("Identity", "condition", "again")];
    let nodes = [
        encode_node("Shape", "x", "shape"),
        encode_node("Gather", "shape,last", "len"),
        encode_node("Loop", "len,,x", "sum")
            .graph_attribute("body", encode_graph("index,condition,total", &body, &[], "again,next")),
        encode_node("Div", "len,two", "half"),
        encode_node("Slice", "sum,half,shape", "y"),
    ];
    let initializers = [encode_int64s("last", &[], &[-1]), encode_int64s("two", &[1], &[2])];
    let model = load_model(&encode_model(17, encode_graph("x", &nodes, &initializers, "y"))).unwrap();
    for (x, expected) in [(&[1.0, 2.0][..], &[6.0][..]), (&[1.0, 2.0, 3.0], &[8.0, 12.0]), (&[4.0, 5.0], &[15.0])] {
        assert_eq!(run_model(&model, &[create_floats(&[x.len()], x)]).unwrap(), [expected]);
        assert!(model.get_replay_fallback().is_none());
    }
}

/// Returns the description of the plan of two convolutions, with `nodes` from `a` to `b` between them.
fn describe_plan(nodes: &[Message], initializers: &[Message]) -> String {
    let nodes = [&[encode_node("Conv", "x,w", "a")], nodes, &[encode_node("Conv", "b,v", "y")]].concat();
    let filters = [encode_floats("w", &[16, 1, 1, 1], &[0.5; 16]), encode_floats("v", &[1, 16, 1, 1], &[0.5; 16])];
    let (runtime, file) =
        (create_runtime(), encode_model(17, encode_graph("x", &nodes, &[&filters, initializers].concat(), "y")));
    let model = Model::from_bytes(&runtime, &file.0, &ExternalBuffers(&[]), &LoadOptions::default()).unwrap();
    let inputs = [runtime.from_slice(&[1f32; 64], &[1, 1, 8, 8], DType::Float32).unwrap()];
    let run = || runtime.read(&model.run(&inputs).unwrap()[0]).unwrap();
    run();
    runtime.start_profile().unwrap();
    run();
    Vec::from_iter(runtime.finish_profile().unwrap().into_iter().map(|step| step.name)).join(", ")
}

/// Encodes `b = relu(a) + relu(-a) * factor`.
fn encode_expanded_prelu() -> Vec<Message> {
    let rows =
        [["Relu", "a", "p"], ["Neg", "a", "m"], ["Relu", "m", "n"], ["Mul", "factor,n", "q"], ["Add", "p,q", "b"]];
    rows.map(|[op_type, inputs, outputs]| encode_node(op_type, inputs, outputs)).into()
}

#[test]
fn cancels_transposes_and_fuses_activations() {
    let bounds = [("zero", 0), ("eight", 8), ("end", 16), ("one", 1)].map(|(name, x)| encode_int64s(name, &[1], &[x]));
    let concat = encode_node("Concat", "q,p", "b").int_attribute("axis", 1);
    let split = [encode_node("Split", "a", "p,q").int_attribute("axis", 1), concat.clone()];
    let slices = [encode_node("Slice", "a,zero,eight,one", "p"), encode_node("Slice", "a,eight,end,one", "q"), concat];
    for plan in [describe_plan(&split, &[]), describe_plan(&slices, &bounds)] {
        assert!(plan.contains("Conv") && !plan.contains("Transpose"), "{plan}");
    }
    let (unactivated, factor) =
        (describe_plan(&[encode_node("Identity", "a", "b")], &[]), encode_floats("factor", &[16, 1, 1], &[0.5; 16]));
    assert_eq!(describe_plan(&[encode_node("HardSwish", "a", "b")], &[]), unactivated);
    assert_eq!(
        describe_plan(&[encode_node("BatchNormalization", "a,c,c,c,c", "b")], &[encode_floats("c", &[16], &[0.5; 16])]),
        unactivated
    );
    assert_eq!(describe_plan(&encode_expanded_prelu(), &[factor]), unactivated);
}

#[test]
fn preserves_the_values_of_an_expanded_prelu() {
    for (outputs, expected) in [("b", &[[1.0, 3.0]][..]), ("b,q", &[[1.0, 3.0], [1.0, 0.0]])] {
        let graph = encode_graph("a", &encode_expanded_prelu(), &[encode_floats("factor", &[], &[0.5])], outputs);
        let model = load_model(&encode_model(17, graph)).unwrap();
        assert_eq!(run_model(&model, &[create_floats(&[2], &[-2.0, 3.0])]).unwrap(), expected);
    }
}

#[test]
fn takes_the_phase_of_exact_zeros_in_a_spectrum_as_atan2_does() {
    let compute_phase = |op_type, elements: [f32; 4]| {
        let nodes = [
            encode_node(op_type, "signal", "spectrum"),
            encode_node("Split", "spectrum", "x,y").int_attribute("axis", 2),
            encode_node("Div", "y,x", "slope"),
            encode_node("Atan", "slope", "angle"),
            encode_node("Greater", "y,zero", "adds_pi"),
        ];
        let graph = encode_graph("signal", &nodes, &[encode_floats("zero", &[], &[0.0])], "angle,adds_pi");
        run_model(&load_model(&encode_model(17, graph)).unwrap(), &[create_floats(&[1, 2, 2], &elements)]).unwrap()
    };
    assert_eq!(compute_phase("DFT", [-1.0, 0.0, -1.0, 0.0]), [[0.0, 0.0], [1.0, 1.0]]);
    let literal = compute_phase("Identity", [-2.0, 0.0, 0.0, 0.0]);
    assert!(literal[0][1].is_nan() && literal[1] == [0.0, 0.0], "{literal:?}");
}

#[test]
fn slices_backward_to_the_largest_integer() {
    let bounds = [("start", 1), ("end", i64::MAX), ("step", -1)].map(|(name, x)| encode_int64s(name, &[1], &[x]));
    let model = load_model(&encode_model(
        17,
        encode_graph("x", &[encode_node("Slice", "x,start,end,,step", "y")], &bounds, "y"),
    ));
    assert_eq!(run_model(&model.unwrap(), &[create_floats(&[3], &[1.0, 2.0, 3.0])]).unwrap(), [[2.0, 1.0]]);
}

#[test]
fn aligns_the_corners_of_a_fractional_length_by_opset() {
    let settings = [("mode", "linear"), ("coordinate_transformation_mode", "align_corners")];
    let add_string = |node: Message, (name, text)| node.attribute(name, 3, Message::default().bytes(4, text));
    let resize = settings.into_iter().fold(encode_node("Resize", "x,,scales", "y"), add_string);
    let graph = encode_graph("x", &[resize], &[encode_floats("scales", &[1], &[0.625])], "y");
    for (opset, expected) in [(18, [0.0, 3.0]), (19, [0.0, 2.0])] {
        let model = load_model(&encode_model(opset, graph.clone())).unwrap();
        assert_close(&run_model(&model, &[create_floats(&[4], &[0.0, 1.0, 2.0, 3.0])]).unwrap()[0], &expected);
    }
}
