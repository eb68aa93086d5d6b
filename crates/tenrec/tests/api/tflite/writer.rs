//! Writes TFLite files. Codes and field ids are those of TFLite's schema.

use bytemuck::Pod;
use tenrec::{Model, Tensor};

/// The value of a field of a table. The index of a field in its list is its id.
#[derive(Clone)]
pub enum Field {
    Absent,
    Byte(u8),
    Int(i32),
    Long(u64),
    Float(f32),
    Text(&'static str),
    Bytes(Vec<u8>),
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    Floats(Vec<f32>),
    Table(Vec<Field>),
    Tables(Vec<Vec<Field>>),
}

use Field::*;

pub const FLOAT32: u8 = 0;
pub const FLOAT16: u8 = 1;
pub const INT32: u8 = 2;
pub const UINT8: u8 = 3;
pub const INT64: u8 = 4;
pub const STRING: u8 = 5;
pub const BOOL: u8 = 6;
pub const COMPLEX64: u8 = 8;
pub const INT8: u8 = 9;
pub const RESOURCE: u8 = 13;
pub const INT4: u8 = 17;

pub const SAME: Field = Byte(0);
pub const VALID: Field = Byte(1);
pub const RELU: Field = Byte(1);
pub const RELU6: Field = Byte(3);
pub const TANH: Field = Byte(4);

/// The code of a built-in operator, and the type of its options.
pub type Builtin = (i32, u8);

pub const ADD: Builtin = (0, 11);
pub const CONV_2D: Builtin = (3, 1);
pub const DEQUANTIZE: Builtin = (6, 0);
pub const FULLY_CONNECTED: Builtin = (9, 8);
pub const MUL: Builtin = (18, 21);
pub const HARD_SWISH: Builtin = (117, 0);

/// The size of each field of a table, which holds any scalar at its alignment.
const FIELD_BYTES: usize = 8;

/// Appends a vector of `elements`, aligned to 8 bytes, and returns the offset of its length.
fn write_vector<T: Pod>(bytes: &mut Vec<u8>, elements: &[T]) -> usize {
    bytes.resize((bytes.len() + 4).next_multiple_of(8) - 4, 0);
    let offset = bytes.len();
    bytes.extend([&(elements.len() as u32).to_le_bytes(), bytemuck::cast_slice::<_, u8>(elements)].concat());
    offset
}

/// Stores a scalar `field` at `offset`. Any other is appended, and referred to from `offset`.
fn write_field(bytes: &mut Vec<u8>, offset: usize, field: &Field) {
    let stored = match field {
        Absent => 0,
        Byte(value) => (*value).into(),
        Int(value) => value.cast_unsigned().into(),
        Long(value) => *value,
        Float(value) => value.to_bits().into(),
        _ => (write_object(bytes, field) - offset) as u64,
    };
    let len = if matches!(field, Long(_)) { 8 } else { 4 };
    bytes[offset..][..len].copy_from_slice(&stored.to_le_bytes()[..len]);
}

/// Appends the string, vector or table `field`, and returns its offset.
fn write_object(bytes: &mut Vec<u8>, field: &Field) -> usize {
    match field {
        Text(text) => {
            let offset = write_vector(bytes, text.as_bytes());
            bytes.push(0);
            offset
        }
        Bytes(values) => write_vector(bytes, values),
        Ints(values) => write_vector(bytes, values),
        Longs(values) => write_vector(bytes, values),
        Floats(values) => write_vector(bytes, values),
        Table(fields) => write_table(bytes, fields),
        Tables(tables) => {
            let offset = write_vector(bytes, &vec![0u32; tables.len()]);
            for (index, fields) in tables.iter().enumerate() {
                write_field(bytes, offset + 4 + 4 * index, &Table(fields.clone()));
            }
            offset
        }
        _ => unreachable!("a scalar is stored in its table"),
    }
}

/// Appends a vtable, the table and the objects that it refers to, and returns the offset of the table.
fn write_table(bytes: &mut Vec<u8>, fields: &[Field]) -> usize {
    let (vtable_offset, mut table_len, mut field_offsets) = (bytes.len().next_multiple_of(2), 4, Vec::new());
    for field in fields {
        field_offsets.push(if matches!(field, Absent) { 0 } else { table_len });
        table_len += if matches!(field, Absent) { 0 } else { FIELD_BYTES };
    }
    bytes.resize(vtable_offset, 0);
    let entries = [4 + 2 * fields.len(), table_len].into_iter().chain(field_offsets.clone());
    bytes.extend(entries.flat_map(|entry| (entry as u16).to_le_bytes()));
    let offset = (bytes.len() + 4).next_multiple_of(8) - 4;
    bytes.resize(offset + table_len, 0);
    write_field(bytes, offset, &Int((offset - vtable_offset) as i32));
    for (field, field_offset) in fields.iter().zip(field_offsets).filter(|&(_, field_offset)| field_offset > 0) {
        write_field(bytes, offset + field_offset, field);
    }
    offset
}

/// Sets the field `id` of a table.
pub fn set_field(fields: &mut Vec<Field>, id: usize, value: Field) {
    fields.resize(fields.len().max(id + 1), Absent);
    fields[id] = value;
}

#[derive(Clone, Default)]
pub struct SubgraphWriter {
    pub tensors: Vec<Vec<Field>>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub operators: Vec<Vec<Field>>,
}

/// Adds tensors and operators to the last of its subgraphs. Tensors are referred to by index.
#[derive(Clone)]
pub struct TfliteWriter {
    pub subgraphs: Vec<SubgraphWriter>,
    pub buffers: Vec<Vec<Field>>,
    pub signatures: Vec<Vec<Field>>,
    codes: Vec<Vec<Field>>,
}

impl TfliteWriter {
    pub fn new() -> TfliteWriter {
        TfliteWriter { subgraphs: vec![Default::default()], buffers: vec![vec![]], signatures: vec![], codes: vec![] }
    }

