//! The values of kernel attributes, and their conversion to typed parameters.

use smallvec::SmallVec;
use std::fmt;
use tenrec_core::shape::{self, MAX_SIZE};
use tenrec_core::{DType, Error, Result, Shape, invalid};
use tenrec_ops::IntList;

/// Integer attributes saturate at this magnitude, so that a sum of a few of them cannot overflow.
const MAX_INTEGER: f64 = (1u64 << 53) as f64;
/// The maximum number of elements of a list that an error message prints.
pub(crate) const MAX_PRINTED_ELEMENTS: usize = 20;

/// The value of an attribute, as JavaScript passes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Attr {
    /// `undefined` or `null`.
    #[default]
    Missing,
    /// A boolean.
    Bool(bool),
    /// A number.
    Number(f64),
    /// A string.
    Text(String),
    /// An array or a typed array.
    List(Vec<Attr>),
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Attr::Missing => f.write_str("undefined"),
            Attr::Bool(value) => write!(f, "{value}"),
            Attr::Number(value) => write!(f, "{value}"),
            Attr::Text(value) => write!(f, "'{value}'"),
            Attr::List(values) => {
                let printed = Vec::from_iter(values.iter().take(MAX_PRINTED_ELEMENTS).map(Attr::to_string));
                write!(f, "[{}{}]", printed.join(", "), if values.len() > printed.len() { ", ..." } else { "" })
            }
        }
    }
}

macro_rules! impl_from_for_attr {
    ($($from:ty => $convert:expr,)*) => {
        $(impl From<$from> for Attr {
            fn from(value: $from) -> Attr {
                $convert(value)
            }
        })*
    };
}

impl_from_for_attr! {
    bool => Attr::Bool,
    f64 => Attr::Number,
    f32 => |value| Attr::Number(f64::from(value)),
    i32 => |value| Attr::Number(f64::from(value)),
    i64 => |value| Attr::Number(value as f64),
    isize => |value| Attr::Number(value as f64),
    usize => |value| Attr::Number(value as f64),
    &str => |value: &str| Attr::Text(value.into()),
    DType => |value: DType| value.name().into(),
}

impl<T: Clone + Into<Attr>> From<&[T]> for Attr {
    fn from(values: &[T]) -> Attr {
        Attr::List(values.iter().cloned().map(T::into).collect())
    }
}

impl<T: Into<Attr>, const N: usize> From<[T; N]> for Attr {
    fn from(values: [T; N]) -> Attr {
        Attr::List(values.map(T::into).into())
    }
}

impl Attr {
    /// Returns it as an integer. An infinity saturates, since programs use it for "to the end".
    fn to_integer(&self) -> Option<i64> {
        match *self {
            Attr::Number(value) if value as i32 as f64 == value => Some(value as i64),
            Attr::Number(value) if value.trunc() == value => Some(value.clamp(-MAX_INTEGER, MAX_INTEGER) as i64),
            _ => None,
        }
    }

    fn to_size(&self) -> Option<usize> {
        usize::try_from(self.to_integer()?).ok().filter(|&size| size <= MAX_SIZE)
    }

    /// The elements of a list. Any other value is a list of one element.
    fn as_list(&self) -> &[Attr] {
        if let Attr::List(values) = self { values } else { std::slice::from_ref(self) }
    }

    /// The element of a list of one element, which is how model files store some scalars, or else the value itself.
    fn as_scalar(&self) -> &Attr {
        if let [element] = self.as_list() { element } else { self }
    }
}

/// An attribute with its name. Each method converts it to a type, or returns an error that names it.
#[derive(Clone, Copy)]
pub struct NamedAttr<'a> {
    name: &'static str,
    value: &'a Attr,
}

impl<'a> NamedAttr<'a> {
    /// Names `value` for error messages.
    pub fn new(name: &'static str, value: &'a Attr) -> Self {
        NamedAttr { name, value }
    }

