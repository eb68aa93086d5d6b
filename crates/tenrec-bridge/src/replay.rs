//! Records a call from JavaScript, and replays it.

use crate::argument_buffer::RequestReader;
use crate::call_types::Response;
use crate::session::{Handle, Session};
use tenrec_core::{Result, invalid};
use tenrec_engine::Recording;

impl Session {
    pub(crate) fn get_recording(&self, recording: Handle) -> Result<&Recording> {
        self.recordings.get(recording as usize).ok_or_else(|| invalid!("the recording is disposed"))
    }

    pub(crate) fn record_parameter(&mut self, tensor: Handle, is_weight: bool) -> Result<Handle> {
        let value = self.get_value(tensor)?.clone();
        let placeholder = self.recorder.get_or_insert_default().add_parameter(&self.engine, &value, is_weight);
        Ok(self.insert_value(placeholder))
    }

    pub(crate) fn finish_recording(&mut self, request: &[f64]) -> Result<Option<Handle>> {
        let recorder = self.recorder.take().unwrap_or_default();
        let recording = recorder.finish(&self.engine, &self.decode_tensors(&mut RequestReader(request))?)?;
        Ok(recording.map(|recording| self.recordings.insert(recording) as Handle))
    }

    pub(crate) fn replay(&mut self, recording: Handle, request: &[f64]) -> Result<Response> {
        let outputs = self.get_recording(recording)?.replay(&self.engine, self.decode_handles(request)?)?;
        self.encode_outputs(outputs, &[]);
        Ok(Response)
    }
}