    pub fn subgraph(&mut self) -> &mut SubgraphWriter {
        self.subgraphs.last_mut().unwrap()
    }

    pub fn start_subgraph(&mut self) {
        self.subgraphs.push(SubgraphWriter::default());
    }

    pub fn add_tensor(&mut self, tensor_type: u8, shape: &[i32]) -> i32 {
        self.subgraph().tensors.push(vec![Ints(shape.into()), Byte(tensor_type)]);
        self.subgraph().tensors.len() as i32 - 1
    }

    /// Sets the field `id` of `tensor`, and returns `tensor`.
    pub fn set_tensor_field(&mut self, tensor: i32, id: usize, value: Field) -> i32 {
        set_field(&mut self.subgraph().tensors[tensor as usize], id, value);
        tensor
    }

    pub fn add_input(&mut self, tensor_type: u8, shape: &[i32]) -> i32 {
        let tensor = self.add_tensor(tensor_type, shape);
        self.subgraph().inputs.push(tensor);
        tensor
    }

    pub fn add_output(&mut self, tensor_type: u8) -> i32 {
        let tensor = self.add_tensor(tensor_type, &[]);
        self.subgraph().outputs.push(tensor);
        tensor
    }

    pub fn add_constant<T: Pod>(&mut self, tensor_type: u8, shape: &[i32], elements: &[T]) -> i32 {
        self.buffers.push(vec![Bytes(bytemuck::cast_slice(elements).into())]);
        let tensor = self.add_tensor(tensor_type, shape);
        self.set_tensor_field(tensor, 2, Int(self.buffers.len() as i32 - 1))
    }

    pub fn add_floats(&mut self, shape: &[i32], elements: &[f32]) -> i32 {
        self.add_constant(FLOAT32, shape, elements)
    }

    pub fn add_ints(&mut self, elements: &[i32]) -> i32 {
        self.add_constant(INT32, &[elements.len() as i32], elements)
    }

    pub fn add_variable(&mut self, shape: &[i32]) -> i32 {
        let tensor = self.add_tensor(FLOAT32, shape);
        self.set_tensor_field(tensor, 5, Byte(1))
    }

    /// Gives `tensor` one scale, or one for each index of its first axis, and returns `tensor`.
    pub fn quantize(&mut self, tensor: i32, scales: &[f32], zero_point: i64) -> i32 {
        let parameters = vec![Absent, Absent, Floats(scales.into()), Longs(vec![zero_point; scales.len()])];
        self.set_tensor_field(tensor, 4, Table(parameters))
    }

    fn add_coded_operator(&mut self, code: Vec<Field>, inputs: &[i32], outputs: &[i32], options: &[Field]) {
        self.codes.push(code);
        let operands = [Int(self.codes.len() as i32 - 1), Ints(inputs.into()), Ints(outputs.into())];
        self.subgraph().operators.push([&operands, options].concat());
    }

