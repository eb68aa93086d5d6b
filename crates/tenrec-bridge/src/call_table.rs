//! The macro that declares a table of calls.

use crate::session::Session;
use crate::transfer::TypedArray;
use tenrec_core::Result;

/// Takes the scalar arguments, the payload and the typed array, and returns the encoded result.
pub(crate) type Handler = fn(&mut Session, &[f64], &mut [f64], Option<&mut dyn TypedArray>) -> Result<f64>;

/// Returns the FNV-1a hash of `text`.
pub(crate) const fn hash_text(text: &str) -> u32 {
    let (mut hash, mut index) = (0x811c_9dc5_u32, 0);
    while index < text.len() {
        hash = (hash ^ text.as_bytes()[index] as u32).wrapping_mul(0x0100_0193);
        index += 1;
    }
    hash
}

/// Defines `HANDLERS`, `SIGNATURES` and `TABLE_HASH`.
///
/// A row has up to three scalar parameters and, after a semicolon, at most one typed array. Its body also sees the
/// session and the payload, under the two names that precede the rows.
macro_rules! declare_calls {
    (|$session:ident, $payload:ident| $(
        $(#[doc = $doc:literal])+
        fn $name:ident($($parameter:ident: $type:ty),* $(; $array:ident)?) -> $output:ty $body:block
    )*) => {
        use $crate::call_table::{Handler, hash_text};
        use $crate::call_types::{Output, Parameter, Signature};

        /// Whether each call returns a `Result`, and its handler.
        pub(crate) const HANDLERS: &[(bool, Handler)] =
            &[$((<$output>::IS_FALLIBLE, |$session, _arguments, $payload, _array| {
                let mut _arguments = _arguments.iter().copied();
                $(let $parameter = <$type>::decode(_arguments.next().unwrap_or_default());)*
                $(let $array = _array.ok_or_else(|| tenrec_core::Error::Internal("expected a typed array".into()))?;)?
                let output: $output = $body;
                output.encode(&mut $session.response, $payload)
            })),*];

        pub(crate) const SIGNATURES: &[Signature] = &[$(Signature {
            doc_lines: &[$($doc),+],
            name: stringify!($name),
            parameters: &[$((stringify!($parameter), <$type as Parameter>::TYPESCRIPT_TYPE)),*],
            array_names: &[$(stringify!($array))?],
            return_type: <$output as Output>::TYPESCRIPT_TYPE,
            body: <$output as Output>::TYPESCRIPT_BODY,
        }),*];

        /// The hash of the names of the calls and of their parameters.
        pub(crate) const TABLE_HASH: usize =
            hash_text(concat!($(stringify!($name), $(",", stringify!($parameter),)* ";"),*)) as usize;
    };
}

pub(crate) use declare_calls;
