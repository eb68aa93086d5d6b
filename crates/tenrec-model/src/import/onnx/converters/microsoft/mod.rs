//! The converters of the `com.microsoft` domain, whose ops ONNX Runtime's optimizer and quantizer write.

mod attention;
mod fused;
mod quantized;

use crate::import::onnx::onnx_op::{MultiOutputConverter, OnnxConverter};

pub const TABLES: &[&[(&str, OnnxConverter)]] = &[fused::CONVERTERS, quantized::CONVERTERS];

pub const MULTI_OUTPUT_CONVERTERS: &[(&str, MultiOutputConverter)] = &[
    ("Attention", attention::convert_attention),
    ("DynamicQuantizeLSTM", quantized::convert_quantized_lstm),
    ("EmbedLayerNormalization", fused::convert_embed_layer_norm),
    ("GroupQueryAttention", attention::convert_group_query_attention),
    ("MultiHeadAttention", attention::convert_multi_head_attention),
    ("SkipLayerNormalization", |op| fused::convert_skip_layer_norm(op, true)),
    ("SkipSimplifiedLayerNormalization", |op| fused::convert_skip_layer_norm(op, false)),
];
