//! Loads a model file, and describes the model to JavaScript.

use super::store::ModelUpload;
use super::task::ModelTask;
use super::to_core_error;
use crate::argument_buffer::RequestReader;
use crate::session::{Handle, Session};
use crate::transfer::TypedArray;
use serde_json::json;
use std::cell::Cell;
use std::sync::Arc;
use tenrec_core::Result;
use tenrec_kernels::Attr;
use tenrec_model::{ExternalBuffers, ExternalData, LoadOptions, Model, Runtime, Summary, TensorSpec};

enum LoadResult {
    Loaded(Box<Model>),
    /// The name of a file of external data that JavaScript has not added.
    MissingFile(String),
}

/// External data in memory, which keeps the name of a requested file that it does not have.
struct AddedFiles<'a> {
    buffers: ExternalBuffers<'a>,
    missing_name: Cell<Option<String>>,
}

impl ExternalData for AddedFiles<'_> {
    fn get_size_bytes(&self, location: &str) -> Result<u64> {
        self.buffers.get_size_bytes(location).inspect_err(|_| self.missing_name.set(Some(location.into())))
    }

    fn read_at(&self, location: &str, offset: u64, destination: &mut [u8]) -> Result<()> {
        self.get_size_bytes(location)?;
        self.buffers.read_at(location, offset, destination)
    }
}

/// Loads the file at `path` or, without one, the file in `upload`.
fn load_model(runtime: &Arc<Runtime>, path: Option<&str>, upload: ModelUpload) -> Result<LoadResult> {
    let ModelUpload { chunks, external_files } = upload;
    let buffers = Vec::from_iter(external_files.iter().map(|(name, contents)| (name.as_str(), contents.as_slice())));
    let files = AddedFiles { buffers: ExternalBuffers(&buffers), missing_name: Cell::default() };
    // Without a signature, a TFLite model has the tensor names that tfjs-tflite shows.
    let options = LoadOptions { signature: String::new(), ..LoadOptions::default() };
    let model = match path {
        // A wasm module has no file system, so it leaves out the importers of the formats that require one.
        #[cfg(not(target_arch = "wasm32"))]
        Some(path) => Model::open_with(runtime, path.as_ref(), (!buffers.is_empty()).then_some(&files), &options),
        _ => Model::from_chunks(runtime, chunks, &files, &options),
    };
    match files.missing_name.take() {
        Some(name) => Ok(LoadResult::MissingFile(name)),
        None => Ok(LoadResult::Loaded(model.map_err(to_core_error)?.into())),
    }
}

/// Decodes a `request` of a count and one attribute, and returns that attribute if it is a string.
fn decode_text(request: &[f64]) -> Result<Option<String>> {
    let mut reader = RequestReader(request);
    reader.read_usize()?;
    Ok(if let Attr::Text(text) = reader.read_attr()? { Some(text) } else { None })
}

impl Session {
    /// Applies `change` to the upload. After a failure no load follows, so the whole upload is dropped.
    fn update_upload(&mut self, change: impl FnOnce(&mut ModelUpload) -> Result<()>) -> Result<()> {
        let mut upload = std::mem::take(&mut self.models.upload);
        change(&mut upload).map(|()| self.models.upload = upload)
    }

    pub(super) fn add_external_file(&mut self, request: &[f64], contents: &mut dyn TypedArray) -> Result<()> {
        self.update_upload(|upload| {
            upload.external_files.push((decode_text(request)?.unwrap_or_default(), contents.copy_to_vec()?));
            Ok(())
        })
    }

    pub(super) fn add_file_chunk(&mut self, contents: &mut dyn TypedArray) -> Result<()> {
        self.update_upload(|upload| contents.copy_to_vec().map(|chunk| upload.chunks.push(chunk)))
    }

    pub(super) fn create_load_task(&mut self, request: &[f64]) -> Result<Handle> {
        let (upload, runtime) = (std::mem::take(&mut self.models.upload), self.get_model_runtime());
        let path = decode_text(request)?;
        let load = move || load_model(&runtime, path.as_deref(), upload);
        Ok(self.insert_task(ModelTask::new(load, Session::encode_load_result)))
    }

    fn encode_load_result(&mut self, result: LoadResult) -> Result<()> {
        match result {
            LoadResult::Loaded(model) => {
                let handle = self.insert_model(*model)?;
                self.set_response([handle.into()]);
            }
            LoadResult::MissingFile(name) => {
                let code_units = name.encode_utf16().map(f64::from);
                self.set_response([-1.0, code_units.clone().count() as f64].into_iter().chain(code_units));
            }
        }
        Ok(())
    }
}

fn describe_tensor(summary: &Summary, spec: &TensorSpec) -> serde_json::Value {
    let get_dim_name = |axis: usize| summary.dim_names.get(&spec.name)?.get(axis)?.as_deref();
    let describe_dim = |(axis, dim): (usize, &Option<usize>)| match dim {
        Some(size) => json!(size),
        None => json!(get_dim_name(axis).unwrap_or_default()),
    };
    let shape = spec.shape.as_ref().map(|dims| Vec::from_iter(dims.iter().enumerate().map(describe_dim)));
    json!({ "name": spec.name, "dtype": spec.dtype.map(|dtype| dtype.name()), "shape": shape })
}

/// Returns the JSON of the `ModelSummary` of `js/models/session.ts`.
pub(super) fn describe_model(model: &Model) -> String {
    let summary = model.summary();
    let [inputs, outputs] = [&summary.inputs, &summary.outputs]
        .map(|specs| Vec::from_iter(specs.iter().map(|spec| describe_tensor(summary, spec))));
    let format = format!("{:?}", summary.format);
    json!({ "format": format, "isStateful": model.is_stateful(), "inputs": inputs, "outputs": outputs }).to_string()
}
