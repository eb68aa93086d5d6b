//! Converts each TensorFlow op to operators of the model graph. Each module has a table for one family of ops.
//!
//! Where TF.js's definition of an op differs from TensorFlow's, the converter checks [`OpContext::is_tfjs`].

mod array;
mod audio;
#[cfg(feature = "image")]
mod codecs;
mod composite;
mod coordinate;
mod detection;
mod fused;
mod image;
mod linalg;
mod lists;
mod math;
mod parsing;
mod random;
#[cfg(feature = "regex")]
mod regex;
mod selection;
mod sparse;
mod state;
mod text;
mod window;

use super::op_context::{Converter, OpContext};
use crate::graph::{CustomOp, ValueId};
use crate::import::attributes::Attribute;
use crate::runtime::Runtime;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use tenrec_core::Result;
use tenrec_kernels::Attr;

/// The attributes that restate the number or the dtypes of an op's inputs, which the tensors themselves carry. One
/// that selects the dtype of an output is read by its converter.
const INPUT_TYPE_ATTRIBUTES: &[&str] = &[
    "N",
    "T",
    "U",
    "SrcT",
    "Index",
    "TI",
    "Ta",
    "Tb",
    "Tk",
    "TArgs",
    "Taxis",
    "Tblock_shape",
    "Tcrops",
    "Tdim",
    "Tidx",
    "Tin",
    "Tindex",
    "Tindices",
    "Tkey",
    "Tlen",
    "Tmultiples",
    "Tnumsegments",
    "Tpaddings",
    "Tparams",
    "Tperm",
    "Tseed",
    "Tsegmentids",
    "Tshape",
    "Tval",
    "Tvalues",
    "T_threshold",
    "element_dtype",
    "shape_type",
];

static CONVERTERS: LazyLock<FxHashMap<&str, Converter>> = LazyLock::new(|| {
    let tables = [
        array::CONVERTERS,
        audio::CONVERTERS,
        #[cfg(feature = "image")]
        codecs::CONVERTERS,
        composite::CONVERTERS,
        coordinate::CONVERTERS,
        detection::CONVERTERS,
        image::CONVERTERS,
        linalg::CONVERTERS,
        lists::CONVERTERS,
        math::CONVERTERS,
        parsing::CONVERTERS,
        random::CONVERTERS,
        #[cfg(feature = "regex")]
        regex::CONVERTERS,
        selection::CONVERTERS,
        sparse::CONVERTERS,
        state::CONVERTERS,
        text::CONVERTERS,
        window::CONVERTERS,
    ];
    let rows = tables.into_iter().flatten();
    rows.flat_map(|&(names, converter)| names.split_whitespace().map(move |name| (name, converter))).collect()
});

/// Emits the nodes for the op of `node`, with a built-in converter or else a user's kernel. Returns `None` if there is
/// neither, and an `Unsupported` error that names an attribute whose value is not implemented.
pub fn convert_op(node: &OpContext<'_>, runtime: &Runtime) -> Option<Result<ValueId>> {
    let op = node.definition.op();
    let Some(converter) = CONVERTERS.get(op).copied().or_else(|| math::find_elementwise_converter(op)) else {
        return runtime.is_registered_by_user(op).then(|| convert_custom_op(node));
    };
    let reject_unconsumed = || node.attributes.reject_unconsumed(|name| INPUT_TYPE_ATTRIBUTES.contains(&name));
    Some(converter(node).and_then(|result| reject_unconsumed().map(|()| result)))
}

fn convert_custom_op(node: &OpContext<'_>) -> Result<ValueId> {
    let attributes = node.definition.attributes.iter().map(|(name, value)| (name.clone(), to_kernel_attribute(value)));
    node.apply(CustomOp { kernel_name: node.definition.op().into(), attributes: attributes.collect() })
}

fn to_kernel_attribute(attribute: &Attribute) -> Attr {
    match attribute {
        Attribute::Null | Attribute::Object => Attr::Missing,
        Attribute::Bool(value) => (*value).into(),
        Attribute::Int(value) => (*value).into(),
        Attribute::Float(value) => (*value).into(),
        Attribute::String(value) => value.as_str().into(),
        Attribute::List(values) => Attr::List(values.iter().map(to_kernel_attribute).collect()),
    }
}
