//! The layout of the argument buffer. `js/engine/session.ts` and `js/engine/request.ts` write it.
//!
//! A header of fixed length is followed by the *payload*, which holds a call's variable-length request before the call
//! and its variable-length response afterwards.

use smallvec::SmallVec;
use tenrec_core::{Error, Result, Shape, ensure};
use tenrec_kernels::Attr;

/// Declares constants, and lists them for the generated TypeScript.
macro_rules! declare_constants {
    ($($(#[doc = $doc:literal])+ $name:ident = $value:literal;)*) => {
        $($(#[doc = $doc])+ pub(crate) const $name: usize = $value;)*

        /// The doc comment, the name and the value of each constant.
        pub(crate) const CONSTANTS: &[(&[&str], &str, usize)] = &[$((&[$($doc),+], stringify!($name), $name)),*];
    };
}

declare_constants! {
    /// The header offset of the call's index, which the call replaces with its result.
    CALL_OFFSET = 0;
    /// The header offset of the call's scalar arguments, of which there are at most three.
    ARGUMENTS_OFFSET = 1;
    /// The header offset of a flag that is set to 1 when `releaseMemory` may free memory. JavaScript clears it.
    RELEASE_FLAG_OFFSET = 4;
    /// The header offset of the length of the release queue.
    FREE_COUNT_OFFSET = 5;
    /// The header offset of the release queue: the tensor handles that the next call frees first.
    RELEASE_QUEUE_OFFSET = 6;
    /// The number of elements in the header.
    HEADER_LENGTH = 128;
    /// The tag of an attribute that is null or undefined.
    TAG_MISSING = 0;
    /// The tag of a boolean attribute. It is followed by 0 or 1.
    TAG_BOOL = 1;
    /// The tag of a numeric attribute. It is followed by the number.
    TAG_NUMBER = 2;
    /// The tag of a string attribute. It is followed by a length and that many UTF-16 code units.
    TAG_STRING = 3;
    /// The tag of a list attribute. It is followed by a length and that many attributes.
    TAG_LIST = 4;
}

pub(crate) type Header = [f64; HEADER_LENGTH];

/// Returns the header and the payload of `buffer`.
pub(crate) fn split_header(buffer: &mut [f64]) -> Result<(&mut Header, &mut [f64])> {
    buffer.split_first_chunk_mut().ok_or_else(create_length_error)
}

/// Returns the first `len` elements of `payload`.
pub(crate) fn get_prefix(payload: &mut [f64], len: usize) -> Result<&mut [f64]> {
    payload.get_mut(..len).ok_or_else(create_length_error)
}

fn create_length_error() -> Error {
    Error::Internal("the argument buffer is too short for the call".into())
}

/// Decodes a request from the start of a payload.
pub(crate) struct RequestReader<'a>(pub &'a [f64]);

impl RequestReader<'_> {
    pub fn read_number(&mut self) -> Result<f64> {
        self.0.split_off_first().copied().ok_or_else(create_length_error)
    }

    pub fn read_usize(&mut self) -> Result<usize> {
        Ok(self.read_number()? as usize)
    }

    /// Reads a rank and that many dimensions.
    pub fn read_shape(&mut self) -> Result<Shape> {
        let mut shape = Shape::new();
        for _ in 0..self.read_usize()? {
            let dim = self.read_number()?;
            ensure!(dim as usize as f64 == dim, "expected non-negative integers in a shape, got {dim}");
            shape.push(dim as usize);
        }
        Ok(shape)
    }

    /// Reads a tag and the attribute that follows it. JavaScript limits the nesting depth of lists.
    pub fn read_attr(&mut self) -> Result<Attr> {
        Ok(match self.read_usize()? {
            TAG_BOOL => Attr::Bool(self.read_number()? != 0.0),
            TAG_NUMBER => Attr::Number(self.read_number()?),
            TAG_STRING => {
                let code_units = (0..self.read_usize()?).map(|_| Ok(self.read_number()? as u16));
                Attr::Text(String::from_utf16_lossy(&code_units.collect::<Result<SmallVec<u16, 16>>>()?))
            }
            TAG_LIST => Attr::List((0..self.read_usize()?).map(|_| self.read_attr()).collect::<Result<_>>()?),
            _ => Attr::Missing,
        })
    }
}
