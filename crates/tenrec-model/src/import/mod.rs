//! One importer for each file format. Each produces a [model graph](crate::graph).

mod activations;
mod attributes;
mod chunk_queue;
mod external_data;
mod file_format;
mod file_stream;
mod files;
mod json;
mod keras;
mod layers;
mod onnx;
mod saved_model;
mod tensor_data;
mod tensorflow;
mod tensorflow_ops;
mod tfjs;
mod tflite;

pub use external_data::{ExternalBuffers, ExternalData, ExternalDirectory};
pub use keras::translate_keras;
pub use onnx::decode_onnx_tensor;
pub use saved_model::{MetaGraph, SavedModel, Signature, SignatureTensor};
pub use tensor_data::decode_tensor;
pub use tfjs::{GraphModel, decode_weights};

use crate::error::{Error, Result};
use crate::model::Model;
use crate::runtime::Runtime;
use chunk_queue::ChunkQueue;
use file_format::{FileFormat, detect_file_format};
use file_stream::FileStream;
use prost::bytes::Buf;
use saved_model::GRAPH_FILE_NAME;
use std::path::Path;
use std::sync::Arc;
use tenrec_core::invalid;

/// Selects the part of a model to load.
#[derive(Clone, Debug)]
pub struct LoadOptions {
    /// The tags of the graph in a SavedModel; `serve` by default.
    pub tags: Vec<String>,
    /// The signature of a SavedModel or a TFLite model; `serving_default` by default. If a TFLite model lacks that one,
    /// the default is its first. An empty key selects its main subgraph, with the names of the tensors.
    pub signature: String,
    /// The names of the outputs, nodes or layers to compute. If it is empty, they are the model's own outputs.
    pub outputs: Vec<String>,
}

impl Default for LoadOptions {
    fn default() -> LoadOptions {
        LoadOptions { tags: vec!["serve".into()], signature: "serving_default".into(), outputs: Vec::new() }
    }
}

impl Model {
    /// Loads `path`, which is a model file, or a directory with a `model.json` or a `saved_model.pb`. The format of a
    /// file is detected from its contents. It succeeds even if the model has [unsupported ops](Model::check_supported).
    pub fn open(runtime: &Arc<Runtime>, path: &Path, options: &LoadOptions) -> Result<Model> {
        Model::open_with(runtime, path, None, options)
    }

    /// Like [`Model::open`]. An ONNX model reads its `external_data` from there instead of from its own directory.
    pub fn open_with(
        runtime: &Arc<Runtime>,
        path: &Path,
        external_data: Option<&dyn ExternalData>,
        options: &LoadOptions,
    ) -> Result<Model> {
        let load_saved_model = |directory| {
            SavedModel::open(runtime, directory, &options.tags)?.compile(&options.signature, &options.outputs)
        };
        let json_path = path.join("model.json");
        match path.parent() {
            Some(directory) if path.ends_with(GRAPH_FILE_NAME) => load_saved_model(directory),
            _ if !path.is_dir() => {
                load_file(runtime, path, external_data.unwrap_or(&ExternalDirectory::new(path)), options)
            }
            _ if path.join(GRAPH_FILE_NAME).exists() => load_saved_model(path),
            _ if json_path.exists() => tfjs::load_model(runtime, &json_path, &options.outputs),
            _ => Err(Error::File { path: path.into(), reason: "it has no model.json or saved_model.pb".into() }),
        }
    }

    /// Like [`Model::open_with`], for the contents of a model that is one file. It needs no file system.
    pub fn from_bytes(
        runtime: &Arc<Runtime>,
        mut bytes: &[u8],
        external_data: &dyn ExternalData,
        options: &LoadOptions,
    ) -> Result<Model> {
        Ok(match detect_file_format(bytes) {
            Some(FileFormat::TfLite) => tflite::import_tflite_model(runtime, bytes, options),
            Some(FileFormat::Onnx) => onnx::load_model(runtime, &mut bytes, external_data, &options.outputs),
            Some(FileFormat::Zip | FileFormat::Hdf5) => keras::import_keras_model(runtime, bytes, &options.outputs),
            format => Err(create_format_error(format)),
        }?)
    }

    /// Like [`Model::from_bytes`], for the concatenation of `chunks`. An ONNX model frees each chunk once it is decoded.
    pub fn from_chunks(
        runtime: &Arc<Runtime>,
        chunks: Vec<Vec<u8>>,
        external_data: &dyn ExternalData,
        options: &LoadOptions,
    ) -> Result<Model> {
        let mut queue = ChunkQueue::new(chunks);
        match detect_file_format(queue.chunk()) {
            Some(FileFormat::Onnx) => Ok(onnx::load_model(runtime, &mut queue, external_data, &options.outputs)?),
            _ => Model::from_bytes(runtime, &queue.copy_to_bytes(queue.remaining()), external_data, options),
        }
    }
}

fn load_file(
    runtime: &Arc<Runtime>,
    path: &Path,
    external_data: &dyn ExternalData,
    options: &LoadOptions,
) -> Result<Model> {
    let mut stream = FileStream::open(path)?;
    // The parser of a corrupt JSON file has the more precise error.
    let is_named_json = path.extension().is_some_and(|extension| extension == "json");
    match detect_file_format(stream.chunk()).or(is_named_json.then_some(FileFormat::Json)) {
        Some(FileFormat::Json) => tfjs::load_model(runtime, path, &options.outputs),
        Some(FileFormat::TfLite) => {
            tflite::import_tflite_model(runtime, &files::read_file(path)?, options).map_err(Error::file(path))
        }
        Some(FileFormat::Onnx) => {
            let model = onnx::load_model(runtime, &mut stream, external_data, &options.outputs);
            stream.finish().map_err(Error::io(path))?;
            model.map_err(Error::file(path))
        }
        Some(FileFormat::Zip | FileFormat::Hdf5) => {
            keras::import_keras_model(runtime, &files::read_file(path)?, &options.outputs).map_err(Error::file(path))
        }
        format => Err(Error::file(path)(create_format_error(format))),
    }
}

fn create_format_error(format: Option<FileFormat>) -> tenrec_core::Error {
    let actual = format.map_or("a file that is empty, corrupt or of an unknown format", FileFormat::description);
    invalid!("expected a model in a supported format, got {actual}")
}
