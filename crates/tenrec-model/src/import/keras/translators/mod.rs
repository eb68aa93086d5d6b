//! The translation of each of Keras's layer and operation classes.

mod attention;
mod augmentation;
mod core_layers;
mod merge;
mod operations;
mod recurrent;
mod spatial;

pub use operations::find_translator as find_operation_translator;

use super::call::CallTranslator;
use super::operation::is_listed;

pub fn find_layer_translator(class: &str) -> Option<CallTranslator> {
    let families = [
        attention::find_translator,
        augmentation::find_translator,
        core_layers::find_translator,
        merge::find_translator,
        recurrent::find_translator,
        spatial::find_translator,
    ];
    families.iter().find_map(|find| find(class))
}

/// Returns the default of the parameter `training` in the call of `class`, if it is not `None`.
pub fn get_default_training(class: &str) -> Option<bool> {
    match class {
        _ if is_listed(augmentation::NOISE_CLASSES, class) => Some(false),
        "SimpleRNN" | "GRU" | "LSTM" | "RNN" | "ConvLSTM2D" | "Attention" | "AdditiveAttention" => Some(false),
        "Resizing" | "CenterCrop" => Some(true),
        "StochasticDepth" => None,
        _ => augmentation::find_translator(class).map(|_| true),
    }
}
