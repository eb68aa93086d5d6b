//! A loaded model of any format.

use crate::conversion::{convert_checked, to_tfjs_dtype};
use crate::error::{Error, Result, add_location};
use crate::executor::{GraphExecutor, ReplayFallback};
use crate::runtime::Runtime;
use crate::summary::{Format, Summary, TensorSpec};
use std::sync::Arc;
use tenrec_core::DType;
use tenrec_engine::Value;

/// A compiled model. Any number of threads may run it at once.
pub struct Model {
    executor: GraphExecutor,
    summary: Summary,
}

impl Model {
    pub(crate) fn new(executor: GraphExecutor, summary: Summary) -> Model {
        Model { executor, summary }
    }

    /// Returns the same model on another `runtime`, such as that of a GPU. The two share their weights and variables.
    pub fn with_runtime(&self, runtime: &Arc<Runtime>) -> Model {
        Model::new(self.executor.with_runtime(runtime.clone()), self.summary.clone())
    }

    /// Its inputs, outputs, weights and ops.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Returns [`Error::Unsupported`] if it uses an op, a layer or an attribute that Tenrec does not implement.
    pub fn check_supported(&self) -> Result<()> {
        let names = &self.summary.unsupported;
        if names.is_empty() { Ok(()) } else { Err(Error::Unsupported(names.iter().cloned().collect())) }
    }

    /// Whether a run modifies a variable or a table.
    pub fn is_stateful(&self) -> bool {
        self.executor.has_mutation()
    }

    /// Returns why the last run did not replay one plan from start to end, or `None` if it did or there was no run.
    pub fn get_replay_fallback(&self) -> Option<ReplayFallback> {
        self.executor.get_replay_fallback()
    }

    /// Returns the outputs for `inputs`, both in the order of the [`Summary`]. The outputs may not be computed yet.
    ///
    /// An input may have any float dtype if the model declares a float, and likewise for integers. As in TensorFlow,
    /// a SavedModel accepts any shapes that its ops accept.
    pub fn run(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        self.check_supported()?;
        let specs = &self.summary.inputs;
        if inputs.len() != specs.len() {
            let names = Vec::from_iter(specs.iter().map(|spec| &spec.name));
            return Err(Error::Input(format!("expected the inputs {names:?}, got {} inputs", inputs.len())));
        }
        let converted = specs.iter().zip(inputs).map(|(spec, input)| self.convert_input(spec, input));
        self.run_converted(&converted.collect::<Result<Vec<_>>>()?).map_err(|cause| {
            match specs.iter().zip(inputs).find(|(spec, input)| !spec.admits(input.shape())) {
                Some((spec, input)) => Error::Input(format!("{}: {cause}", describe_mismatch(spec, input))),
                None => cause,
            }
        })
    }

    /// Like [`Model::run`], for `inputs` that have the declared dtypes.
    fn run_converted(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        let outputs = self.executor.run(inputs)?;
        let check_output = |(output, spec): (tenrec_core::Result<Value>, &TensorSpec)| {
            Ok(output.map_err(|cause| add_location(format_args!("output {:?}", spec.name), cause))?)
        };
        outputs.into_iter().zip(&self.summary.outputs).map(check_output).collect()
    }

    /// Like [`Model::run`], with each output [converted](convert_checked) to one of TF.js's five dtypes.
    pub fn run_for_tfjs(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        let convert_output = |x: &Value| Ok(convert_checked(self.executor.runtime(), x, to_tfjs_dtype(x.dtype()))?);
        self.run(inputs)?.iter().map(convert_output).collect()
    }

    /// Converts `input` to the dtype of `spec`.
    fn convert_input(&self, spec: &TensorSpec, input: &Value) -> Result<Value> {
        let (format, runtime) = (self.summary.format, self.executor.runtime());
        let dtypes = [spec.dtype.unwrap_or(input.dtype()), input.dtype()];
        let is_same_kind = to_tfjs_dtype(dtypes[0]) == to_tfjs_dtype(dtypes[1]);
        let converts_any_kind = match format {
            // As in TF.js.
            Format::Layers => !dtypes.contains(&DType::String),
            // As in tfjs-node.
            Format::SavedModel => matches!(dtypes[0], DType::Uint8 | DType::Int64) && dtypes[1].is_real(),
            _ => false,
        };
        if !(is_same_kind || converts_any_kind) || !(format == Format::SavedModel || spec.admits(input.shape())) {
            return Err(Error::Input(describe_mismatch(spec, input)));
        }
        // A TF.js graph has only TF.js's dtypes, even where it declares none.
        let dtype = if format == Format::Graph { to_tfjs_dtype(dtypes[0]) } else { dtypes[0] };
        Ok(convert_checked(runtime, input, dtype)?)
    }
}

fn describe_mismatch(spec: &TensorSpec, input: &Value) -> String {
    format!("expected {spec} for input {:?}, got {input:?}", spec.name)
}
