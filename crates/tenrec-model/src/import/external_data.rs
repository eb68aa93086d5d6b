//! The sources of weights that a model stores outside its own file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use tenrec_core::{Error, Result, ensure, invalid};

/// Resolves the file names, or *locations*, in which an ONNX model stores its weights.
pub trait ExternalData {
    /// Returns the size of the file `location`.
    fn get_size_bytes(&self, location: &str) -> Result<u64>;

    /// Fills `destination` with the bytes of the file `location` from the byte `offset`.
    fn read_at(&self, location: &str, offset: u64, destination: &mut [u8]) -> Result<()>;
}

/// External data in memory: the location and the contents of each file. A leading `./` is not significant.
#[derive(Clone, Copy)]
pub struct ExternalBuffers<'a>(pub &'a [(&'a str, &'a [u8])]);

impl ExternalBuffers<'_> {
    fn find_contents(&self, location: &str) -> Result<&[u8]> {
        let file = self.0.iter().find(|(name, _)| name.trim_start_matches("./") == location.trim_start_matches("./"));
        file.map(|&(_, contents)| contents).ok_or_else(|| {
            let names = Vec::from_iter(self.0.iter().map(|(name, _)| name));
            invalid!("expected the external data file {location:?}, got the files {names:?}")
        })
    }
}

impl ExternalData for ExternalBuffers<'_> {
    fn get_size_bytes(&self, location: &str) -> Result<u64> {
        Ok(self.find_contents(location)?.len() as u64)
    }

    fn read_at(&self, location: &str, offset: u64, destination: &mut [u8]) -> Result<()> {
        let contents = self.find_contents(location)?;
        let bytes = usize::try_from(offset).ok().and_then(|offset| contents.get(offset..)?.get(..destination.len()));
        destination.copy_from_slice(bytes.ok_or_else(|| invalid!("the external data file {location:?} is truncated"))?);
        Ok(())
    }
}

/// External data in the files under a directory. A location that leaves the directory is an error.
#[derive(Clone, Copy)]
pub struct ExternalDirectory<'a> {
    directory: &'a Path,
    model_path: &'a Path,
}

impl<'a> ExternalDirectory<'a> {
    /// Resolves locations in the directory of the model file `model_path`.
    pub fn new(model_path: &'a Path) -> ExternalDirectory<'a> {
        ExternalDirectory { directory: get_directory(model_path), model_path }
    }

    fn resolve_path(&self, location: &str) -> Result<PathBuf> {
        let is_descendant =
            Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(is_descendant, "the external data path {location:?} leaves the model's directory");
        let resolve_links = |path: &Path| path.canonicalize().map_err(|cause| create_read_error(location, cause));
        let path = resolve_links(&self.directory.join(location))?;
        // In a Hugging Face cache, the model and its data are both symbolic links into one other directory.
        let is_inside = path.starts_with(resolve_links(self.directory)?)
            || path.parent() == resolve_links(self.model_path)?.parent();
        ensure!(is_inside, "the external data path {location:?} is a link that leaves the model's directory");
        ensure!(path.is_file(), "the external data path {location:?} is not a regular file");
        Ok(path)
    }
}

fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn create_read_error(location: &str, cause: std::io::Error) -> Error {
    invalid!("cannot read the external data file {location:?}: {cause}")
}

impl ExternalData for ExternalDirectory<'_> {
    fn get_size_bytes(&self, location: &str) -> Result<u64> {
        Ok(self.resolve_path(location)?.metadata().map_err(|cause| create_read_error(location, cause))?.len())
    }

    fn read_at(&self, location: &str, offset: u64, destination: &mut [u8]) -> Result<()> {
        let read = |mut file: File| file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(destination));
        File::open(self.resolve_path(location)?).and_then(read).map_err(|cause| create_read_error(location, cause))
    }
}
