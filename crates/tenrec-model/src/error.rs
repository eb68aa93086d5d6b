//! The error type of the Rust API.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use tenrec_core::Error as CoreError;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{path:?}: {cause}")]
    Io {
        /// The path of the file.
        path: PathBuf,
        /// The operating system's error.
        cause: std::io::Error,
    },
    /// A file is corrupt, exceeds a limit, or lacks the requested signature or output.
    #[error("{path:?}: {reason}")]
    File {
        /// The path of the file.
        path: PathBuf,
        /// A description of the fault.
        reason: String,
    },
    /// The model uses these ops, layers or attribute values, which Tenrec does not implement.
    #[error("the model needs unsupported ops or layers: {0:?}")]
    Unsupported(Vec<String>),
    /// An input of a model is missing or unknown, or has the wrong shape or dtype.
    #[error("{0}")]
    Input(String),
    /// An op rejected its arguments, an allocation failed, or the device failed.
    #[error(transparent)]
    Compute(#[from] CoreError),
}

/// The result of a Tenrec call.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Returns a function that wraps its argument in an [`Error::Io`] for `path`.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
        |cause| Error::Io { path: path.into(), cause }
    }

    /// Returns a function that wraps its argument in an [`Error::File`] for `path`, unless it is out of memory or a
    /// device failure.
    pub fn file(path: &Path) -> impl FnOnce(CoreError) -> Error {
        |cause| match cause {
            _ if cause.is_transient() => Error::Compute(cause),
            _ => Error::File { path: path.into(), reason: cause.to_string() },
        }
    }
}

/// Prefixes the message of `cause` with `location`, such as a node's name. It keeps the variant of the root cause.
pub(crate) fn add_location(location: impl Display, cause: CoreError) -> CoreError {
    match cause.root_cause().clone() {
        CoreError::Invalid(_) | CoreError::Verbatim(_) => CoreError::Invalid(format!("{location}: {cause}")),
        CoreError::Unsupported(_) => CoreError::Unsupported(format!("{location}: {cause}")),
        CoreError::IndexOutOfRange { argument, position, value, bounds } => {
            CoreError::IndexOutOfRange { argument: format!("{location}: {argument}"), position, value, bounds }
        }
        _ => cause,
    }
}
