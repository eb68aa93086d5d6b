//! Loads and runs TF.js graph and layers models, TensorFlow SavedModels, and ONNX and TFLite models.
//!
//! An importer in `import` translates each format to the same model graph (`graph`), which is plain data. The
//! `executor` runs that graph by calling `tenrec-ops`. The first run with some input shapes records every node that
//! does not depend on the values of the inputs, including loops. Later runs replay that recording, and interpret only
//! the remaining nodes.

mod conversion;
mod error;
mod executor;
mod graph;
mod import;
mod limits;
mod model;
#[cfg(feature = "regex")]
mod re2;
mod runtime;
mod summary;

pub use conversion::{convert_checked, to_tfjs_dtype};
pub use error::{Error, Result};
pub use executor::{DeferReason, ReplayFallback};
pub use import::translate_keras;
pub use import::{
    ExternalBuffers, ExternalData, ExternalDirectory, GraphModel, LoadOptions, MetaGraph, SavedModel, Signature,
    SignatureTensor, decode_onnx_tensor, decode_tensor, decode_weights,
};
pub use limits::{MAX_DEPTH, MAX_ITERATIONS, MAX_LIST_LEN, MAX_NODES};
pub use model::Model;
pub use runtime::Runtime;
pub use summary::{Format, Summary, TensorSpec};
