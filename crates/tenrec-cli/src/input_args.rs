//! The arguments that assign files to the inputs of a model.

use crate::input_file::{self, PixelRange};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use tenrec::{DType, Tensor, TensorSpec};

#[derive(Args)]
pub struct InputArgs {
    /// A .npy file, JSON or an image for an input; each further file adds a run. One input needs no NAME=
    #[arg(short, long, value_name = "NAME=FILE", num_args = 1..)]
    input: Vec<OsString>,
    /// The values that an image's black and white are mapped to [default: 0,255; for int8: -128,127]
    #[arg(long, value_name = "LOW,HIGH", value_parser = parse_range, allow_hyphen_values = true)]
    range: Option<PixelRange>,
}

fn parse_range(text: &str) -> Result<PixelRange, &'static str> {
    let parse_number = |text: &str| text.trim().parse().ok().filter(|number: &f32| number.is_finite());
    let bounds = text.split_once(',').and_then(|(low, high)| Some([parse_number(low)?, parse_number(high)?]));
    bounds.ok_or("expected two numbers, such as 0,1")
}

/// Splits an `argument` of the form `NAME=VALUE` into the index of `NAME` in `specs` and `VALUE`.
pub fn split_input_name<'a>(specs: &[TensorSpec], argument: &'a str) -> Option<(usize, &'a str)> {
    specs
        .iter()
        .enumerate()
        .find_map(|(index, spec)| Some((index, argument.strip_prefix(&spec.name)?.strip_prefix('=')?)))
}

pub fn list_names(specs: &[TensorSpec]) -> Vec<&str> {
    specs.iter().map(|spec| spec.name.as_str()).collect()
}

impl InputArgs {
    /// Returns the files of each of `specs`. A file without `NAME=` belongs to the same input as the previous file.
    pub fn group_files(&self, specs: &[TensorSpec]) -> Result<Vec<Vec<PathBuf>>> {
        let (mut files, mut current_index) = (vec![Vec::new(); specs.len()], (specs.len() == 1).then_some(0));
        for argument in &self.input {
            let text = argument.to_string_lossy();
            let file = match (split_input_name(specs, argument.to_str().unwrap_or_default()), text.split_once('=')) {
                (Some((index, file)), _) => {
                    current_index = Some(index);
                    OsStr::new(file)
                }
                (None, Some((name, _))) if !Path::new(argument).exists() => {
                    bail!("the model has no input {name:?}, only {:?}", list_names(specs))
                }
                (None, _) => argument,
            };
            let index = current_index.with_context(|| {
                format!("expected NAME=FILE with a NAME out of {:?}, got {text:?}", list_names(specs))
            })?;
            files[index].extend((!file.is_empty()).then(|| file.into()));
        }
        Ok(files)
    }

    /// Reads `file` as the input `spec`, and checks its shape.
    pub fn read_input(&self, file: &Path, spec: &TensorSpec) -> Result<Tensor> {
        let default_range = if spec.dtype == Some(DType::Int8) { [-128.0, 127.0] } else { [0.0, 255.0] };
        let tensor = input_file::read_tensor(file, spec, self.range.unwrap_or(default_range))?;
        ensure!(spec.admits(tensor.shape()), "{file:?}: input {:?}: expected {spec}, got {tensor:?}", spec.name);
        Ok(tensor)
    }
}
