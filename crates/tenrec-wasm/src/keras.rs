//! The translation of Keras models. `js/keras/translation.ts` describes it.

use crate::host::{ByteBuffer, run_export, send_bytes};

/// Receives a file of `size_bytes`, and sends the JSON of its translation and then the data of its weights.
#[unsafe(no_mangle)]
extern "C" fn keras_translate(size_bytes: usize) -> f64 {
    run_export(|| {
        let (json, weight_data) = tenrec_model::translate_keras(&ByteBuffer::receive(size_bytes)?)?;
        send_bytes(json.as_bytes());
        send_bytes(&weight_data);
        Ok(0.0)
    })
}
