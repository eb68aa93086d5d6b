//! Executes every operator except control flow, by reading its parameters and calling `tenrec-ops`.

mod array;
mod attention;
mod audio;
#[cfg(feature = "image")]
mod codecs;
mod coordinate;
mod ctc;
mod detection;
mod diagonals;
mod gather;
mod grid_sample;
mod host_data;
mod image;
mod indexing;
mod integer_product;
mod layout;
mod linalg;
mod list_edit;
mod lists;
mod math;
mod mixed_dtypes;
mod packed_weights;
mod pooling;
mod quantization;
mod random;
#[cfg(feature = "regex")]
mod regex;
mod resample;
mod resources;
mod roi_align;
mod scalar_functions;
mod selection;
mod sparse;
mod spatial;
mod special_functions;
mod spectral;
mod tables;
mod text;
mod transformer;
mod window;

use super::call::Call;
use super::value::{RuntimeValues, wrap_tensors};
use crate::graph::{CustomOp, Operator};
use tenrec_core::{Error, Result};

pub fn execute_operator(operator: &Operator, call: &mut Call<'_>) -> Result<RuntimeValues> {
    match operator {
        Operator::Constant(tensor) => Ok([Result::clone(tensor).into()].into()),
        Operator::Fail(error) => Err(Error::clone(error)),
        Operator::Custom(op) => call_user_kernel(op, call),
        Operator::Math(op) => Ok(wrap_tensors([math::execute_math_op(op, call)?])),
        Operator::Quantization(op) => quantization::execute_quantization_op(op, call),
        Operator::Array(op) => array::execute_array_op(op, call),
        Operator::Layout(op) => layout::execute_layout_op(op, call),
        Operator::Gather(op) => gather::execute_gather_op(op, call),
        Operator::Spatial(op) => spatial::execute_spatial_op(op, call),
        Operator::Transformer(op) => transformer::execute_transformer_op(op, call),
        Operator::IntegerProduct(op) => Ok(wrap_tensors([integer_product::execute_integer_product_op(op, call)?])),
        Operator::Spectral(op) => Ok(wrap_tensors([spectral::execute_spectral_op(op, call)?])),
        Operator::ListEdit(op) => Ok([list_edit::execute_list_edit_op(op, call)?].into()),
        Operator::Index(op) => indexing::execute_index_op(op, call),
        Operator::Window(op) => window::execute_window_op(op, call),
        Operator::Detection(op) => detection::execute_detection_op(op, call),
        Operator::Selection(op) => selection::execute_selection_op(op, call),
        Operator::Linalg(op) => linalg::execute_linalg_op(*op, call),
        Operator::Image(op) => Ok(wrap_tensors([image::execute_image_op(op, call)?])),
        #[cfg(feature = "image")]
        Operator::Codec(op) => Ok(wrap_tensors([codecs::execute_codec_op(op, call)?])),
        Operator::Audio(op) => audio::execute_audio_op(op, call),
        Operator::Text(op) => text::execute_text_op(op, call),
        #[cfg(feature = "regex")]
        Operator::Regex(op) => Ok(wrap_tensors([regex::execute_regex_op(op, call)?])),
        Operator::Coordinate(op) => coordinate::execute_coordinate_op(op, call),
        Operator::Sparse(op) => sparse::execute_sparse_op(op, call),
        Operator::List(op) => lists::execute_list_op(op, call),
        Operator::Resource(op) => resources::execute_resource_op(op, call),
        Operator::Random(op) => random::execute_random_op(op, call),
        Operator::Control(op) => Err(Error::Internal(format!("{op:?} was not handled by the interpreter"))),
    }
}

/// Passes the inputs in order, and the attributes that the kernel declares by name.
fn call_user_kernel(CustomOp { kernel_name, attributes }: &CustomOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let (runtime, inputs) = (call.context.runtime, call.tensors_from(0)?);
    let declared = runtime.get_kernel(kernel_name)?.attrs();
    let attributes = attributes.iter().filter(|(name, _)| declared.contains(&name.as_str()));
    let attributes = Vec::from_iter(attributes.map(|(name, value)| (name.as_str(), value.clone())));
    runtime.call_all(kernel_name, &Vec::from_iter(&inputs), &attributes).map(wrap_tensors)
}
