//! Reads the files of a model.

use crate::error::{Error, Result};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use tenrec_core::{advise_huge_pages, invalid, populate_pages};

/// Returns the contents of the regular file at `path`. It rejects a device or a pipe, which might never end.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let metadata = std::fs::metadata(path).map_err(Error::io(path))?;
    if !metadata.is_file() {
        return Err(Error::file(path)(invalid!("it is not a regular file")));
    }
    let len = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
    let mut bytes = bytemuck::try_zeroed_vec(len).map_err(|()| tenrec_core::Error::OutOfMemory { bytes: len })?;
    advise_huge_pages(&mut bytes);
    populate_pages(&mut bytes);
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut bytes)).map_err(Error::io(path))?;
    Ok(bytes)
}

/// Returns the canonical form of `relative_path` in the directory of the file `model_path`, or `None` if it leaves that
/// directory by `..` or a symlink.
pub fn find_model_file(model_path: &Path, relative_path: &Path) -> Result<Option<PathBuf>> {
    if !relative_path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(None);
    }
    let canonicalize = |path: &Path| path.canonicalize().map_err(Error::io(path));
    let path = canonicalize(&model_path.with_file_name(relative_path))?;
    // A download cache may symlink every file of a model, including `model_path`, into one blob directory.
    let directories = [canonicalize(&model_path.with_file_name("."))?, canonicalize(model_path)?.with_file_name("")];
    Ok(directories.iter().any(|directory| path.starts_with(directory)).then_some(path))
}
