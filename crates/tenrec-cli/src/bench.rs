//! `tenrec bench`.

use crate::input_args::{self, InputArgs};
use crate::{ModelArgs, text};
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value as Json, json};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tenrec::{DType, StepProfile, Tensor, TensorSpec};

/// Without `--runs`, timing continues for this duration and for at least [`MIN_RUNS`].
const DEFAULT_DURATION: Duration = Duration::from_secs(1);
const MIN_RUNS: usize = 5;
/// Each step's time is its minimum over this many profiled runs.
const PROFILED_RUNS: usize = 5;

#[derive(Args)]
pub struct BenchCommand {
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    input_args: InputArgs,
    /// The shape of the generated data for an input that has no file
    #[arg(long, value_name = "NAME=1,224,224,3")]
    shape: Vec<String>,
    /// The number of runs to time [default: as many as fit in one second]
    #[arg(long, value_name = "COUNT")]
    runs: Option<std::num::NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Returns the shape of `spec` with a batch size of 1, or `None` if any other dimension is dynamic.
pub fn get_single_sample_shape(spec: &TensorSpec) -> Option<Vec<usize>> {
    spec.shape.as_ref()?.iter().enumerate().map(|(axis, dim)| dim.or((axis == 0).then_some(1))).collect()
}

/// Parses a `--shape` argument into an index into `specs` and a shape.
fn parse_shape(specs: &[TensorSpec], argument: &str) -> Option<(usize, Vec<usize>)> {
    let (index, dims) = input_args::split_input_name(specs, argument).or((specs.len() == 1).then_some((0, argument)))?;
    Some((index, dims.split_terminator(',').map(|dim| dim.trim().parse().ok()).collect::<Option<_>>()?))
}

/// Generates floats that are uniform from 0 to 1, or integers that are 0 or 1, which are valid embedding indices.
fn generate_input(shape: &[usize], dtype: DType) -> Result<Tensor> {
    if dtype == DType::String {
        return Ok(Tensor::full(String::from("tenrec"), shape)?);
    }
    let zeros = Tensor::zeros(shape, DType::Float32)?;
    let noise =
        Vec::from_iter((0..zeros.size() as u32).map(|index| index.wrapping_mul(0x9e37_79b9) as f32 / u32::MAX as f32));
    let noise = Tensor::new(&noise, shape)?;
    Ok(if dtype.is_float() { noise } else { noise.round()? }.cast(dtype)?)
}

/// Calls `function`, and returns the elapsed milliseconds and its result.
fn measure_ms<T>(function: impl FnOnce() -> tenrec::Result<T>) -> Result<(f64, T)> {
    let (start, result) = (Instant::now(), function()?);
    Ok((start.elapsed().as_secs_f64() * 1e3, result))
}

impl BenchCommand {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let (load_ms, model) = measure_ms(|| self.model_args.load())?;
        let inputs = self.create_inputs(model.inputs())?;
        inputs.iter().try_for_each(Tensor::compute)?;
        let run = || model.run(&Vec::from_iter(&inputs)).and_then(|_| self.model_args.device.finish());
        let (first_run_ms, start, mut times) = (measure_ms(run)?.0, Instant::now(), Vec::new());
        while self
            .runs
            .map_or(times.len() < MIN_RUNS || start.elapsed() < DEFAULT_DURATION, |runs| times.len() < runs.get())
        {
            times.push(measure_ms(run)?.0);
        }
        times.sort_by(f64::total_cmp);
        let mut steps = self.model_args.device.profile(run)?.1;
        for _ in 1..PROFILED_RUNS {
            let next_steps = self.model_args.device.profile(run)?.1;
            let matching = steps.iter_mut().zip(next_steps).filter(|(best, step)| best.name == step.name);
            matching.for_each(|(best, step)| best.seconds = best.seconds.min(step.seconds));
        }
        let report = json!({
            "device": self.model_args.device.to_string(),
            "inputs": Json::from_iter(model.inputs().iter().zip(&inputs).map(|(spec, input)| (spec.name.clone(), input.shape()))),
            "loadMs": load_ms,
            "firstRunMs": first_run_ms,
            "runs": times.len(),
            "medianMs": times[times.len() / 2],
            "minMs": times[0],
            "p90Ms": times[times.len() * 9 / 10],
            "steps": Json::from_iter(steps.iter().map(step_to_json)),
        });
        Ok(if self.json { writeln!(out, "{report:#}") } else { print_report(out, &report) }?)
    }

    fn create_inputs(&self, specs: &[TensorSpec]) -> Result<Vec<Tensor>> {
        let mut shapes = Vec::from_iter(specs.iter().map(get_single_sample_shape));
        for argument in &self.shape {
            let format_error = || {
                format!(
                    "--shape: expected NAME=DIM,... with a NAME out of {:?}, got {argument:?}",
                    input_args::list_names(specs)
                )
            };
            let (index, shape) = parse_shape(specs, argument).with_context(format_error)?;
            shapes[index] = Some(shape);
        }
        let create_input = |((spec, files), shape): ((&TensorSpec, Vec<PathBuf>), Option<Vec<usize>>)| {
            ensure!(files.len() <= 1, "input {:?}: expected one file, got {}", spec.name, files.len());
            if let Some(file) = files.first() {
                return self.input_args.read_input(file, spec);
            }
            let shape = shape.with_context(|| format!("input {:?} is {spec}: pass --input or --shape", spec.name))?;
            generate_input(&shape, spec.dtype.unwrap_or(DType::Float32))
        };
        specs.iter().zip(self.input_args.group_files(specs)?).zip(shapes).map(create_input).collect()
    }
}

fn step_to_json(step: &StepProfile) -> Json {
    json!({ "name": step.name, "ms": step.seconds * 1e3, "gflops": step.gflops(), "gbps": step.gbps() })
}

fn print_report(out: &mut impl Write, report: &Json) -> std::io::Result<()> {
    let format_number = |json: &Json, digits: usize| format!("{:8.digits$}", json.as_f64().unwrap_or_default());
    let format_name = |json: &Json| json.as_str().unwrap_or_default().to_owned();
    let header = ["ms", "GFLOP/s", "GB/s"].map(|title| format!("{title:>8}"));
    let format_row = |step: &Json| {
        [
            format_number(&step["ms"], 3),
            format_number(&step["gflops"], 1),
            format_number(&step["gbps"], 1),
            format_name(&step["name"]),
        ]
    };
    let ([ms, gflops, gbps], steps) = (header, report["steps"].as_array().into_iter().flatten());
    text::write_table(out, [[ms, gflops, gbps, "step".into()]].into_iter().chain(steps.map(format_row)))?;
    writeln!(out, "\n{} runs on {}", report["runs"], format_name(&report["device"]))?;
    let times = [
        ("median", "medianMs"),
        ("minimum", "minMs"),
        ("90th percentile", "p90Ms"),
        ("first run", "firstRunMs"),
        ("load", "loadMs"),
    ];
    text::write_table(out, times.map(|(title, key)| [title.into(), format_number(&report[key], 3) + " ms"]))
}
