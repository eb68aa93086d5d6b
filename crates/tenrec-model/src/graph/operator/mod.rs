//! The operators of the model graph, by family.
//!
//! A doc comment that starts with a tuple lists the inputs. Parameters that a file may compute, such as shapes and
//! axes, are inputs of any integer dtype, and the others are fields. A negative axis counts from the last.

mod array;
mod audio;
mod control;
mod coordinate;
mod detection;
mod gather;
mod image;
mod integer_product;
mod layout;
mod linalg;
mod list_edit;
mod math;
mod quantization;
mod selection;
mod sparse;
mod spatial;
mod spectral;
mod state;
mod text;
mod transformer;
mod window;

pub use array::{ArrayOp, IndexOp};
pub use audio::AudioOp;
pub use control::ControlOp;
pub use coordinate::{CoordinateOp, CrossMode};
pub use detection::DetectionOp;
pub use gather::GatherOp;
#[cfg(feature = "image")]
pub use image::{CodecOp, FramePolicy};
pub use image::{ImageOp, ScaleFilter};
pub use integer_product::IntegerProductOp;
pub use layout::{LayoutOp, PadMode};
pub use linalg::LinalgOp;
pub use list_edit::ListEditOp;
pub use math::{MathOp, SpecialFunction};
pub use quantization::{QuantizationOp, ScaleLayout};
pub use selection::{DiagonalAlignment, SelectionOp};
pub use sparse::{NGramSpec, SparseOp};
pub use spatial::*;
pub use spectral::SpectralOp;
pub use state::{
    Checkpoint, Distribution, ListOp, PhiloxDistribution, RandomOp, ResourceOp, TextColumn, VocabularyFormat,
};
pub use text::*;
pub use transformer::{AttentionOptions, ScoreStage, TransformerOp};
pub use window::{FitMode, WindowOp};

use std::ops::Range;
use std::sync::Arc;
use tenrec_core::{Error, Result};
use tenrec_engine::Value;
use tenrec_kernels::Attr;

/// A call of a kernel that the user has registered.
#[derive(Debug)]
pub struct CustomOp {
    pub kernel_name: String,
    pub attributes: Vec<(String, Attr)>,
}

/// What a node computes.
#[derive(Clone, Debug)]
pub enum Operator {
    /// A stored tensor. If it could not be decoded, the error is raised by a node that computes with it.
    Constant(Arc<Result<Value>>),
    /// Raises the error. It replaces an unsupported op, so that a model can be inspected.
    Fail(Arc<Error>),
    Custom(Arc<CustomOp>),
    Control(ControlOp),
    Math(MathOp),
    Quantization(QuantizationOp),
    IntegerProduct(Arc<IntegerProductOp>),
    Transformer(Arc<TransformerOp>),
    Spectral(SpectralOp),
    Array(ArrayOp),
    Layout(LayoutOp),
    Gather(GatherOp),
    Spatial(Arc<SpatialOp>),
    ListEdit(ListEditOp),
    Index(IndexOp),
    Window(Arc<WindowOp>),
    Detection(DetectionOp),
    Selection(SelectionOp),
    Linalg(LinalgOp),
    Image(Arc<ImageOp>),
    #[cfg(feature = "image")]
    Codec(Arc<CodecOp>),
    Audio(Arc<AudioOp>),
    Text(Arc<TextOp>),
    #[cfg(feature = "regex")]
    Regex(Arc<RegexOp>),
    Coordinate(Arc<CoordinateOp>),
    Sparse(Arc<SparseOp>),
    List(ListOp),
    Resource(ResourceOp),
    Random(RandomOp),
}

macro_rules! impl_from_family {
    ($($variant:ident($family:ty)),*) => {
        $(impl From<$family> for Operator {
            fn from(op: $family) -> Operator {
                Operator::$variant(op.into())
            }
        })*
    };
}

