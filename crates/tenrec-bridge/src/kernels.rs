//! Lists and calls TF.js's kernels.

use crate::argument_buffer::RequestReader;
use crate::call_types::{Response, Table};
use crate::session::Session;
use tenrec_core::{Error, Result, invalid};

impl Session {
    pub(crate) fn list_kernels(&self) -> Table {
        Table::from_rows(self.registry.iter().map(|kernel| {
            let (inputs, attrs) = (kernel.inputs().join(" "), kernel.attrs().join(" "));
            format!("{}\t{inputs}\t{attrs}\t{}\t{}", kernel.name(), kernel.is_variadic(), kernel.returns_list())
        }))
    }

    pub(crate) fn run_kernel(&mut self, kernel_index: usize, request: &[f64]) -> Result<Response> {
        let kernel = self.registry.iter().nth(kernel_index);
        let kernel = kernel.ok_or_else(|| invalid!("no kernel has the index {kernel_index}"))?;
        let ((mut inputs, mut attrs), mut reader) =
            (std::mem::take(&mut self.kernel_arguments), RequestReader(request));
        let mut decode_arguments = || {
            for _ in 0..reader.read_usize()? {
                inputs.push(self.decode_tensor(&mut reader)?);
            }
            kernel.attrs().iter().try_for_each(|_| reader.read_attr().map(|attr| attrs.push(attr)))
        };
        decode_arguments().map_err(|error: Error| error.in_kernel(kernel.name()))?;
        let outputs = kernel.call(&self.engine, &inputs, &attrs)?;
        self.encode_outputs(outputs, &inputs);
        inputs.clear();
        attrs.clear();
        self.kernel_arguments = (inputs, attrs);
        Ok(Response)
    }
}
