//! Encodes small ONNX models, and loads them from memory.

use std::sync::{Arc, LazyLock};
use tenrec_core::DType;
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_model::{ExternalBuffers, LoadOptions, Model, Result, Runtime};

pub const FLOAT32: i64 = 1;
pub const INT64: i64 = 7;

pub static RUNTIME: LazyLock<Arc<Runtime>> = LazyLock::new(create_runtime);

pub fn create_runtime() -> Arc<Runtime> {
    Arc::new(Runtime::new(Engine::new(Arc::new(Cpu::from_env().unwrap()))))
}

/// A serialized protocol buffer. Each method appends a field with the number `tag`.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    fn varint(mut self, mut value: u64) -> Message {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn int(self, tag: u64, value: i64) -> Message {
        self.varint(tag << 3).varint(value as u64)
    }

    pub fn ints(self, tag: u64, values: &[i64]) -> Message {
        values.iter().fold(self, |message, &value| message.int(tag, value))
    }

    pub fn bytes(self, tag: u64, value: impl AsRef<[u8]>) -> Message {
        let mut message = self.varint(tag << 3 | 2).varint(value.as_ref().len() as u64);
        message.0.extend(value.as_ref());
        message
    }

    pub fn repeated(self, tag: u64, values: impl IntoIterator<Item: AsRef<[u8]>>) -> Message {
        values.into_iter().fold(self, |message, value| message.bytes(tag, value))
    }

    /// Adds an attribute to a node. `value` has the field that `type_code` selects.
    pub fn attribute(self, name: &str, type_code: i64, value: Message) -> Message {
        self.bytes(5, value.bytes(1, name).int(20, type_code))
    }

    pub fn int_attribute(self, name: &str, value: i64) -> Message {
        self.attribute(name, 2, Message::default().int(3, value))
    }

    pub fn int_attributes(self, attributes: &[(&str, i64)]) -> Message {
        attributes.iter().fold(self, |node, &(name, value)| node.int_attribute(name, value))
    }

    pub fn graph_attribute(self, name: &str, graph: Message) -> Message {
        self.attribute(name, 5, Message::default().bytes(6, graph))
    }
}

/// Encodes a node. `inputs` and `outputs` are comma-separated names.
pub fn encode_node(op_type: &str, inputs: &str, outputs: &str) -> Message {
    Message::default().repeated(1, inputs.split_terminator(',')).repeated(2, outputs.split(',')).bytes(4, op_type)
}

/// Encodes a tensor without its elements.
pub fn encode_tensor_header(name: &str, dtype_code: i64, dims: &[i64]) -> Message {
    Message::default().ints(1, dims).int(2, dtype_code).bytes(8, name)
}

pub fn encode_floats(name: &str, dims: &[i64], elements: &[f32]) -> Message {
    encode_tensor_header(name, FLOAT32, dims).bytes(9, bytemuck::cast_slice(elements))
}

pub fn encode_int64s(name: &str, dims: &[i64], elements: &[i64]) -> Message {
    encode_tensor_header(name, INT64, dims).ints(7, elements)
}

/// Encodes a graph whose `inputs` and `outputs` are comma-separated names without types.
pub fn encode_graph(inputs: &str, nodes: &[Message], initializers: &[Message], outputs: &str) -> Message {
    let declare = |names: &str| Vec::from_iter(names.split_terminator(',').map(|x| Message::default().bytes(1, x)));
    let graph = Message::default().repeated(1, nodes).repeated(5, initializers);
    graph.repeated(11, declare(inputs)).repeated(12, declare(outputs))
}

pub fn encode_model(opset: i64, graph: Message) -> Message {
    Message::default().int(1, 10).bytes(7, graph).bytes(8, Message::default().int(2, opset))
}

/// Loads `model`, and requires all of it to be supported.
pub fn load_model(model: &Message) -> Result<Model> {
    let model = Model::from_bytes(&RUNTIME, &model.0, &ExternalBuffers(&[]), &LoadOptions::default())?;
    model.check_supported().map(|()| model)
}

pub fn create_floats(shape: &[usize], elements: &[f32]) -> Value {
    RUNTIME.from_slice(elements, shape, DType::Float32).unwrap()
}

/// Creates a tensor of the integer or bool `dtype`.
pub fn create_ints(shape: &[usize], elements: &[i32], dtype: DType) -> Value {
    RUNTIME.cast(&RUNTIME.from_slice(elements, shape, DType::Int32).unwrap(), dtype).unwrap()
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32]) {
    let is_close = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-4);
    assert!(is_close, "expected {expected:?}, got {actual:?}");
}

/// Returns the elements of each output as float32.
pub fn run_model(model: &Model, inputs: &[Value]) -> Result<Vec<Vec<f32>>> {
    let read_output = |output: &Value| Ok(RUNTIME.read_to_vec(&RUNTIME.cast(output, DType::Float32)?)?);
    model.run(inputs)?.iter().map(read_output).collect()
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("expected an error").to_string();
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}
