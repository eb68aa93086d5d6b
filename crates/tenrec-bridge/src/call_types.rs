//! The types that a call may take and return, with their encodings in the argument buffer.

use crate::session::Handle;
use tenrec_core::Result;

/// A scalar argument, which is one number in the header.
pub(crate) trait Parameter {
    const TYPESCRIPT_TYPE: &str;
    fn decode(number: f64) -> Self;
}

macro_rules! implement_parameters {
    ($($type:ty as $typescript_type:literal: $decode:expr;)*) => {
        $(impl Parameter for $type {
            const TYPESCRIPT_TYPE: &str = $typescript_type;
            fn decode(number: f64) -> $type {
                $decode(number)
            }
        })*
    };
}

implement_parameters! {
    f64 as "number": |number| number;
    usize as "number": |number| number as usize;
    Handle as "Handle": |number| number as Handle;
    bool as "boolean": |number| number != 0.0;
}

/// The result of a call that has left numbers in its session's `response`.
pub(crate) struct Response;

/// A string, which is encoded as UTF-16 code units.
pub(crate) struct Text(pub String);

/// Rows of strings, as text with a line for each row and tabs between its cells.
pub(crate) struct Table(Text);

impl Table {
    /// Creates a table from `rows`, each of which has tabs between its cells.
    pub fn from_rows(rows: impl IntoIterator<Item = String>) -> Table {
        Table(Text(rows.into_iter().map(|row| row + "\n").collect()))
    }
}

/// The result of a call, which is one number in the header. For a variable-length result, it is the length.
pub(crate) trait Output {
    const TYPESCRIPT_TYPE: &str;
    /// The TypeScript statement that decodes the result, in which `CALL` stands for that number.
    const TYPESCRIPT_BODY: &str;
    const IS_FALLIBLE: bool = false;
    fn encode(self, response: &mut Vec<f64>, payload: &mut [f64]) -> Result<f64>;
}

impl<T: Output> Output for Result<T> {
    const TYPESCRIPT_TYPE: &str = T::TYPESCRIPT_TYPE;
    const TYPESCRIPT_BODY: &str = T::TYPESCRIPT_BODY;
    const IS_FALLIBLE: bool = true;

    fn encode(self, response: &mut Vec<f64>, payload: &mut [f64]) -> Result<f64> {
        self?.encode(response, payload)
    }
}

macro_rules! implement_scalar_outputs {
    ($($type:ty as $typescript_type:literal, $typescript_body:literal: $encode:expr;)*) => {
        $(impl Output for $type {
            const TYPESCRIPT_TYPE: &str = $typescript_type;
            const TYPESCRIPT_BODY: &str = $typescript_body;
            fn encode(self, _: &mut Vec<f64>, _: &mut [f64]) -> Result<f64> {
                Ok($encode(self))
            }
        })*
    };
}

// `| 0` makes V8 store a handle as a small integer, without a heap allocation.
implement_scalar_outputs! {
    () as "void", "CALL;": |()| 0.0;
    usize as "number", "return CALL;": |number| number as f64;
    bool as "boolean", "return CALL !== 0;": f64::from;
    Handle as "Handle", "return CALL | 0;": f64::from;
    Option<Handle> as "Handle | null", "const handle = CALL | 0;\n    return handle < 0 ? null : handle;":
        |handle: Option<Handle>| handle.map_or(-1.0, f64::from);
}

impl Output for Response {
    const TYPESCRIPT_TYPE: &str = "Float64Array";
    const TYPESCRIPT_BODY: &str = "return this.getResponse(CALL);";

    /// If the response does not fit, JavaScript enlarges the buffer and calls `resendResponse`.
    fn encode(self, response: &mut Vec<f64>, payload: &mut [f64]) -> Result<f64> {
        if let Some(payload) = payload.get_mut(..response.len()) {
            payload.copy_from_slice(response);
        }
        Ok(response.len() as f64)
    }
}

impl Output for Text {
    const TYPESCRIPT_TYPE: &str = "string";
    const TYPESCRIPT_BODY: &str = "return this.getText(CALL);";

    fn encode(self, response: &mut Vec<f64>, payload: &mut [f64]) -> Result<f64> {
        *response = self.0.encode_utf16().map(f64::from).collect();
        Response.encode(response, payload)
    }
}

impl Output for Table {
    const TYPESCRIPT_TYPE: &str = "string[][]";
    const TYPESCRIPT_BODY: &str = "return this.getTable(CALL);";

    fn encode(self, response: &mut Vec<f64>, payload: &mut [f64]) -> Result<f64> {
        self.0.encode(response, payload)
    }
}

/// What the generator of TypeScript needs of a call.
pub(crate) struct Signature {
    pub doc_lines: &'static [&'static str],
    pub name: &'static str,
    /// The Rust name and the TypeScript type of each scalar parameter.
    pub parameters: &'static [(&'static str, &'static str)],
    /// The name of the typed array parameter, if there is one.
    pub array_names: &'static [&'static str],
    pub return_type: &'static str,
    pub body: &'static str,
}
