//! The converters of ONNX's ops, by family.

mod constants;
mod control_flow;
mod elementwise;
mod image;
mod indexing;
mod layout;
mod microsoft;
mod neural;
mod quantized;
mod recurrent;
mod reductions;
mod signal;
mod window;

pub use constants::decode_constant;

use super::onnx_op::{MultiOutputConverter, OnnxConverter, OnnxOp};
use crate::graph::ValueId;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use tenrec_core::Result;

const TABLES: &[&[(&str, OnnxConverter)]] = &[
    constants::CONVERTERS,
    control_flow::CONVERTERS,
    elementwise::CONVERTERS,
    image::CONVERTERS,
    indexing::CONVERTERS,
    layout::CONVERTERS,
    neural::CONVERTERS,
    quantized::CONVERTERS,
    reductions::CONVERTERS,
    signal::CONVERTERS,
    window::CONVERTERS,
];

const MULTI_OUTPUT_CONVERTERS: &[(&str, MultiOutputConverter)] = &[
    ("Attention", neural::convert_attention),
    ("Dropout", neural::convert_dropout),
    ("DynamicQuantizeLinear", quantized::convert_dynamic_quantize),
    ("GRU", recurrent::convert_gru),
    ("If", control_flow::convert_if),
    ("LSTM", recurrent::convert_lstm),
    ("LayerNormalization", neural::convert_layer_norm),
    ("Loop", control_flow::convert_loop),
    ("MaxPool", window::convert_max_pool),
    ("RNN", recurrent::convert_rnn),
    ("Scan", control_flow::convert_scan),
    ("SoftmaxCrossEntropyLoss", reductions::convert_cross_entropy),
    ("Split", layout::convert_split),
    ("TopK", indexing::convert_top_k),
    ("Unique", indexing::convert_unique),
];

/// Emits the nodes of `op` and returns its outputs, or `None` if its domain and op type have no converter.
pub fn convert_node(op: &OnnxOp<'_>) -> Result<Option<Vec<ValueId>>> {
    type Index = LazyLock<FxHashMap<&'static str, OnnxConverter>>;
    static DEFAULT_INDEX: Index = LazyLock::new(|| TABLES.concat().into_iter().collect());
    static MICROSOFT_INDEX: Index = LazyLock::new(|| microsoft::TABLES.concat().into_iter().collect());
    let (index, multi_output_converters) = match &op.node.domain[..] {
        "com.microsoft" => (&MICROSOFT_INDEX, microsoft::MULTI_OUTPUT_CONVERTERS),
        domain if is_default_domain(domain) => (&DEFAULT_INDEX, MULTI_OUTPUT_CONVERTERS),
        _ => return Ok(None),
    };
    let op_type = op.node.op_type.as_str();
    if let Some(convert) = index.get(op_type) {
        return Ok(Some(vec![convert(op)?]));
    }
    multi_output_converters.iter().find(|(name, _)| *name == op_type).map(|(_, convert)| convert(op)).transpose()
}

pub fn is_default_domain(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}
