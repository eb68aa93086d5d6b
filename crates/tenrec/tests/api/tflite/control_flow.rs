use super::writer::{Field::*, *};
use super::{assert_close, create_floats};
use tenrec::{Result, Tensor};

const LESS: Builtin = (58, 0);
pub const IF: Builtin = (118, 92);
const WHILE: Builtin = (119, 93);
const CALL_ONCE: Builtin = (129, 103);
const HASHTABLE: Builtin = (136, 107);
const HASHTABLE_FIND: Builtin = (137, 0);
const HASHTABLE_IMPORT: Builtin = (138, 0);
const VAR_HANDLE: Builtin = (142, 111);
const READ_VARIABLE: Builtin = (143, 0);
const ASSIGN_VARIABLE: Builtin = (144, 0);
const STABLEHLO_COMPOSITE: Builtin = (206, 0);

/// Adds a subgraph that applies `operator` to its input and `constant`, with a result of `tensor_type`.
fn add_function(model: &mut TfliteWriter, operator: Builtin, constant: f32, tensor_type: u8) {
    model.start_subgraph();
    let inputs = [model.add_input(FLOAT32, &[1]), model.add_floats(&[1], &[constant])];
    let output = model.add_output(tensor_type);
    model.add_operator(operator, &[], &inputs, &[output]);
}

#[test]
fn branches_loops_and_composites_call_their_subgraphs() -> Result<()> {
    let mut model = TfliteWriter::new();
    let (condition, x) = (model.add_input(BOOL, &[1]), model.add_input(FLOAT32, &[1]));
    model.add_float_operator(IF, &[Int(1), Int(2)], &[condition, x]);
    model.add_float_operator(WHILE, &[Int(3), Int(1)], &[x]);
    model.add_float_operator(STABLEHLO_COMPOSITE, &[], &[x]);
    set_field(&mut model.subgraph().operators[2], 11, Byte(21));
    set_field(&mut model.subgraph().operators[2], 12, Table(vec![Text("increment"), Int(2)]));
    add_function(&mut model, MUL, 2.0, FLOAT32);
    add_function(&mut model, ADD, 1.0, FLOAT32);
    add_function(&mut model, LESS, 20.0, BOOL);
    let model = model.load();
    for (condition, x, expected) in [(true, 3.0, [6.0, 24.0, 4.0]), (false, 25.0, [26.0, 25.0, 26.0])] {
        let outputs = model.run(&[&Tensor::new(&[condition], &[1])?, &create_floats(&[x], &[1])])?;
        outputs.iter().zip(expected).for_each(|(output, expected)| assert_close(output, &[1], &[expected]));
    }
    Ok(())
}

fn add_handle(model: &mut TfliteWriter, operator: Builtin, options: &[Field]) -> i32 {
    let handle = model.add_tensor(RESOURCE, &[]);
    model.add_operator(operator, options, &[], &[handle]);
    handle
}

#[test]
fn a_variable_is_initialized_once_and_persists() -> Result<()> {
    let mut model = TfliteWriter::new();
    model.add_operator(CALL_ONCE, &[Int(1)], &[], &[]);
    let (x, handle) = (model.add_input(FLOAT32, &[1]), add_handle(&mut model, VAR_HANDLE, &[Absent, Text("sum")]));
    let previous = model.add_float_operator(READ_VARIABLE, &[], &[handle]);
    let sum = model.add_float_operator(ADD, &[], &[previous, x]);
    model.add_operator(ASSIGN_VARIABLE, &[], &[handle, sum], &[]);
    model.start_subgraph();
    let inputs = [add_handle(&mut model, VAR_HANDLE, &[Absent, Text("sum")]), model.add_floats(&[1], &[10.0])];
    model.add_operator(ASSIGN_VARIABLE, &[], &inputs, &[]);
    let model = model.load();
    for expected in [10.0, 12.0, 14.0, 16.0] {
        assert_close(&model.run(&[&create_floats(&[2.0], &[1])])?[0], &[1], &[expected]);
    }
    Ok(())
}

/// Returns a model that maps the strings `a` and `bc` to 5 and 7, and any other to -1.
pub fn create_table_model() -> TfliteWriter {
    let mut model = TfliteWriter::new();
    model.add_operator(CALL_ONCE, &[Int(1)], &[], &[]);
    let (keys, default, values) =
        (model.add_input(STRING, &[3]), model.add_constant(INT64, &[1], &[-1i64]), model.add_output(INT64));
    let table = add_handle(&mut model, HASHTABLE, &[Int(4), Byte(STRING), Byte(INT64)]);
    model.add_operator(HASHTABLE_FIND, &[], &[table, keys, default], &[values]);
    model.start_subgraph();
    let keys = model.add_constant(STRING, &[2], &[bytemuck::cast_slice(&[2, 16, 17, 19]), &b"abc"[..]].concat());
    let inputs = [add_handle(&mut model, HASHTABLE, &[Int(4)]), keys, model.add_constant(INT64, &[2], &[5i64, 7])];
    model.add_operator(HASHTABLE_IMPORT, &[], &inputs, &[]);
    model
}

#[test]
fn a_hash_table_maps_strings() -> Result<()> {
    let keys = Tensor::new(&["bc", "b", "a"].map(String::from), &[3])?;
    assert_eq!(create_table_model().run(&[&keys])[0].to_vec::<i64>()?, [7, -1, 5]);
    Ok(())
}
