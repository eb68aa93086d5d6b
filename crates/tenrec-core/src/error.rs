//! The error type of the engine, its backends and its ops.

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has the wrong shape, dtype or value.
    #[error("{0}")]
    Invalid(String),
    /// Like [`Error::Invalid`], with a message that TF.js's test suite matches exactly, so no kernel name is prepended.
    #[error("{0}")]
    Verbatim(String),
    /// An element of a tensor of indices is outside its axis.
    #[error("the index value {value} is not in {bounds:?}, at {argument}[{position}]")]
    IndexOutOfRange {
        /// The name of the tensor of indices.
        argument: String,
        /// The row-major position of the element in that tensor.
        position: usize,
        /// The element.
        value: i32,
        /// The minimum and maximum valid values.
        bounds: [i32; 2],
    },
    /// The arguments are valid, but Tenrec does not implement the operation for them.
    #[error("{0}")]
    Unsupported(String),
    /// The system or the device rejected an allocation.
    #[error("out of memory: could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// A GPU is missing or lost, or its driver failed.
    #[error("{0}")]
    Device(String),
    /// A defect in Tenrec, such as a caught panic.
    #[error("Tenrec: internal error: {0}")]
    Internal(String),
    /// Another error, with the kernel that raised it.
    #[error("{kernel}: {cause}")]
    Kernel {
        /// The kernel's name.
        kernel: &'static str,
        /// The error that it raised.
        cause: Box<Error>,
    },
}

impl Error {
    /// Attributes the error to `kernel`, unless it already names a kernel or is [verbatim](Error::Verbatim).
    pub fn in_kernel(self, kernel: &'static str) -> Error {
        match self {
            Error::Kernel { .. } | Error::Verbatim(_) => self,
            cause => Error::Kernel { kernel, cause: Box::new(cause) },
        }
    }

    /// The error without its [kernel](Error::Kernel) attribution.
    pub fn root_cause(&self) -> &Error {
        match self {
            Error::Kernel { cause, .. } => cause,
            _ => self,
        }
    }

    /// Whether the same computation may succeed later, because the cause is a resource and not the arguments.
    pub fn is_transient(&self) -> bool {
        matches!(self.root_cause(), Error::OutOfMemory { .. } | Error::Device(_))
    }

    /// Converts the `payload` of a caught panic. A payload that is an [`Error`] is returned as it is.
    pub fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Error {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        payload.downcast_ref::<Error>().cloned().unwrap_or_else(|| Error::Internal(message.unwrap_or("panic").into()))
    }
}

/// The result of a Tenrec call.
pub type Result<T> = std::result::Result<T, Error>;

/// Creates an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

/// Creates an [`Error::Unsupported`] from a format string.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::Error::Unsupported(format!($($message)*)) };
}

/// Returns an [`Error::Invalid`] with the formatted message unless `condition` is true.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err($crate::invalid!($($message)*));
        }
    };
}
