//! `tenrec inspect`.

use crate::{ModelArgs, text};
use anyhow::Result;
use clap::Args;
use serde_json::{Value as Json, json};
use std::cmp::Reverse;
use std::io::Write;
use tenrec::{DType, Format, Model, Summary, Tensor, TensorSpec};

#[derive(Args)]
pub struct InspectCommand {
    #[command(flatten)]
    model_args: ModelArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl InspectCommand {
    /// Fails, after printing, if the model has an unsupported op or layer.
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let mut summary =
            Model::inspect(&self.model_args.model, &self.model_args.device, &self.model_args.get_load_options())?;
        if summary.format == Format::Layers {
            summary.outputs = self.infer_outputs().unwrap_or(summary.outputs);
        }
        if self.json { writeln!(out, "{:#}", summary_to_json(&summary)) } else { print_summary(out, &summary) }?;
        match Vec::from_iter(summary.unsupported) {
            names if names.is_empty() => Ok(()),
            names => Err(tenrec::Error::Unsupported(names).into()),
        }
    }

    /// A layers model does not declare its output shapes. If only the batch size is dynamic, one run determines them.
    fn infer_outputs(&self) -> Option<Vec<TensorSpec>> {
        let model = self.model_args.load().ok()?;
        let create_sample =
            |spec: &TensorSpec| Tensor::zeros(&crate::bench::get_single_sample_shape(spec)?, spec.dtype?).ok();
        let inputs = model.inputs().iter().map(create_sample).collect::<Option<Vec<_>>>()?;
        let convert_spec = |(spec, output): (&TensorSpec, Tensor)| {
            let shape = output.shape().iter().enumerate().map(|(axis, &dim)| (axis > 0).then_some(dim));
            TensorSpec { name: spec.name.clone(), dtype: Some(output.dtype()), shape: Some(shape.collect()) }
        };
        Some(model.outputs().iter().zip(model.run(&Vec::from_iter(&inputs)).ok()?).map(convert_spec).collect())
    }
}

/// Returns the JSON value and the display name of `format`.
fn get_format_names(format: Format) -> [&'static str; 2] {
    match format {
        Format::Tflite => ["tflite", "TFLite model"],
        Format::Graph => ["graph", "TF.js graph model"],
        Format::Layers => ["layers", "TF.js layers model"],
        Format::SavedModel => ["saved_model", "TensorFlow SavedModel"],
        Format::Onnx => ["onnx", "ONNX model"],
    }
}

fn summary_to_json(summary: &Summary) -> Json {
    let convert_spec =
        |spec: &TensorSpec| json!({ "name": spec.name, "dtype": spec.dtype.map(DType::name), "shape": spec.shape });
    json!({
        "format": get_format_names(summary.format)[0],
        "inputs": Json::from_iter(summary.inputs.iter().map(convert_spec)),
        "outputs": Json::from_iter(summary.outputs.iter().map(convert_spec)),
        "weights": summary.weights,
        "parameters": summary.parameters,
        "ops": summary.ops,
        "unsupported": summary.unsupported,
    })
}

fn print_summary(out: &mut impl Write, summary: &Summary) -> std::io::Result<()> {
    writeln!(out, "{}", get_format_names(summary.format)[1])?;
    for (title, specs) in [("Inputs", &summary.inputs), ("Outputs", &summary.outputs)] {
        writeln!(out, "{title}")?;
        text::write_table(out, specs.iter().map(|spec| [spec.name.clone(), spec.to_string()]))?;
    }
    let megabytes = summary.parameters as f64 * 4e-6;
    writeln!(
        out,
        "Weights\n  {} tensors, {} parameters, {megabytes:.1} MB in memory",
        summary.weights, summary.parameters
    )?;
    writeln!(out, "{}", if summary.format == Format::Layers { "Layers" } else { "Ops" })?;
    let mut ops = Vec::from_iter(&summary.ops);
    ops.sort_by_key(|&(_, &count)| Reverse(count));
    let get_note = |op| if summary.unsupported.contains(op) { "unsupported" } else { "" };
    text::write_table(out, ops.into_iter().map(|(op, count)| [op.clone(), count.to_string(), get_note(op).into()]))
}