    /// The unconverted value.
    pub fn value(self) -> &'a Attr {
        self.value
    }

    /// Substitutes `default` if the attribute is missing.
    pub fn or(self, default: &'a Attr) -> Self {
        if self.is_missing() { NamedAttr { value: default, ..self } } else { self }
    }

    /// Whether it is `undefined` or `null`.
    pub fn is_missing(self) -> bool {
        matches!(self.value, Attr::Missing)
    }

    /// Creates the error for a value that is not the `expected` one.
    #[cold]
    pub fn create_error(self, expected: fmt::Arguments<'_>) -> Error {
        invalid!("expected {} to be {expected}, got {}", self.name, self.value)
    }

    /// Each element of a list, or the attribute itself if it is not a list.
    pub fn elements(self) -> impl ExactSizeIterator<Item = NamedAttr<'a>> {
        self.value.as_list().iter().map(move |value| NamedAttr { value, ..self })
    }

    /// A boolean, which is false if the attribute is missing.
    pub fn boolean(self) -> Result<bool> {
        Ok(self.number_or(0.0).map_err(|_| self.create_error(format_args!("a boolean")))? != 0.0)
    }

    /// A number, or a boolean as 0 or 1.
    pub fn number(self) -> Result<f64> {
        match *self.value.as_scalar() {
            Attr::Number(value) => Ok(value),
            Attr::Bool(value) => Ok(value.into()),
            _ => Err(self.create_error(format_args!("a number"))),
        }
    }

    /// Like [`NamedAttr::number`], and `default` if the attribute is missing.
    pub fn number_or(self, default: f64) -> Result<f64> {
        if self.is_missing() { Ok(default) } else { self.number() }
    }

    /// An integer, saturated at ±2^53.
    pub fn integer(self) -> Result<i64> {
        self.value.as_scalar().to_integer().ok_or_else(|| self.create_error(format_args!("an integer")))
    }

    /// Like [`NamedAttr::integer`], and `default` if the attribute is missing.
    pub fn integer_or(self, default: i64) -> Result<i64> {
        if self.is_missing() { Ok(default) } else { self.integer() }
    }

    /// An integer from 0 to [`MAX_SIZE`].
    pub fn size(self) -> Result<usize> {
        let size = self.value.as_scalar().to_size();
        size.ok_or_else(|| self.create_error(format_args!("an integer from 0 to {MAX_SIZE}")))
    }

    /// An integer from 1 to [`MAX_SIZE`].
    pub fn positive_size(self) -> Result<usize> {
        let size = self.value.as_scalar().to_size().filter(|&size| size > 0);
        size.ok_or_else(|| self.create_error(format_args!("an integer from 1 to {MAX_SIZE}")))
    }

    /// A string.
    pub fn string(self) -> Result<&'a str> {
        if let Attr::Text(text) = self.value { Ok(text) } else { Err(self.create_error(format_args!("a string"))) }
    }

    /// The value that `options` pairs with a string. The first option is the default.
    pub fn one_of<T: Copy>(self, options: &[(&str, T)]) -> Result<T> {
        Ok(options[self.find_option(options.len(), &|index| options[index].0)?].1)
    }

    /// The part of [`NamedAttr::one_of`] that is not generic.
    fn find_option<'n>(self, option_count: usize, get_name: &dyn Fn(usize) -> &'n str) -> Result<usize> {
        let index = match self.value {
            Attr::Text(text) => (0..option_count).find(|&index| get_name(index) == text),
            _ => self.is_missing().then_some(0),
        };
        index.ok_or_else(|| {
            let names = Vec::from_iter((0..option_count).map(get_name)).join("', '");
            self.create_error(format_args!("one of '{names}'"))
        })
    }

    /// The name of one of TF.js's five dtypes.
    pub fn dtype(self) -> Result<DType> {
        let dtypes = [DType::Float32, DType::Int32, DType::Bool, DType::Complex64, DType::String];
        self.string()?;
        self.one_of(&dtypes.map(|dtype| (dtype.name(), dtype)))
    }

    /// A list of integers, or one integer.
    pub fn integers(self) -> Result<IntList> {
        let integers = self.value.as_list().iter().map(Attr::to_integer).collect::<Option<_>>();
        integers.ok_or_else(|| self.create_error(format_args!("a list of integers")))
    }

    /// A list of integers from 0 to [`MAX_SIZE`], or one such integer.
    pub fn sizes(self) -> Result<Shape> {
        let sizes = self.value.as_list().iter().map(Attr::to_size).collect::<Option<_>>();
        sizes.ok_or_else(|| self.create_error(format_args!("a list of integers from 0 to {MAX_SIZE}")))
    }

    /// Two integers from 0 to [`MAX_SIZE`].
    pub fn pair(self) -> Result<[usize; 2]> {
        self.sizes()?[..].try_into().map_err(|_| self.create_error(format_args!("a pair of integers")))
    }

    /// A list of exactly `count` [pairs](NamedAttr::pair).
    pub fn pairs(self, count: usize) -> Result<SmallVec<[usize; 2], 4>> {
        let pairs = self.elements().map(NamedAttr::pair).collect::<Result<SmallVec<_, _>>>().ok();
        let pairs = pairs.filter(|pairs| pairs.len() == count);
        pairs.ok_or_else(|| self.create_error(format_args!("{count} pairs of integers from 0 to {MAX_SIZE}")))
    }

    /// A shape within the limits on rank and size.
    pub fn shape(self) -> Result<Shape> {
        let shape = self.sizes()?;
        shape::check(&shape).map(|_| shape)
    }

    /// A list of axes, or every axis of a tensor of `rank` dimensions if the attribute is missing.
    pub fn axes(self, rank: usize) -> Result<IntList> {
        if self.is_missing() { Ok(tenrec_ops::list_axes(rank)) } else { self.integers() }
    }
}
