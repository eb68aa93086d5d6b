//! Runs a model on tensors of its session.

use super::task::ModelTask;
use super::to_core_error;
use crate::argument_buffer::RequestReader;
use crate::call_types::Response;
use crate::session::{Handle, Session};
use tenrec_core::{DType, Result};
use tenrec_engine::Value;

impl Session {
    /// Decodes a `request` of a count and that many tensors, and schedules them, so that any thread can compute them.
    fn schedule_inputs(&self, request: &[f64]) -> Result<Vec<Value>> {
        let inputs = self.decode_tensors(&mut RequestReader(request))?;
        self.engine.schedule_all(&inputs)?;
        Ok(inputs)
    }

    pub(super) fn run_model(&mut self, model: Handle, request: &[f64]) -> Result<Response> {
        let (inputs, runtime) = (self.schedule_inputs(request)?, self.get_model_runtime());
        inputs.iter().for_each(|input| runtime.notify_import(input));
        let outputs = self.get_model(model)?.run_for_tfjs(&inputs).map_err(to_core_error)?;
        self.encode_outputs(outputs, &[]);
        Ok(Response)
    }

    pub(super) fn create_run_task(&mut self, model: Handle, uses_tfjs_dtypes: bool, request: &[f64]) -> Result<Handle> {
        let (model, runtime) = (self.get_model(model)?.clone(), self.get_model_runtime());
        let inputs = self.schedule_inputs(request)?;
        let compute_outputs = move || {
            let outputs = if uses_tfjs_dtypes { model.run_for_tfjs(&inputs) } else { model.run(&inputs) };
            let outputs = outputs.map_err(to_core_error)?;
            drop(inputs);
            let mut numeric_outputs = outputs.iter().filter(|output| output.dtype() != DType::String);
            runtime.evaluate_all(numeric_outputs.clone())?;
            // This raises the error of a failed output. A GPU's outputs stay on the device.
            numeric_outputs.try_for_each(|output| runtime.evaluate(output).map(drop))?;
            Ok(outputs)
        };
        let task = ModelTask::new(compute_outputs, |session, outputs| {
            session.encode_outputs(outputs, &[]);
            Ok(())
        });
        Ok(self.insert_task(task))
    }
}
