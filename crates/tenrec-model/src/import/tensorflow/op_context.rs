//! What the converter of one TensorFlow op is given.

use super::dtypes::BFLOAT16;
use super::graph_def::{Dialect, NodeDef};
use crate::graph::{Checkpoint, NodeEmitter, Operator, ValueId};
use crate::import::attributes::AttributeReader;
use std::ops::Deref;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::{GraphBuilder, Value};

/// Emits the nodes for one op, and returns the first output of the node that has the op's outputs.
pub type Converter = fn(&OpContext<'_>) -> Result<ValueId>;

/// Each row has a space-separated list of op names, and their converter.
pub type ConverterTable = &'static [(&'static str, Converter)];

/// One TensorFlow node during its conversion. It dereferences to the [`NodeEmitter`].
pub struct OpContext<'a> {
    pub emitter: NodeEmitter<'a>,
    pub definition: &'a NodeDef,
    pub attributes: AttributeReader<'a>,
    pub inputs: &'a [ValueId],
    pub dialect: Dialect,
    /// The tensors that a restore op reads.
    pub checkpoint: Option<&'a Arc<Checkpoint>>,
    /// [`GraphDef::assets`](super::GraphDef::assets).
    pub assets: &'a Arc<Checkpoint>,
    /// Creates constants.
    pub builder: &'a GraphBuilder,
}

impl OpContext<'_> {
    pub fn is_tfjs(&self) -> bool {
        self.dialect == Dialect::TfJs
    }

    /// [Ignores](AttributeReader::ignore) the attributes `names`, and returns `self`.
    pub fn ignoring(&self, names: &[&str]) -> &Self {
        self.attributes.ignore(names);
        self
    }

    /// Returns the inputs, with the last `count` moved to the front.
    pub fn rotate_inputs(&self, count: usize) -> Vec<ValueId> {
        let (first, last) = self.inputs.split_at(self.inputs.len().saturating_sub(count));
        [last, first].concat()
    }

    /// Returns the first `N` inputs.
    pub fn get_inputs<const N: usize>(&self) -> Result<[ValueId; N]> {
        self.inputs.first_chunk().copied().ok_or_else(|| invalid!("expected {N} inputs, got {}", self.inputs.len()))
    }

    /// Emits `operator` on all inputs, in their order.
    pub fn apply(&self, operator: impl Into<Operator>) -> Result<ValueId> {
        Ok(self.emit(operator, self.inputs))
    }

    /// Emits `operator` on the inputs at `indices`.
    pub fn apply_to(&self, operator: impl Into<Operator>, indices: &[usize]) -> Result<ValueId> {
        let (expected, actual) = (indices.iter().max().map_or(0, |index| index + 1), self.inputs.len());
        ensure!(actual >= expected, "expected {expected} inputs, got {actual}");
        Ok(self.emit(operator, &Vec::from_iter(indices.iter().map(|&index| self.inputs[index]))))
    }

    /// Emits a vector of strings.
    pub fn strings(&self, texts: &[&str]) -> Result<ValueId> {
        Ok(self
            .constant(&Value::from_strings(texts.iter().map(|text| text.as_bytes().into()).collect(), &[texts.len()])?))
    }

    /// Like [`OpContext::get_dtype`], for an op that depends on the bits of the dtype. It rejects bfloat16, which is
    /// stored as float32.
    pub fn get_exact_dtype(&self, name: &str) -> Result<DType> {
        let dtype = self.get_dtype(name)?;
        let is_exact = self.attributes.get::<&str>(name).ok() != Some(BFLOAT16) && !self.is_tfjs();
        if is_exact { Ok(dtype) } else { Err(self.attributes.create_unsupported_error(name)) }
    }

    /// Returns the dtype in the attribute `name`.
    pub fn get_dtype(&self, name: &str) -> Result<DType> {
        let dtype = self.dialect.read_dtype(&self.attributes, name)?;
        dtype.ok_or_else(|| self.attributes.create_invalid_error(name, "a dtype"))
    }

    pub fn get_dtype_or(&self, name: &str, default: DType) -> Result<DType> {
        Ok(self.dialect.read_dtype(&self.attributes, name)?.unwrap_or(self.dialect.map_dtype(default)))
    }

    /// Returns the integer dtype in the attribute `name`, which is that of an output of indices or sizes.
    pub fn get_index_dtype(&self, name: &str, default: DType) -> Result<DType> {
        let dtype = self.get_dtype_or(name, default)?;
        if dtype.is_integer() { Ok(dtype) } else { Err(self.attributes.create_invalid_error(name, "an integer dtype")) }
    }

    /// The dtype of an output that TensorFlow defines as int64.
    pub fn int64(&self) -> DType {
        self.dialect.map_dtype(DType::Int64)
    }

    /// Returns a node with the outputs of the node of `result`, each cast to its entry in `dtypes` if that is `Some`.
    pub fn cast_outputs(&self, result: ValueId, dtypes: &[Option<DType>]) -> ValueId {
        let cast_output = |(index, dtype): (usize, &Option<DType>)| {
            dtype.map_or(result.with_output(index), |dtype| self.cast(result.with_output(index), dtype))
        };
        self.bundle(&Vec::from_iter(dtypes.iter().enumerate().map(cast_output)))
    }

    /// Whether the attribute `data_format` has the channels on axis 1.
    pub fn has_channels_first(&self) -> Result<bool> {
        let formats =
            [("NHWC", false), ("NDHWC", false), ("NWC", false), ("NCHW", true), ("NCDHW", true), ("NCW", true)];
        self.attributes.get_choice("data_format", &formats)
    }
}

impl<'a> Deref for OpContext<'a> {
    type Target = NodeEmitter<'a>;

    fn deref(&self) -> &NodeEmitter<'a> {
        &self.emitter
    }
}
