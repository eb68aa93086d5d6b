//! Format detection, declarations, external data and bad files.

use super::encoder::*;
use crate::support::create_test_directory;
use tenrec_model::{ExternalBuffers, Format, LoadOptions, Model};

/// Encodes `y = x + w`, where `weight` is the initializer `w`.
fn encode_addition(weight: Message) -> Message {
    encode_model(17, encode_graph("x", &[encode_node("Add", "x,w", "y")], &[weight], "y"))
}

/// Encodes [`encode_addition`] with two floats at byte 4 of the external file `location`.
fn encode_external_addition(location: &str) -> Message {
    let entries =
        [["location", location], ["offset", "4"]].map(|[key, x]| Message::default().bytes(1, key).bytes(2, x));
    encode_addition(encode_tensor_header("w", FLOAT32, &[2]).repeated(13, entries).int(14, 1))
}

fn assert_adds_weights(model: &Model) {
    assert_eq!(run_model(model, &[create_floats(&[], &[10.0])]).unwrap(), [[11.0, 12.0]]);
}

#[test]
fn detects_the_format_from_the_contents() {
    let path = create_test_directory("onnx_detection").join("model.bin");
    let open = |contents: &[u8]| {
        std::fs::write(&path, contents).unwrap();
        Model::open(&RUNTIME, &path, &LoadOptions::default())
    };
    let model = open(&encode_addition(encode_floats("w", &[2], &[1.0, 2.0])).0).unwrap();
    assert_eq!(model.summary().format, Format::Onnx);
    assert_adds_weights(&model);
    assert_error(open(b"GGUF\x03\0\0\0"), "got a GGUF model");
    assert_error(open(b"\x10\0\0\0\0\0\0\0{\"w\":{}}"), "got a safetensors file");
    assert_error(open(b"version https://git-lfs.github.com/spec/v1"), "got a Git LFS pointer");
    assert_error(open(b""), "empty, corrupt or of an unknown format");
}

#[test]
fn streams_weights_that_span_several_reads() {
    let (path, weights) =
        (create_test_directory("onnx_stream").join("model.onnx"), Vec::from_iter((0..100_001).map(|x| x as f32)));
    std::fs::write(&path, encode_addition(encode_floats("w", &[100_001], &weights))).unwrap();
    let model = Model::open(&RUNTIME, &path, &LoadOptions::default()).unwrap();
    assert!(run_model(&model, &[create_floats(&[], &[0.0])]).unwrap() == [weights]);
}

#[test]
fn reports_symbolic_dimensions_and_hides_initialized_inputs() {
    let dims = [Message::default().bytes(2, "batch"), Message::default().int(1, 2), Message::default()];
    let tensor_type = Message::default().int(1, FLOAT32).bytes(2, Message::default().repeated(1, dims));
    let input = Message::default().bytes(1, "x").bytes(2, Message::default().bytes(1, tensor_type));
    let graph = encode_graph("w", &[encode_node("Add", "x,w", "y")], &[encode_floats("w", &[], &[1.0])], "y");
    let model = load_model(&encode_model(17, graph.bytes(11, input))).unwrap();
    assert_eq!(Vec::from_iter(model.summary().inputs.iter().map(|spec| spec.to_string())), ["float32[?, 2, ?]"]);
    assert_eq!(model.summary().dim_names["x"], [Some("batch".into()), None, None]);
}

#[test]
fn reads_external_data_from_memory() {
    let (model, data) = (encode_external_addition("./w.bin"), bytemuck::cast_slice(&[0f32, 1.0, 2.0]));
    let load = |files| Model::from_bytes(&RUNTIME, &model.0, &ExternalBuffers(files), &LoadOptions::default());
    let [complete, truncated] = [data, &data[..8]].map(|data| [("w.bin", data)]);
    assert_adds_weights(&load(&complete).unwrap());
    assert_error(load(&truncated), "expected 12 bytes in the external data file \"./w.bin\", got 8");
    assert_error(load(&[]), "expected the external data file \"./w.bin\"");
}

