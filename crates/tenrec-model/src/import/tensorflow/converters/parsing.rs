//! Converts the ops that read assets, and that parse raw bytes, comma-separated values and `tf.train.Example`s.

use crate::graph::{CsvFormat, FeatureLayout, TextOp, ValueId};
use crate::import::tensorflow::dtypes::find_dtype;
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result, ensure, invalid};

pub const CONVERTERS: ConverterTable = &[
    ("ReadFile", |node| node.apply(TextOp::ReadAsset(node.assets.clone()))),
    ("DecodeRaw DecodePaddedRaw", convert_decode_raw),
    ("DecodeCSV", convert_decode_csv),
    // `(serialized, names, sparse_keys..., dense_keys..., defaults...)`.
    ("ParseExample", |node| {
        let key_count = node.attributes.get_or("Nsparse", 0usize)? + node.attributes.get_or("Ndense", 0usize)?;
        let keys = node.inputs.get(2..2 + key_count).ok_or_else(|| invalid!("expected {key_count} keys"))?;
        emit_example_parser(node, keys, 2 + key_count)
    }),
    // `(serialized, names, sparse_keys, dense_keys, ragged_keys, defaults...)`.
    ("ParseExampleV2", |node| emit_example_parser(node, &node.get_inputs::<5>()?[2..], 5)),
    ("ParseSingleExample", |node| {
        let read_keys = |name| node.strings(&node.attributes.get_or(name, Vec::new())?);
        emit_example_parser(node, &[read_keys("sparse_keys")?, read_keys("dense_keys")?], 1)
    }),
];

fn convert_decode_raw(node: &OpContext<'_>) -> Result<ValueId> {
    let is_little_endian = node.attributes.get_or("little_endian", true)?;
    node.apply(TextOp::DecodeRaw { dtype: node.get_exact_dtype("out_type")?, is_little_endian })
}

/// The defaults carry the dtypes of `OUT_TYPE`.
fn convert_decode_csv(node: &OpContext<'_>) -> Result<ValueId> {
    let &[delimiter] = node.ignoring(&["OUT_TYPE"]).attributes.get_or("field_delim", ",")?.as_bytes() else {
        return Err(node.attributes.create_invalid_error("field_delim", "one byte"));
    };
    node.apply(TextOp::DecodeCsv(CsvFormat {
        delimiter,
        allows_quotes: node.attributes.get_or("use_quote_delim", true)?,
        missing_marker: node.attributes.get_or("na_value", "")?.into(),
        selected_columns: node.attributes.get_or("select_cols", Vec::new())?,
    }))
}

/// Returns the list of dtypes in the attribute `name`, which must all be among `allowed`.
fn read_dtypes(node: &OpContext<'_>, name: &str, allowed: &[DType]) -> Result<Vec<DType>> {
    let dtypes = node.attributes.get_or::<Vec<&str>>(name, Vec::new())?.into_iter().map(find_dtype);
    let dtypes: Option<_> = dtypes.map(|dtype| dtype.filter(|dtype| allowed.contains(dtype))).collect();
    dtypes.ok_or_else(|| node.attributes.create_unsupported_error(name))
}

/// A first dimension of -1 marks a feature of variable length.
fn read_dense_layouts(node: &OpContext<'_>) -> Result<Vec<FeatureLayout>> {
    let convert_dims = |dims: &[i64]| dims.iter().map(|&dim| dim.try_into().ok()).collect::<Option<_>>();
    let convert_shape = |dims: Vec<i64>| match dims[..] {
        [-1, ref element_dims @ ..] => convert_dims(element_dims).map(FeatureLayout::Padded),
        _ => convert_dims(&dims).map(FeatureLayout::Dense),
    };
    let layouts: Option<_> =
        node.attributes.get_or("dense_shapes", Vec::new())?.into_iter().map(convert_shape).collect();
    layouts.ok_or_else(|| node.attributes.create_invalid_error("dense_shapes", "shapes with known inner dimensions"))
}

/// `keys` hold the sparse, the dense and the ragged keys, and the defaults are the inputs from `defaults_start`.
fn emit_example_parser(node: &OpContext<'_>, keys: &[ValueId], defaults_start: usize) -> Result<ValueId> {
    let read_value_dtypes = |name| read_dtypes(node, name, &[DType::Float32, DType::Int64, DType::String]);
    let (sparse, dense) = (read_value_dtypes("sparse_types")?, read_value_dtypes("Tdense")?);
    let (ragged, dense_layouts) = (read_value_dtypes("ragged_value_types")?, read_dense_layouts(node)?);
    let splits_dtypes = read_dtypes(node, "ragged_split_types", &[DType::Int32, DType::Int64])?;
    let (sparse_count, dense_count) = (sparse.len(), dense.len());
    let has_matching_lens = dense_layouts.len() == dense_count && splits_dtypes.len() == ragged.len();
    ensure!(has_matching_lens, "expected a shape for each dense feature, and a splits dtype for each ragged one");
    let features = (sparse.into_iter().map(|dtype| (dtype, FeatureLayout::Sparse)))
        .chain(dense.into_iter().zip(dense_layouts))
        .chain(ragged.into_iter().map(|dtype| (dtype, FeatureLayout::Ragged)));
    let keys = Vec::from_iter(keys.iter().map(|&keys| node.flatten(keys)));
    let [serialized] = node.ignoring(&["num_sparse"]).get_inputs()?;
    let inputs = [&[serialized, node.concat(&keys, 0)], &node.inputs[defaults_start..]].concat();
    let result = node.emit(TextOp::ParseExamples(features.collect()), &inputs);
    // The operator groups its outputs by feature, and TensorFlow by role.
    let ragged_start = 3 * sparse_count + dense_count;
    let indices = ((0..3).flat_map(|role| (0..sparse_count).map(move |feature| 3 * feature + role)))
        .chain(3 * sparse_count..ragged_start)
        .chain((0..splits_dtypes.len()).map(|feature| ragged_start + 2 * feature));
    let row_splits = (splits_dtypes.iter().enumerate())
        .map(|(feature, &dtype)| node.cast(result.with_output(ragged_start + 2 * feature + 1), dtype));
    Ok(node.bundle(&Vec::from_iter(indices.map(|index| result.with_output(index)).chain(row_splits))))
}
