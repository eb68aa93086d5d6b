//! Calls kernels by name, and routes each method to its typed op or to the kernel that a user registered for it.

use crate::device::Device;
use crate::tensor::Tensor;
use tenrec_core::{invalid, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_kernels::{Attr, Outputs};
use tenrec_model::Result;

/// The call of a TF.js kernel that is equivalent to a method.
pub(crate) struct KernelCall<'a> {
    pub name: &'static str,
    pub inputs: &'a [&'a Tensor],
    /// Returns the attributes. It is called only for a user's kernel.
    pub get_attrs: &'a dyn Fn() -> Vec<(&'static str, Attr)>,
}

/// Creates a [`KernelCall`] from a kernel's name, its inputs and any attributes.
macro_rules! kernel_call {
    ($name:expr, $inputs:expr $(, $attr:literal: $value:expr)*) => {
        $crate::dispatch::KernelCall { name: $name, inputs: $inputs, get_attrs: &|| vec![$(($attr, $value.into())),*] }
    };
}

pub(crate) use kernel_call;

/// Widens `integers` to the type of the axes and bounds that ops take.
pub(crate) fn widen_integers(integers: &[isize]) -> tenrec_ops::IntList {
    integers.iter().map(|&integer| integer as i64).collect()
}

impl Device {
    /// Runs the kernel with the TF.js name `name`. `inputs` are positional and `attrs` are named, both as in the
    /// kernel's TF.js declaration.
    ///
    /// ```
    /// # use tenrec::{Device, Tensor};
    /// let x = Tensor::new(&[1, 2, 3], &[3])?;
    /// let sums = Device::cpu()?.run("Cumsum", &[&x], &[("axis", 0.into()), ("reverse", true.into())])?;
    /// assert_eq!(sums[0].to_vec::<i32>()?, [6, 5, 3]);
    /// # Ok::<(), tenrec::Error>(())
    /// ```
    pub fn run(&self, name: &str, inputs: &[&Tensor], attrs: &[(&str, Attr)]) -> Result<Vec<Tensor>> {
        let outputs = self.runtime.call_all(name, &Vec::from_iter(inputs.iter().map(|input| &input.value)), attrs)?;
        Ok(outputs.into_iter().map(|value| self.wrap_value(value)).collect())
    }

    /// Returns the results of `lower`, or those of `call` if a user has replaced its kernel. Errors name that kernel.
    pub(crate) fn dispatch_list(
        &self,
        call: KernelCall<'_>,
        lower: &dyn Fn(&GraphBuilder) -> tenrec_core::Result<Outputs>,
    ) -> Result<Vec<Tensor>> {
        if self.runtime.is_registered_by_user(call.name) {
            return self.run(call.name, call.inputs, &(call.get_attrs)());
        }
        let wrap_output = |value: Value| shape::check(value.shape()).map(|_| self.wrap_value(value));
        let outputs = lower(&self.runtime).and_then(|outputs| outputs.into_iter().map(wrap_output).collect());
        Ok(outputs.map_err(|error| error.in_kernel(call.name))?)
    }

    /// [`Device::dispatch_list`] with one result.
    pub(crate) fn dispatch(
        &self,
        call: KernelCall<'_>,
        lower: &dyn Fn(&GraphBuilder) -> tenrec_core::Result<Value>,
    ) -> Result<Tensor> {
        let name = call.name;
        let output = self.dispatch_list(call, &|graph| Ok([lower(graph)?].into()))?.into_iter().next();
        Ok(output.ok_or_else(|| invalid!("{name}: expected one output, got none"))?)
    }
}