impl_from_family!(
    Constant(Result<Value>),
    Fail(Error),
    Custom(CustomOp),
    Control(ControlOp),
    Math(MathOp),
    Quantization(QuantizationOp),
    Array(ArrayOp)
);
impl_from_family!(IntegerProduct(IntegerProductOp), Transformer(TransformerOp), Spectral(SpectralOp));
impl_from_family!(Layout(LayoutOp), Gather(GatherOp), Spatial(SpatialOp), ListEdit(ListEditOp));
impl_from_family!(
    Index(IndexOp),
    Window(WindowOp),
    Sparse(SparseOp),
    List(ListOp),
    Resource(ResourceOp),
    Random(RandomOp)
);

impl_from_family!(Detection(DetectionOp), Selection(SelectionOp), Linalg(LinalgOp), Image(ImageOp));
impl_from_family!(Audio(AudioOp), Text(TextOp), Coordinate(CoordinateOp));
#[cfg(feature = "image")]
impl_from_family!(Codec(CodecOp));
#[cfg(feature = "regex")]
impl_from_family!(Regex(RegexOp));

/// How an operator interacts with state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Its outputs depend only on its inputs, including the contents of resources.
    Pure,
    /// Its outputs differ on each run.
    Random,
    /// It modifies the resource in its first input.
    Mutation,
}

impl Operator {
    /// The effect of the operator itself, without that of its subgraphs.
    pub fn effect(&self) -> Effect {
        match self {
            Operator::Resource(
                ResourceOp::Assign { .. }
                | ResourceOp::AssignLazily
                | ResourceOp::Update(_)
                | ResourceOp::TableImport
                | ResourceOp::TableImportText(_)
                | ResourceOp::TableInsert
                | ResourceOp::TableRemove,
            ) => Effect::Mutation,
            Operator::Random(RandomOp::PhiloxKeyCounter | RandomOp::PhiloxSample(_)) => Effect::Pure,
            Operator::Random(_) => Effect::Random,
            _ => Effect::Pure,
        }
    }

    /// The indices of the inputs whose elements it reads on the host, to determine a shape or a branch. A recording
    /// can hold the operator only if none of them depends on an input of the model. The range may include
    /// optional inputs that are absent.
    pub fn host_input_range(&self) -> Range<usize> {
        match self {
            Operator::Control(op) => op.host_input_range(),
            Operator::Math(op) => op.host_input_range(),
            Operator::Quantization(_) => 0..0,
            Operator::Array(op) => op.host_input_range(),
            Operator::Layout(op) => op.host_input_range(),
            Operator::Gather(op) => op.host_input_range(),
            Operator::Spatial(op) => op.host_input_range(),
            Operator::Spectral(op) => op.host_input_range(),
            Operator::ListEdit(op) => op.host_input_range(),
            Operator::IntegerProduct(_) => 0..0,
            Operator::Transformer(op) => op.host_input_range(),
            Operator::Index(op) => op.host_input_range(),
            Operator::Window(op) => op.host_input_range(),
            Operator::Detection(op) => op.host_input_range(),
            Operator::Selection(op) => op.host_input_range(),
            Operator::Linalg(_) => 0..0,
            Operator::Image(_) => 1..4,
            Operator::Audio(op) if matches!(**op, AudioOp::Mfcc { .. }) => 1..2,
            Operator::Audio(_) => 0..1,
            #[cfg(feature = "image")]
            Operator::Codec(_) => 0..2,
            Operator::Text(_) | Operator::Coordinate(_) => 0..usize::MAX,
            #[cfg(feature = "regex")]
            Operator::Regex(_) => 0..3,
            Operator::List(op) => op.host_input_range(),
            Operator::Resource(ResourceOp::TableFind) => 1..2,
            Operator::Sparse(_) | Operator::Random(_) => 0..usize::MAX,
            Operator::Constant(_) | Operator::Fail(_) | Operator::Custom(_) | Operator::Resource(_) => 0..0,
        }
    }

    /// Whether it runs even if some of its inputs are dead.
    pub fn accepts_dead_inputs(&self) -> bool {
        matches!(self, Operator::Control(ControlOp::Merge | ControlOp::DataflowLoop { .. }))
    }
}
