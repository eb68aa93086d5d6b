//! Translates the config of one layer key by key. A key that is not consumed is rejected, unless it is null or false.

use super::operation::is_listed;
use super::serialization::parse_integers;
use super::tensor::LayerDType;
use super::weights::VariableLocation;
use crate::import::activations::find_activation;
use crate::import::json::{Json, get_entries, get_string};
use crate::import::layers::{KERAS_CLASS_PREFIX, TRAINING_KEY_SUFFIXES};
use serde_json::{Map, json};
use tenrec_core::{Error, Result, invalid, unsupported};

/// The maximum number of characters of a value that a message shows.
const MAX_DISPLAYED_CHARACTERS: usize = 200;
/// The activations that TF.js computes as Keras 3 does.
const TFJS_ACTIVATIONS: &str = "linear relu relu6 selu sigmoid softplus softsign tanh softmax log_softmax gelu mish";
/// The initializers that TF.js has under the same name and config.
const TFJS_INITIALIZERS: &str = "Zeros Ones RandomUniform RandomNormal TruncatedNormal GlorotUniform GlorotNormal \
    HeUniform HeNormal Orthogonal Identity";

/// Returns the name in a layers model of Keras 3's activation `name`.
pub fn translate_activation(name: &str) -> Option<String> {
    let translated = match name {
        _ if is_listed(TFJS_ACTIVATIONS, name) => name.into(),
        "silu" | "swish" => "swish".into(),
        "hard_swish" => "keras_hard_silu".into(),
        "celu" => "keras_elu".into(),
        _ => format!("keras_{name}"),
    };
    find_activation(&translated).and(Some(translated))
}

/// A weight of a translated layer.
pub struct Variable {
    /// Its name within the translated layer.
    pub name: String,
    pub location: VariableLocation,
    /// Whether it is `trainable`, and its `initializer`, `regularizer` and `constraint`.
    pub options: Json,
}

pub struct LayerSpec {
    pub class: String,
    /// Whether TF.js lacks the class or computes something else under its name, so that it gets the Keras prefix.
    pub is_extension: bool,
    /// The keys of Keras's config that have not been consumed.
    source: Map<String, Json>,
    /// The translated config, which is an object.
    pub config: Json,
    pub variables: Vec<Variable>,
    /// A setting that affects only training and is not implemented, so that training must fail.
    pub untrainable_setting: Option<String>,
}

impl LayerSpec {
    /// Parses the entry `json` of an operation or a layer, and consumes only its name.
    pub fn parse(json: &Json) -> Result<LayerSpec> {
        let entries = get_entries(&json["config"]).filter(|(key, _)| *key != "name");
        Ok(LayerSpec {
            class: get_string(json, "class_name")?.into(),
            is_extension: false,
            source: entries.map(|(key, value)| (key.clone(), value.clone())).collect(),
            config: json!({}),
            variables: Vec::new(),
            untrainable_setting: None,
        })
    }

    /// Consumes the keys that any of Keras's layers may have.
    pub fn translate_common_keys(&mut self) -> Result<()> {
        self.keep("trainable");
        // TF.js repeats the same numbers on each call if it has a seed.
        self.ignore("seed autocast");
        self.check_dtype_policy()?;
        if !self.take("activity_regularizer").is_null() {
            self.untrainable_setting = Some("activity_regularizer".into());
        }
        let is_training_key = |key: &&String| TRAINING_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
        for key in Vec::from_iter(self.source.keys().filter(is_training_key).cloned()) {
            let value = self.take(&key);
            match translate_training_object(&value) {
                Some(translated) => self.set(&key, translated),
                // The stored weights replace the initial ones.
                None if value.is_null() || key.ends_with("_initializer") => {}
                None => self.untrainable_setting = Some(format!("{key} = {}", value["class_name"])),
            }
        }
        Ok(())
    }

    /// Accepts the float policies, which are all computed in float32.
    pub fn check_dtype_policy(&mut self) -> Result<()> {
        let policy = self.take("dtype");
        let name = policy.as_str().or(policy["config"]["name"].as_str()).map(|name| name.trim_start_matches("mixed_"));
        let is_float = LayerDType::parse(&name.into()).is_ok_and(|dtype| dtype == LayerDType::Float32);
        let is_quantized = policy.is_object() && name.is_none();
        if is_float && !is_quantized { Ok(()) } else { Err(create_unsupported_error("dtype", &policy)) }
    }

    /// Returns the value of `key` in Keras's config, if it has not been consumed.
    pub fn peek(&self, key: &str) -> &Json {
        self.source.get(key).unwrap_or(&Json::Null)
    }

    pub fn take(&mut self, key: &str) -> Json {
        self.source.shift_remove(key).unwrap_or_default()
    }

    /// Consumes one integer or a list, and returns `None` for null.
    pub fn take_integers(&mut self, key: &str) -> Result<Option<Vec<i64>>> {
        let value = self.take(key);
        let parse = || parse_integers(&value).ok_or_else(|| invalid!("expected integers for {key}"));
        (!value.is_null()).then(parse).transpose()
    }

    pub fn take_integer(&mut self, key: &str) -> Result<i64> {
        match self.take_integers(key)?.as_deref() {
            Some(&[value]) => Ok(value),
            _ => Err(invalid!("expected an integer for {key}")),
        }
    }

