//! Loading and running models.

use crate::device::Device;
use crate::tensor::Tensor;
use std::collections::BTreeMap;
use std::path::Path;
use tenrec_model::{Error, ExternalBuffers, LoadOptions, ReplayFallback, Result, Summary, TensorSpec};

/// An ONNX, TFLite, Keras 3 or TF.js model, or a signature of a TensorFlow SavedModel.
///
/// The first run with some input shapes plans the work, and later ones replay the plan. Any number
/// of threads may run it at once.
pub struct Model {
    inner: tenrec_model::Model,
    device: Device,
}

impl Model {
    /// Loads a model file, or a directory with a `model.json` or a `saved_model.pb`, on [`Device::cpu`]. The format of
    /// a file is detected from its contents.
    pub fn load(path: impl AsRef<Path>) -> Result<Model> {
        Model::load_with(path, &Device::cpu()?, &LoadOptions::default())
    }

    /// Like [`Model::load`], with a choice of device, signature and outputs.
    pub fn load_with(path: impl AsRef<Path>, device: &Device, options: &LoadOptions) -> Result<Model> {
        Model::new(tenrec_model::Model::open(&device.runtime, path.as_ref(), options)?, device)
    }

    /// Loads the contents of a model that is one file, such as a `.tflite`, `.onnx` or `.keras`, on [`Device::cpu`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Model> {
        Model::from_bytes_with(bytes, &Device::cpu()?, &LoadOptions::default())
    }

    /// Like [`Model::from_bytes`], with a choice of device, signature and outputs.
    pub fn from_bytes_with(bytes: &[u8], device: &Device, options: &LoadOptions) -> Result<Model> {
        Model::new(tenrec_model::Model::from_bytes(&device.runtime, bytes, &ExternalBuffers(&[]), options)?, device)
    }

    fn new(inner: tenrec_model::Model, device: &Device) -> Result<Model> {
        inner.check_supported()?;
        Ok(Model { inner, device: device.clone() })
    }

    /// Describes a model, even one that needs unsupported ops or layers.
    pub fn inspect(path: impl AsRef<Path>, device: &Device, options: &LoadOptions) -> Result<Summary> {
        Ok(tenrec_model::Model::open(&device.runtime, path.as_ref(), options)?.summary().clone())
    }

    /// Its format, inputs, outputs and ops.
    pub fn summary(&self) -> &Summary {
        self.inner.summary()
    }

    /// Its inputs, in the order that [`Model::run`] takes them.
    pub fn inputs(&self) -> &[TensorSpec] {
        &self.summary().inputs
    }

    /// Its outputs, in the order that [`Model::run`] returns them.
    pub fn outputs(&self) -> &[TensorSpec] {
        &self.summary().outputs
    }

    /// Returns why the last run did not replay one plan from start to end, or `None` if it did or there was no run.
    pub fn get_replay_fallback(&self) -> Option<ReplayFallback> {
        self.inner.get_replay_fallback()
    }

    /// Computes the outputs. An input may have another width than its [spec](Model::inputs), such as float64 for float32.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let values = self.inner.run(&Vec::from_iter(inputs.iter().map(|input| input.value.clone())))?;
        let outputs = Vec::from_iter(values.into_iter().map(|value| self.device.wrap_value(value)));
        outputs.iter().try_for_each(Tensor::compute)?;
        Ok(outputs)
    }

    /// Like [`Model::run`], with the inputs and the outputs by name.
    pub fn run_named(&self, inputs: &[(&str, &Tensor)]) -> Result<BTreeMap<String, Tensor>> {
        let find_input =
            |spec: &TensorSpec| inputs.iter().find(|(name, _)| *name == spec.name).map(|&(_, input)| input);
        let ordered: Option<Vec<_>> = self.inputs().iter().map(find_input).collect();
        let Some(ordered) = ordered.filter(|ordered| ordered.len() == inputs.len()) else {
            let actual = Vec::from_iter(inputs.iter().map(|(name, _)| name));
            let expected = Vec::from_iter(self.inputs().iter().map(|spec| &spec.name));
            return Err(Error::Input(format!("expected the inputs {expected:?}, got {actual:?}")));
        };
        Ok(self.outputs().iter().map(|spec| spec.name.clone()).zip(self.run(&ordered)?).collect())
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.summary().fmt(f)
    }
}
