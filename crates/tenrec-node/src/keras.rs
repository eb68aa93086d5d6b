//! The translation of Keras models. `js/keras/translation.ts` describes it.

use crate::context::catch_errors;
use crate::session::NodeSession;
use napi::Result;
use napi::bindgen_prelude::Uint8Array;
use napi_derive::napi;

#[napi]
impl NodeSession {
    #[napi]
    pub fn translate_keras(&self, bytes: &[u8]) -> Result<(String, Uint8Array)> {
        catch_errors(|| tenrec_model::translate_keras(bytes)).map(|(json, weight_data)| (json, weight_data.into()))
    }
}
