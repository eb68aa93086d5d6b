//! The arguments of one kernel call.

use crate::attr::{Attr, MAX_PRINTED_ELEMENTS, NamedAttr};
use crate::promotion::get_float_dtype;
use smallvec::SmallVec;
use std::iter::repeat;
use std::ops::Deref;
use tenrec_core::{DType, Error, Result, invalid};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops as ops;

/// The names of a kernel and of its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub name: &'static str,
    pub input_names: &'static [&'static str],
    pub attr_names: &'static [&'static str],
    /// Whether it takes a list of tensors after its named inputs. The first input name, if any, is then the list's.
    pub is_variadic: bool,
}

/// The arguments of a kernel. It dereferences to the [`GraphBuilder`] that the kernel adds primitives to.
pub struct Call<'a> {
    pub(crate) graph: &'a GraphBuilder,
    pub(crate) signature: &'a Signature,
    pub(crate) inputs: &'a [Option<Value>],
    pub(crate) attrs: &'a [Attr],
}

impl<'a> Call<'a> {
    /// The kernel's name.
    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    /// The names of the inputs that precede the list of a variadic kernel.
    fn fixed_input_names(&self) -> &'static [&'static str] {
        self.signature.input_names.get(self.signature.is_variadic.into()..).unwrap_or_default()
    }

    fn list_name(&self) -> &'static str {
        self.signature.input_names.first().copied().unwrap_or("tensors")
    }

    /// Returns the input `name`, if it was passed.
    pub fn optional_input(&self, name: &'static str) -> Option<Input<'a>> {
        let value = self.fixed_input_names().iter().zip(self.inputs).find(|(known, _)| **known == name)?.1.as_ref()?;
        Some(Input { graph: self.graph, name, value })
    }

    /// Returns the required input `name`.
    pub fn input(&self, name: &'static str) -> Result<Input<'a>> {
        self.optional_input(name).ok_or_else(|| invalid!("input {name} is missing"))
    }

    /// Returns the required integer input `name` as indices, whose errors name it and the kernel.
    pub(crate) fn get_indices(&self, name: &'static str) -> Result<ops::Indices<'a>> {
        Ok(ops::Indices::new(self.input(name)?.value, self.name(), name))
    }

    /// Returns the list of one or more tensors that a variadic kernel takes.
    pub fn input_list(&self) -> Result<SmallVec<Value, 4>> {
        let values = self.inputs.get(self.fixed_input_names().len()..).unwrap_or_default();
        let list = values.iter().cloned().collect::<Option<SmallVec<_, _>>>().filter(|list| !list.is_empty());
        list.ok_or_else(|| invalid!("{} must be non empty, and hold only tensors", self.list_name()))
    }

    /// Returns the attribute `name`, which may be missing.
    pub fn attr(&self, name: &'static str) -> NamedAttr<'a> {
        let found = self.signature.attr_names.iter().zip(self.attrs).find(|(known, _)| **known == name);
        NamedAttr::new(name, found.map_or(&Attr::Missing, |(_, value)| value))
    }

    /// Appends the arguments to the message of an `error` that names none of them.
    pub(crate) fn append_arguments(&self, error: Error) -> Error {
        let (Error::Invalid(message), Signature { input_names, attr_names, .. }) = (&error, self.signature) else {
            return error;
        };
        let mut identifiers = message.split(|character: char| !character.is_alphanumeric());
        if identifiers.any(|identifier| input_names.contains(&identifier) || attr_names.contains(&identifier)) {
            return error;
        }
        let names = self.fixed_input_names().iter().copied().chain(repeat(self.list_name()));
        let inputs = names.zip(self.inputs).filter_map(|(name, x)| Some(format!("{name} is {:?}", x.as_ref()?)));
        let attrs = attr_names.iter().zip(self.attrs).filter(|(_, value)| **value != Attr::Missing);
        let arguments =
            inputs.take(MAX_PRINTED_ELEMENTS).chain(attrs.map(|(name, value)| format!("{name} is {value}")));
        invalid!("{message}, where {}", Vec::from_iter(arguments).join(", "))
    }
}

impl Deref for Call<'_> {
    type Target = GraphBuilder;

    fn deref(&self) -> &GraphBuilder {
        self.graph
    }
}

/// An input with its name, which the errors of its methods mention. It dereferences to its [`Value`].
#[derive(Clone, Copy)]
pub struct Input<'a> {
    graph: &'a GraphBuilder,
    name: &'static str,
    value: &'a Value,
}

impl<'a> Input<'a> {
    /// The tensor, borrowed for the duration of the call.
    pub fn value(self) -> &'a Value {
        self.value
    }

    /// Requires `dtype`.
    pub fn require_dtype(self, dtype: DType) -> Result<Self> {
        ops::check_dtype(self.name, self.value, dtype).map(|()| self)
    }

    /// Requires `rank` dimensions.
    pub fn require_rank(self, rank: usize) -> Result<Self> {
        ops::check_rank(self.name, self.value, rank).map(|()| self)
    }

    /// Requires `shape`.
    pub fn require_shape(self, shape: &[usize]) -> Result<Self> {
        ops::check_shape(self.name, self.value, shape).map(|()| self)
    }

    /// Converts the float, integer or bool tensor to `dtype`.
    pub fn cast(self, dtype: DType) -> Result<Value> {
        ops::check_real(self.name, self.value)?;
        self.graph.cast(self.value, dtype)
    }

    /// Converts the float, integer or bool tensor to float32.
    pub fn float(self) -> Result<Value> {
        self.cast(DType::Float32)
    }

    /// Like [`Input::float`], but keeps the width of a float, and converts a wide integer to float64.
    pub(crate) fn promote_to_float(self) -> Result<Value> {
        self.cast(get_float_dtype(self.dtype()))
    }
}

impl Deref for Input<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value
    }
}
