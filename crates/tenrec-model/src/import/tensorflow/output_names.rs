//! Resolves the output index in a tensor reference. Inside a function, a reference names the op's output argument.

use super::graph_def::{NodeDef, NodeMap};
use crate::import::attributes::{Attribute, AttributeReader};
use tenrec_core::{Result, invalid};

/// The ops with several output arguments, and the names of those that Tenrec computes. An argument
/// `name*count` is a list, whose length is the integer attribute `count` or the length of that list attribute.
const OUTPUT_NAMES: &[(&str, &str)] = &[
    ("Switch", "output_false output_true"),
    ("Merge", "output value_index"),
    ("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "key counter alg"),
    ("TopKV2", "values indices"),
    ("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", "y idx count"),
    ("ListDiff", "out idx"),
    ("MaxPoolWithArgmax", "output argmax"),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "y batch_mean batch_variance"),
    ("NonMaxSuppressionV4", "selected_indices valid_outputs"),
    ("NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"),
    ("CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections"),
    ("SparseFillEmptyRows", "output_indices output_values empty_row_indicator reverse_index_map"),
    ("SparseReshape", "output_indices output_shape"),
    ("SparseReorder SparseConcat SparseSlice SparseCross SparseCrossV2", "output_indices output_values output_shape"),
    ("RaggedGather", "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values"),
    ("RaggedTensorToSparse", "sparse_indices sparse_values sparse_dense_shape"),
    ("UnicodeDecode UnicodeDecodeWithOffsets", "row_splits char_values char_to_byte_starts"),
    (
        "ParseExample ParseExampleV2 ParseSingleExample",
        "sparse_indices*sparse_types sparse_values*sparse_types sparse_shapes*sparse_types dense_values*Tdense \
         ragged_values*ragged_value_types ragged_row_splits",
    ),
    (
        "CTCGreedyDecoder CTCBeamSearchDecoder",
        "decoded_indices*top_paths decoded_values*top_paths decoded_shape*top_paths log_probability",
    ),
    ("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", "loss"),
    ("LookupTableExport LookupTableExportV2", "keys values"),
    ("LogMatrixDeterminant", "sign log_abs_determinant"),
    ("DecodeWav", "audio sample_rate"),
    ("Lu", "lu p"),
    ("Qr", "q r"),
    ("Svd", "s u v"),
    ("SelfAdjointEigV2", "e v"),
    ("StringSplit StringSplitV2", "indices values shape"),
    ("StringNGrams", "ngrams ngrams_splits"),
    ("RaggedRange", "rt_nested_splits rt_dense_values"),
    ("TensorArrayV3", "handle flow"),
    ("TensorArrayConcatV3", "value lengths"),
    ("TensorListConcat TensorListConcatV2", "tensor lengths"),
    ("TensorListPopBack", "output_handle tensor"),
];

/// Returns the index of the first tensor of the output argument `name` among all outputs of `node`.
fn get_argument_offset(node: &NodeDef, name: &str) -> usize {
    let Some((_, arguments)) = OUTPUT_NAMES.iter().find(|(ops, _)| ops.split(' ').any(|op| op == node.op())) else {
        return 0;
    };
    let attributes = AttributeReader::new(&node.attributes);
    let count_tensors = |attribute_name| match attributes.get_optional::<&Attribute>(attribute_name) {
        Ok(Some(Attribute::List(values))) => values.len(),
        _ => attributes.get(attribute_name).unwrap_or(1),
    };
    let arguments = arguments.split(' ').map(|argument| argument.split_once('*').unwrap_or((argument, "")));
    // An unlisted name gets an index past the last output, so using it is an error.
    let preceding = arguments.take_while(|&(known, _)| known != name);
    preceding.map(|(_, attribute_name)| count_tensors(attribute_name)).fold(0, usize::saturating_add)
}

/// Returns the index of the tensor `reference` among the outputs of its node in `body`.
pub fn resolve_output_index(body: &NodeMap, reference: &str) -> Result<usize> {
    let parse_index = |text: &str| text.parse::<u32>().ok().map(|index| index as usize);
    let mut parts = reference.split(':').skip(1);
    let index = match [parts.next(), parts.next(), parts.next()] {
        [None, ..] => Some(0),
        [Some(index), None, _] if parse_index(index).is_some() => parse_index(index),
        [Some(name), index, None] => {
            let offset = body.find_node(reference).map_or(0, |node| get_argument_offset(node, name));
            index.map_or(Some(0), parse_index).map(|index| offset + index)
        }
        _ => None,
    };
    index.ok_or_else(|| invalid!("{reference:?} is not a valid tensor name"))
}