    pub fn add_operator(&mut self, (code, options_type): Builtin, options: &[Field], inputs: &[i32], outputs: &[i32]) {
        let code = vec![Byte(code.min(127) as u8), Absent, Absent, Int(code)];
        self.add_coded_operator(code, inputs, outputs, &[Byte(options_type), Table(options.into())]);
    }

    /// Adds an operator whose result is a new float32 output of the subgraph, and returns that tensor.
    pub fn add_float_operator(&mut self, builtin: Builtin, options: &[Field], inputs: &[i32]) -> i32 {
        let output = self.add_output(FLOAT32);
        self.add_operator(builtin, options, inputs, &[output]);
        output
    }

    /// Adds a custom operator whose results are `N` new float32 outputs of the subgraph, and returns those tensors.
    pub fn add_custom_operator<const N: usize>(
        &mut self,
        (name, version): (&'static str, i32),
        options: Vec<u8>,
        inputs: &[i32],
    ) -> [i32; N] {
        let outputs = [FLOAT32; N].map(|tensor_type| self.add_output(tensor_type));
        self.add_coded_operator(
            vec![Byte(32), Text(name), Int(version)],
            inputs,
            &outputs,
            &[Absent, Absent, Bytes(options)],
        );
        outputs
    }

    pub fn encode(&self) -> Vec<u8> {
        let to_table = |SubgraphWriter { tensors, inputs, outputs, operators }| {
            vec![Tables(tensors), Ints(inputs), Ints(outputs), Tables(operators)]
        };
        let TfliteWriter { subgraphs, buffers, signatures, codes } = self.clone();
        let subgraphs = Tables(subgraphs.into_iter().map(to_table).collect());
        let fields = [Int(3), Tables(codes), subgraphs, Absent, Tables(buffers), Absent, Absent, Tables(signatures)];
        let mut bytes = b"\0\0\0\0TFL3".to_vec();
        write_field(&mut bytes, 0, &Table(fields.into()));
        bytes
    }

    #[track_caller]
    pub fn load(&self) -> Model {
        Model::from_bytes(&self.encode()).unwrap()
    }

    /// Loads the model, and returns the outputs of its first run.
    #[track_caller]
    pub fn run(&self, inputs: &[&Tensor]) -> Vec<Tensor> {
        self.load().run(inputs).unwrap()
    }

    /// Returns the message of the error with which the model fails to load.
    #[track_caller]
    pub fn get_load_error(&self) -> String {
        Model::from_bytes(&self.encode()).unwrap_err().to_string()
    }
}

/// Encodes `entries`, whose values are `Byte` (a bool), `Int`, `Float` or `Ints`, as a FlexBuffer map of 4-byte slots.
pub fn encode_flexbuffer_map(entries: &[(&str, Field)]) -> Vec<u8> {
    fn push_slot(bytes: &mut Vec<u8>, value: usize) -> usize {
        bytes.extend((value as u32).to_le_bytes());
        bytes.len()
    }
    fn push_offset(bytes: &mut Vec<u8>, target: usize) {
        push_slot(bytes, bytes.len() - target);
    }
    let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
    for (key, value) in entries {
        let key_offset = bytes.len();
        bytes.extend(key.bytes().chain([0]));
        let elements = if let Ints(elements) = value { &elements[..] } else { &[] };
        offsets.push((key_offset, push_slot(&mut bytes, elements.len())));
        bytes.extend(bytemuck::cast_slice::<_, u8>(elements));
    }
    let keys_offset = push_slot(&mut bytes, entries.len());
    offsets.iter().for_each(|&(key_offset, _)| push_offset(&mut bytes, key_offset));
    push_offset(&mut bytes, keys_offset);
    push_slot(&mut bytes, 4);
    let (map_offset, mut types) = (push_slot(&mut bytes, entries.len()), Vec::new());
    for ((_, value), (_, vector_offset)) in entries.iter().zip(offsets) {
        let (value_type, slot) = match *value {
            Byte(flag) => (26, flag.into()),
            Int(value) => (1, value as usize),
            Float(value) => (3, value.to_bits() as usize),
            _ => (11, bytes.len() - vector_offset),
        };
        types.push(value_type << 2 | 2);
        push_slot(&mut bytes, slot);
    }
    bytes.extend(types);
    push_offset(&mut bytes, map_offset);
    [bytes, vec![9 << 2 | 2, 4]].concat()
}
