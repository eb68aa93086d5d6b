//! The `tenrec` command.

mod bench;
mod input_args;
mod input_file;
mod inspect;
mod number;
mod output_files;
mod run;
mod summary;
mod text;

use clap::{Args, Parser};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use tenrec::{Device, LoadOptions, Model};

/// Runs ONNX, TFLite, Keras 3 and TF.js models and TensorFlow SavedModels.
#[derive(Parser)]
#[command(name = "tenrec", version)]
enum Command {
    /// Run a model on .npy files, JSON or images
    Run(run::RunCommand),
    /// Show a model's inputs, outputs, weights and ops, and any that are unsupported
    Inspect(inspect::InspectCommand),
    /// Time a model, and each step of its plan
    Bench(bench::BenchCommand),
}

/// The arguments that select a model and a device.
#[derive(Args)]
struct ModelArgs {
    /// An .onnx, .tflite, .keras or .h5 file; or a model.json, a saved_model.pb, or a directory that has one
    model: PathBuf,
    /// The signature of a SavedModel or a TFLite model
    #[arg(long, value_name = "NAME", default_value_t = LoadOptions::default().signature)]
    signature: String,
    /// The tags of the graph in a SavedModel; "" selects the graph that has none
    #[arg(long, value_name = "TAG,...", value_delimiter = ',', default_values_t = LoadOptions::default().tags)]
    tags: Vec<String>,
    /// Compute only this output, node, tensor or layer; may be repeated
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    /// The device to run on: cpu or gpu
    #[arg(long, default_value = "cpu")]
    device: Device,
}

impl ModelArgs {
    fn get_load_options(&self) -> LoadOptions {
        let tags = self.tags.iter().filter(|tag| !tag.is_empty()).cloned().collect();
        LoadOptions { tags, signature: self.signature.clone(), outputs: self.fetch.clone() }
    }

    fn load(&self) -> tenrec::Result<Model> {
        Model::load_with(&self.model, &self.device, &self.get_load_options())
    }
}

fn main() -> ExitCode {
    let out = &mut io::stdout().lock();
    let result = match Command::parse() {
        Command::Run(command) => command.execute(out),
        Command::Inspect(command) => command.execute(out),
        Command::Bench(command) => command.execute(out),
    };
    match result {
        // A reader such as `head` may close the pipe early.
        Err(error)
            if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) =>
        {
            _ = writeln!(io::stderr(), "error: {}", text::escape_unprintable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