#[test]
fn reads_external_data_only_from_the_model_directory() {
    let (outer, directory) = (create_test_directory("onnx_external"), create_test_directory("onnx_external/model"));
    for directory in [&outer, &directory] {
        std::fs::write(directory.join("w.bin"), bytemuck::cast_slice(&[0f32, 1.0, 2.0])).unwrap();
    }
    let open = |location: &str| {
        std::fs::write(directory.join("model.onnx"), encode_external_addition(location)).unwrap();
        Model::open(&RUNTIME, &directory.join("model.onnx"), &LoadOptions::default())
    };
    assert_adds_weights(&open("w.bin").unwrap());
    assert_error(open("../w.bin"), "\"../w.bin\" leaves the model's directory");
    assert_error(open(outer.join("w.bin").to_str().unwrap()), "leaves the model's directory");
    assert_error(open("absent.bin"), "cannot read the external data file \"absent.bin\"");
    #[cfg(unix)]
    {
        _ = std::fs::remove_file(directory.join("link.bin"));
        std::os::unix::fs::symlink(outer.join("w.bin"), directory.join("link.bin")).unwrap();
        assert_error(open("link.bin"), "is a link that leaves the model's directory");
    }
}

#[test]
fn names_what_is_unsupported() {
    let load_node = |opset, node| load_model(&encode_model(opset, encode_graph("x", &[node], &[], "y")));
    assert_error(load_node(17, encode_node("Frobnicate", "x", "y")), "Frobnicate");
    assert_error(load_node(17, encode_node("Relu", "x", "y").bytes(7, "com.example")), "com.example.Relu");
    assert_error(load_node(6, encode_node("Relu", "x", "y")), "opset 6");
    assert_error(load_node(99, encode_node("Relu", "x", "y")), "opset 99");
    assert_error(load_node(17, encode_node("Relu", "x", "y").int_attribute("slope", 1)), "Relu with attribute slope");
    assert_error(load_node(17, encode_node("Relu", "x,x", "y")), "Relu with input 1");
    assert_error(load_node(17, encode_node("Cast", "x", "y").int_attribute("to", 16)), "Cast with dtype bfloat16");
    assert_error(load_model(&encode_addition(encode_tensor_header("w", 22, &[0]))), "dtype int4");
}

#[test]
fn rejects_malformed_graphs() {
    let load_nodes = |nodes: &[Message]| load_model(&encode_model(17, encode_graph("x", nodes, &[], "y")));
    assert_error(load_nodes(&[encode_node("Relu", "z", "y")]), "no input, initializer or node defines the value \"z\"");
    assert_error(load_nodes(&[encode_node("Relu", "z", "y"), encode_node("Relu", "y", "z")]), "cycle");
    assert_error(load_nodes(&[encode_node("Relu", "x", "y"), encode_node("Neg", "x", "y")]), "two nodes produce");
    assert_error(load_nodes(&[encode_node("Relu", "x", "z,y")]), "expected at most 1 outputs, got 2");
    assert_error(load_nodes(&[encode_node("Add", "x", "y")]), "expected input 1");
    assert_error(load_nodes(&[encode_node("Elu", "x", "y").int_attribute("alpha", 1)]), "alpha to have type Float");
    assert_error(load_model(&encode_addition(encode_floats("w", &[3], &[1.0]))), "expected 12 bytes");
    assert_error(load_model(&encode_addition(encode_floats("w", &[-1], &[1.0]))), "non-negative dimensions");
    assert_error(load_model(&encode_addition(encode_floats("w", &[1 << 40], &[1.0]))), "exceeds the limit");
}

#[test]
fn rejects_every_truncation() {
    let model = encode_addition(encode_floats("w", &[2], &[1.0, 2.0]));
    (0..model.0.len()).for_each(|len| assert!(load_model(&Message(model.0[..len].into())).is_err(), "{len} bytes"));
}
