//! `tenrec run`.

use crate::input_args::{InputArgs, list_names};
use crate::output_files::write_outputs;
use crate::summary::summarize_tensor;
use crate::{ModelArgs, text};
use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::Write;
use std::path::PathBuf;
use tenrec::{Model, Tensor, TensorSpec};

#[derive(Args)]
pub struct RunCommand {
    #[command(flatten)]
    model_args: ModelArgs,
    #[command(flatten)]
    input_args: InputArgs,
    /// Write each output to DIR/OUTPUT.npy, or for many files to DIR/FILE/OUTPUT.npy, and print no summary
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl RunCommand {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let model = self.model_args.load()?;
        let files = self.input_args.group_files(model.inputs())?;
        let run_files = find_run_files(model.inputs(), &files)?;
        let stems = Vec::from_iter(run_files.iter().map(|file| file.file_stem().unwrap_or_default().to_string_lossy()));
        let (directories, run_count) =
            (text::create_file_names(stems.iter().map(|stem| &**stem)), run_files.len().max(1));
        let read = |input: usize, run: usize| self.input_args.read_input(&files[input][run], &model.inputs()[input]);
        let mut inputs = (0..files.len()).map(|input| read(input, 0)).collect::<Result<Vec<_>>>()?;
        let output_stems = text::create_file_names(list_names(model.outputs()));
        let bar = create_progress_bar(run_count)?;
        for run in 0..run_count {
            for input in (0..files.len()).filter(|&input| run > 0 && files[input].len() > 1) {
                inputs[input] = read(input, run)?;
            }
            let outputs = match (model.run(&Vec::from_iter(&inputs)), run_files.get(run)) {
                (outputs, Some(file)) => outputs.with_context(|| format!("{file:?}"))?,
                (outputs, None) => outputs?,
            };
            match &self.output {
                Some(directory) => write_outputs(
                    &directory.join(directories.get(run).map_or("", String::as_str)),
                    &output_stems,
                    &outputs,
                )?,
                None => bar.suspend(|| print_outputs(out, &model, &outputs, run_files.get(run)))?,
            }
            bar.inc(1);
        }
        Ok(())
    }
}

/// Returns the files of the first input that has several, which name the runs, or none if there is a single run.
fn find_run_files<'a>(specs: &[TensorSpec], files: &'a [Vec<PathBuf>]) -> Result<&'a [PathBuf]> {
    let run_files = files.iter().find(|files| files.len() > 1).map_or(&[][..], Vec::as_slice);
    for (spec, count) in specs.iter().zip(files.iter().map(Vec::len)) {
        let (name, run_count) = (&spec.name, run_files.len());
        ensure!(count > 0, "input {name:?}, {spec}, has no file: add --input {name}=FILE");
        ensure!(count == 1 || count == run_count, "input {name:?}: expected 1 or {run_count} files, got {count}");
    }
    Ok(run_files)
}

/// The bar is drawn only on a terminal, and is cleared at the end.
fn create_progress_bar(run_count: usize) -> Result<ProgressBar> {
    if run_count == 1 {
        return Ok(ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left")?;
    Ok(ProgressBar::new(run_count as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}

fn print_outputs(out: &mut impl Write, model: &Model, outputs: &[Tensor], file: Option<&PathBuf>) -> Result<()> {
    if let Some(file) = file {
        writeln!(out, "{}", text::escape_unprintable(&file.to_string_lossy()))?;
    }
    let format_row = |(spec, output): (&TensorSpec, &Tensor)| {
        Ok([spec.name.clone(), format!("{output:?}"), summarize_tensor(output)?])
    };
    Ok(text::write_table(out, model.outputs().iter().zip(outputs).map(format_row).collect::<Result<Vec<_>>>()?)?)
}
