//! The lookup of kernels by name.

use crate::kernel::Kernel;
use crate::kernels::list_builtin_kernels;
use rustc_hash::FxHashMap;

/// A set of kernels with distinct names.
#[derive(Clone, Default)]
pub struct Registry {
    kernels: Vec<Kernel>,
    indices_by_name: FxHashMap<&'static str, usize>,
}

impl Registry {
    /// Creates the registry of every TF.js kernel that does not need a canvas.
    pub fn builtin() -> Registry {
        let mut registry = Registry::default();
        list_builtin_kernels().for_each(|kernel| registry.register(kernel));
        registry
    }

    /// Adds `kernel`, or replaces the one with its name.
    pub fn register(&mut self, kernel: Kernel) {
        match *self.indices_by_name.entry(kernel.name()).or_insert(self.kernels.len()) {
            index if index < self.kernels.len() => self.kernels[index] = kernel,
            _ => self.kernels.push(kernel),
        }
    }

    /// Returns the kernel with the TF.js name `name`.
    pub fn get(&self, name: &str) -> Option<&Kernel> {
        self.indices_by_name.get(name).map(|&index| &self.kernels[index])
    }

    /// The kernels, in the order in which their names were first registered.
    pub fn iter(&self) -> std::slice::Iter<'_, Kernel> {
        self.kernels.iter()
    }
}
