//! The declaration and the invocation of a kernel.

use crate::attr::Attr;
use crate::call::{Call, Signature};
use std::sync::Arc;
use tenrec_core::{Result, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::Outputs;

type Names = &'static [&'static str];
type Lowering = dyn Fn(&Call<'_>) -> Result<Outputs> + Send + Sync;

/// A TF.js kernel: its name, the names of its arguments, and the function that lowers it to primitives.
///
/// ```
/// use tenrec_core::{DType, Elem};
/// use tenrec_kernels::{Kernel, Registry};
///
/// let mut registry = Registry::builtin();
/// registry.register(Kernel::new("Double", &["x"], &[], |call| {
///     let x = call.input("x")?.float()?;
///     call.map(Elem::Add, &[&x, &x], DType::Float32)
/// }));
/// assert_eq!(registry.get("Double").unwrap().inputs(), ["x"]);
/// ```
#[derive(Clone)]
pub struct Kernel {
    signature: Signature,
    returns_list: bool,
    lower: Arc<Lowering>,
}

impl Kernel {
    /// Creates a kernel with one result.
    pub fn new(
        name: &'static str,
        input_names: Names,
        attr_names: Names,
        lower: impl Fn(&Call<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Kernel {
        let lower = move |call: &Call<'_>| lower(call).map(|value| Outputs::from([value]));
        Kernel { returns_list: false, ..Kernel::with_list(name, input_names, attr_names, lower) }
    }

    /// Creates a kernel whose result is a list of tensors.
    pub fn with_list(
        name: &'static str,
        input_names: Names,
        attr_names: Names,
        lower: impl Fn(&Call<'_>) -> Result<Outputs> + Send + Sync + 'static,
    ) -> Kernel {
        let signature = Signature { name, input_names, attr_names, is_variadic: false };
        Kernel { signature, returns_list: true, lower: Arc::new(lower) }
    }

    /// Makes it take a list of tensors, as [`Kernel::is_variadic`] describes.
    pub fn variadic(self) -> Kernel {
        Kernel { signature: Signature { is_variadic: true, ..self.signature }, ..self }
    }

    /// Its TF.js name.
    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    /// The keys of TF.js's `inputs` object, in the order that [`Kernel::call`] takes them.
    pub fn inputs(&self) -> &'static [&'static str] {
        self.signature.input_names
    }

    /// Whether it takes a list of tensors. With no named inputs, TF.js's `inputs` is that list.
    /// Otherwise the first name is the list's, and its elements follow the other inputs.
    pub fn is_variadic(&self) -> bool {
        self.signature.is_variadic
    }

    /// The keys of TF.js's `attrs` object, in the order that [`Kernel::call`] takes them.
    pub fn attrs(&self) -> &'static [&'static str] {
        self.signature.attr_names
    }

    /// Whether TF.js expects an array of tensors, even of one.
    pub fn returns_list(&self) -> bool {
        self.returns_list
    }

    /// Adds the kernel's primitives to `graph`. Arguments past the end of `inputs` or `attrs` are missing. Every error
    /// names the kernel, unless it is [verbatim](tenrec_core::Error::Verbatim).
    pub fn call(&self, graph: &GraphBuilder, inputs: &[Option<Value>], attrs: &[Attr]) -> Result<Outputs> {
        let call = Call { graph, signature: &self.signature, inputs, attrs };
        let lower = || {
            inputs.iter().flatten().try_for_each(check_rank_limit)?;
            let outputs = (self.lower)(&call)?;
            outputs.iter().try_for_each(check_rank_limit)?;
            Ok(outputs)
        };
        lower().map_err(|error| call.append_arguments(error).in_kernel(self.name()))
    }
}

/// The graph builder limits the size of every value but not its rank, since lowerings use higher ranks internally.
fn check_rank_limit(value: &Value) -> Result<()> {
    if value.rank() <= shape::MAX_RANK { Ok(()) } else { shape::check(value.shape()).map(drop) }
}
