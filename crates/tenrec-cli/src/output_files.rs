//! Writes the outputs of a run to `.npy` files.

use anyhow::Result;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};
use tenrec::{Error, Tensor};

/// The name prefix of the temporary directory of a write in progress.
const STAGING_PREFIX: &str = "tenrec-saving-";

/// Writes each of `outputs` to `directory/STEM.npy`, for its element of `stems`. Every file is first written to a
/// temporary directory and then renamed, so a failure or a crash never leaves a partial file under an output's name.
pub fn write_outputs(directory: &Path, stems: &[String], outputs: &[Tensor]) -> Result<()> {
    let timestamp_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let staging = directory.join(format!("{STAGING_PREFIX}{}-{timestamp_ns}", std::process::id()));
    fs::create_dir_all(&staging).map_err(Error::io(directory))?;
    let result = stage_and_rename(&staging, directory, stems, outputs);
    // A leftover directory affects no output, so only `result` is reported.
    _ = fs::remove_dir_all(&staging);
    result
}

fn stage_and_rename(staging: &Path, directory: &Path, stems: &[String], outputs: &[Tensor]) -> Result<()> {
    let get_paths = |stem: &String| [staging, directory].map(|parent| parent.join(format!("{stem}.npy")));
    let paths = Vec::from_iter(stems.iter().map(get_paths));
    for (output, [staged, destination]) in outputs.iter().zip(&paths) {
        output.write_npy(staged)?;
        prepare_replacement(staged, destination).map_err(Error::io(destination))?;
    }
    for [staged, destination] in &paths {
        fs::rename(staged, destination).map_err(Error::io(destination))?;
    }
    Ok(())
}

/// If `destination` exists, copies its permissions to `staged` and flushes `staged` to the disk, so that a power
/// failure cannot lose both versions.
fn prepare_replacement(staged: &Path, destination: &Path) -> io::Result<()> {
    let Ok(metadata) = fs::metadata(destination) else { return Ok(()) };
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let file = File::options().write(true).open(staged)?;
    file.set_permissions(metadata.permissions())?;
    file.sync_all()
}