    /// Sets `key` in the translated config, unless `value` is null.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        let value = value.into();
        if !value.is_null() {
            self.config[key] = value;
        }
    }

    /// Copies `keys`, which are separated by spaces, to the translated config.
    pub fn keep(&mut self, keys: &str) {
        keys.split_whitespace().for_each(|key| self.rename(key, key));
    }

    pub fn rename(&mut self, key: &str, new_key: &str) {
        let value = self.take(key);
        self.set(new_key, value);
    }

    /// Consumes `keys`, which must not be able to change a result.
    pub fn ignore(&mut self, keys: &str) {
        keys.split(' ').for_each(|key| _ = self.take(key));
    }

    /// Copies all remaining keys.
    pub fn keep_remaining(&mut self) {
        std::mem::take(&mut self.source).into_iter().for_each(|(key, value)| self.config[key] = value);
    }

    /// Copies the string `key`, which must be among `choices`. They are separated by spaces, and the first is the
    /// default.
    pub fn keep_choice(&mut self, key: &str, choices: &'static str) -> Result<&'static str> {
        let value = self.take(key);
        let choice = choices.split(' ').find(|&choice| value.is_null() || value == choice);
        let choice = choice.ok_or_else(|| create_unsupported_error(key, &value))?;
        self.set(key, choice);
        Ok(choice)
    }

    /// Copies `data_format`, and returns whether the channels are first.
    pub fn keep_data_format(&mut self) -> Result<bool> {
        Ok(self.keep_choice("data_format", "channels_last channels_first")? == "channels_first")
    }

    /// Consumes `key`, and rejects any value but null and `default`.
    pub fn require_default(&mut self, key: &str, default: impl Into<Json>) -> Result<()> {
        let value = self.take(key);
        if value.is_null() || value == default.into() { Ok(()) } else { Err(create_unsupported_error(key, &value)) }
    }

    pub fn keep_activation(&mut self, key: &str, default: &str) -> Result<()> {
        let value = self.take(key);
        let name = if value.is_null() { Some(default) } else { value.as_str() };
        self.set(key, name.and_then(translate_activation).ok_or_else(|| create_unsupported_error(key, &value))?);
        Ok(())
    }

    /// Copies the flag `key`, which is true by default, and returns it.
    pub fn keep_enabled(&mut self, key: &str) -> bool {
        let is_enabled = self.take(key) != false;
        self.set(key, is_enabled);
        is_enabled
    }

    /// Adds the layer's next trainable variable, which Keras calls `name`.
    pub fn add_variable(&mut self, name: &'static str) -> &mut Variable {
        let mut options = json!({ "trainable": true });
        for suffix in TRAINING_KEY_SUFFIXES {
            // The keys of `recurrent_kernel`, for example, start with `recurrent`.
            if let Some(value) = self.config.get(format!("{}{suffix}", name.trim_end_matches("_kernel"))) {
                options[&suffix[1..]] = value.clone();
            }
        }
        let location = VariableLocation { index: self.variables.len(), name, ..Default::default() };
        self.variables.push_mut(Variable { name: name.into(), location, options })
    }

    /// Adds the variable `name` if the flag `key` is enabled.
    pub fn add_variable_if(&mut self, key: &str, name: &'static str) {
        if self.keep_enabled(key) {
            self.add_variable(name);
        }
    }

    /// Adds variables that no optimizer updates.
    pub fn add_statistics(&mut self, names: &[&'static str]) {
        names.iter().for_each(|name| self.add_variable(name).options["trainable"] = false.into());
    }

    /// Returns the translated class and config, or rejects a key that has not been consumed.
    pub fn finish(&self) -> Result<(String, Json)> {
        if let Some((key, value)) = self.source.iter().find(|(_, value)| !value.is_null() && **value != false) {
            return Err(create_unsupported_error(key, value));
        }
        if !self.is_extension {
            return Ok((self.class.clone(), self.config.clone()));
        }
        // The options of each variable have the training keys.
        let is_setting = |(key, _): &(&String, _)| !TRAINING_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix));
        let settings = get_entries(&self.config).filter(is_setting).map(|(key, value)| (key.clone(), value.clone()));
        Ok((format!("{KERAS_CLASS_PREFIX}{}", self.class), Json::Object(settings.collect())))
    }
}

pub fn create_unsupported_error(key: &str, value: &Json) -> Error {
    unsupported!("{} = {:.MAX_DISPLAYED_CHARACTERS$} is not supported", key.escape_debug(), value.to_string())
}

/// Returns TF.js's form of an initializer, a regularizer or a constraint, if it has one.
fn translate_training_object(json: &Json) -> Option<Json> {
    let (class, source) = (json["class_name"].as_str()?, &json["config"]);
    let get_factor = |key: &str| source[key].as_f64().unwrap_or_default();
    let (class, config) = match class {
        "L1" | "L2" | "L1L2" => ("L1L2", json!({ "l1": get_factor("l1"), "l2": get_factor("l2") })),
        _ if is_listed(TFJS_INITIALIZERS, class) || is_listed("MaxNorm MinMaxNorm NonNeg UnitNorm", class) => {
            let entries = get_entries(source).filter(|(key, value)| *key != "seed" && !value.is_null());
            (class, Json::Object(entries.map(|(key, value)| (key.clone(), value.clone())).collect()))
        }
        _ => return None,
    };
    Some(json!({ "class_name": class, "config": config }))
}
