//! The attributes of an op or the config of a layer, with a record of which ones an importer has consumed.
//!
//! An importer reads each attribute that it implements, [ignores](AttributeReader::ignore) those that cannot affect a
//! result, and finally calls [`AttributeReader::reject_unconsumed`]. No attribute is therefore dropped by omission.

use smallvec::SmallVec;
use std::cell::RefCell;
use std::fmt;
use std::num::NonZeroUsize;
use tenrec_core::shape::MAX_SIZE;
use tenrec_core::{Error, Result, invalid, unsupported};

/// The maximum number of elements of a list that a message shows.
const MAX_DISPLAYED_ELEMENTS: usize = 20;

/// The value of an attribute. A dtype or a function is its name, and a shape is a list or null.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// Equivalent to an absent attribute.
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    List(Vec<Attribute>),
    /// A structured value, which the importer reads from the file's own representation.
    Object,
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Attribute::Null => f.write_str("null"),
            Attribute::Bool(value) => write!(f, "{value}"),
            Attribute::Int(value) => write!(f, "{value}"),
            Attribute::Float(value) => write!(f, "{value}"),
            Attribute::String(value) => write!(f, "'{}'", value.escape_debug()),
            Attribute::List(values) => {
                let shown = Vec::from_iter(values.iter().take(MAX_DISPLAYED_ELEMENTS).map(Attribute::to_string));
                write!(f, "[{}{}]", shown.join(", "), if values.len() > shown.len() { ", ..." } else { "" })
            }
            Attribute::Object => f.write_str("{...}"),
        }
    }
}

/// A type that an attribute can be read as.
pub trait FromAttribute<'a>: Sized {
    /// The accepted values, as errors describe them.
    const DESCRIPTION: &'static str;

    fn from_attribute(attribute: &'a Attribute) -> Option<Self>;
}

macro_rules! impl_from_attribute {
    ($($type:ty, $description:literal, |$attribute:ident| $convert:expr;)*) => {
        $(impl<'a> FromAttribute<'a> for $type {
            const DESCRIPTION: &'static str = $description;

            fn from_attribute($attribute: &'a Attribute) -> Option<Self> {
                $convert
            }
        })*
    };
}

impl_from_attribute! {
    &'a Attribute, "a value", |attribute| Some(attribute);
    &'a str, "a string", |attribute| if let Attribute::String(value) = attribute { Some(value) } else { None };
    bool, "a boolean", |attribute| f64::from_attribute(attribute).map(|value| value != 0.0);
    f64, "a number", |attribute| match attribute {
        Attribute::Bool(value) => Some(u8::from(*value).into()),
        Attribute::Int(value) => Some(*value as f64),
        Attribute::Float(value) => Some(*value),
        _ => None,
    };
    i64, "an integer", |attribute| match attribute {
        Attribute::Int(value) => Some(*value),
        Attribute::Float(value) if value.fract() == 0.0 => Some(*value as i64),
        Attribute::List(values) if values.len() == 1 => i64::from_attribute(&values[0]),
        _ => None,
    };
    usize, "a non-negative int32", |attribute| {
        usize::try_from(i64::from_attribute(attribute)?).ok().filter(|&value| value <= MAX_SIZE)
    };
    NonZeroUsize, "a positive int32", |attribute| NonZeroUsize::new(usize::from_attribute(attribute)?);
}

/// Anything but a list is a list of one element.
impl<'a, T: FromAttribute<'a>> FromAttribute<'a> for Vec<T> {
    const DESCRIPTION: &'static str = T::DESCRIPTION;

    fn from_attribute(attribute: &'a Attribute) -> Option<Self> {
        match attribute {
            Attribute::List(values) => values.iter().map(T::from_attribute).collect(),
            value => Some(vec![T::from_attribute(value)?]),
        }
    }
}

/// Reads attributes by name, and marks each as consumed.
pub struct AttributeReader<'a> {
    entries: &'a [(String, Attribute)],
    is_consumed: RefCell<SmallVec<bool, 24>>,
}

impl<'a> AttributeReader<'a> {
    pub fn new(entries: &'a [(String, Attribute)]) -> AttributeReader<'a> {
        AttributeReader { entries, is_consumed: RefCell::new(entries.iter().map(|_| false).collect()) }
    }

    fn consume(&self, name: &str) -> &'a Attribute {
        let Some(index) = self.entries.iter().position(|(key, _)| key == name) else { return &Attribute::Null };
        self.is_consumed.borrow_mut()[index] = true;
        &self.entries[index].1
    }

    /// Returns the error for an invalid attribute `name`, whose value should be `expected`.
    pub fn create_invalid_error(&self, name: &str, expected: impl fmt::Display) -> Error {
        invalid!("expected {expected} for {name}, got {}", self.consume(name))
    }

    /// Returns the error for a value of the attribute `name` that is valid, but not implemented.
    pub fn create_unsupported_error(&self, name: &str) -> Error {
        unsupported!("{} = {}", name.escape_debug(), self.consume(name))
    }

    /// Returns the attribute `name`, or `None` if it is absent.
    pub fn get_optional<T: FromAttribute<'a>>(&self, name: &str) -> Result<Option<T>> {
        match self.consume(name) {
            Attribute::Null => Ok(None),
            value => T::from_attribute(value).map(Some).ok_or_else(|| self.create_invalid_error(name, T::DESCRIPTION)),
        }
    }

    pub fn get<T: FromAttribute<'a>>(&self, name: &str) -> Result<T> {
        self.get_optional(name)?.ok_or_else(|| self.create_invalid_error(name, T::DESCRIPTION))
    }

    pub fn get_or<T: FromAttribute<'a>>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.get_optional(name)?.unwrap_or(default))
    }

    /// Returns the boolean attribute `name`, which is false by default.
    pub fn get_flag(&self, name: &str) -> Result<bool> {
        self.get_or(name, false)
    }

    pub fn get_positive(&self, name: &str) -> Result<usize> {
        self.get(name).map(NonZeroUsize::get)
    }

    /// Returns the meaning of the string attribute `name` among `options`, of which the first is the default. Case
    /// and underscores are not significant.
    pub fn get_choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Result<T> {
        let value = self.get_or(name, options[0].0)?;
        let option = options.iter().find(|(option, _)| is_same_identifier(option, value));
        option.map(|&(_, meaning)| meaning).ok_or_else(|| self.create_unsupported_error(name))
    }

    /// Rejects the attribute `name` unless it is absent or equals `default`.
    pub fn require_default<T: FromAttribute<'a> + PartialEq>(&self, name: &str, default: T) -> Result<()> {
        let is_default = self.get_optional::<T>(name)?.is_none_or(|value| value == default);
        if is_default { Ok(()) } else { Err(self.create_unsupported_error(name)) }
    }

    /// Accepts any value of the attributes `names`, which must not be able to change a result.
    pub fn ignore(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.consume(name));
    }

    /// Rejects the first attribute that has not been consumed, unless `is_ignored` accepts its name.
    pub fn reject_unconsumed(&self, is_ignored: impl Fn(&str) -> bool) -> Result<()> {
        let is_consumed = self.is_consumed.borrow().clone();
        let mut unconsumed = self.entries.iter().zip(is_consumed).filter(|(_, is_consumed)| !is_consumed);
        match unconsumed.find(|((name, value), _)| *value != Attribute::Null && !is_ignored(name)) {
            Some(((name, _), _)) => Err(self.create_unsupported_error(name)),
            None => Ok(()),
        }
    }
}

/// Whether `a` and `b` differ only in case and underscores, as `hard_sigmoid` and `hardSigmoid` do.
pub fn is_same_identifier(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|name| name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase()));
    a.eq(b)
}
