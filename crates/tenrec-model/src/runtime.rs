//! An engine together with its registry of kernels.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use tenrec_core::{Result, invalid};
use tenrec_engine::{Engine, Value};
use tenrec_kernels::{Attr, Kernel, Outputs, Registry};

struct KernelTable {
    registry: Registry,
    /// The names that have been passed to [`Runtime::register`].
    user_names: FxHashSet<&'static str>,
}

/// Calls kernels by name on an [`Engine`], to which it dereferences.
pub struct Runtime {
    engine: Engine,
    kernels: RwLock<KernelTable>,
    /// The number of calls of [`Runtime::register`].
    version: AtomicU64,
}

impl Runtime {
    /// Creates a runtime with the built-in kernels on `engine`.
    pub fn new(engine: Engine) -> Runtime {
        let kernels = KernelTable { registry: Registry::builtin(), user_names: FxHashSet::default() };
        Runtime { engine, kernels: RwLock::new(kernels), version: AtomicU64::new(0) }
    }

    /// Adds `kernel`, or replaces the one with its name.
    pub fn register(&self, kernel: Kernel) {
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        kernels.user_names.insert(kernel.name());
        kernels.registry.register(kernel);
        self.version.fetch_add(1, Ordering::SeqCst);
    }

    /// Whether the kernel `name` has been added or replaced by [`Runtime::register`].
    pub fn is_registered_by_user(&self, name: &str) -> bool {
        self.version() > 0 && self.read_kernels().user_names.contains(name)
    }

    /// Returns the names of all kernels.
    pub fn kernel_names(&self) -> Vec<&'static str> {
        self.read_kernels().registry.iter().map(Kernel::name).collect()
    }

    fn read_kernels(&self) -> RwLockReadGuard<'_, KernelTable> {
        self.kernels.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// A counter that changes whenever a kernel is registered.
    pub(crate) fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    pub(crate) fn get_kernel(&self, name: &str) -> Result<Kernel> {
        self.read_kernels().registry.get(name).cloned().ok_or_else(|| invalid!("there is no kernel {name:?}"))
    }

    /// Calls the kernel `name`, with `inputs` in the order of [`Kernel::inputs`].
    pub fn call_all(&self, name: &str, inputs: &[&Value], attrs: &[(&str, Attr)]) -> Result<Outputs> {
        let kernel = self.get_kernel(name)?;
        if !kernel.is_variadic() && inputs.len() > kernel.inputs().len() {
            return Err(invalid!("{name}: expected the inputs {:?}, got {} inputs", kernel.inputs(), inputs.len()));
        }
        let mut ordered_attrs: SmallVec<Attr, 8> = std::iter::repeat_n(Attr::Missing, kernel.attrs().len()).collect();
        for (key, value) in attrs {
            let index = kernel.attrs().iter().position(|known| known == key);
            let create_error = || invalid!("{name}: expected an attribute among {:?}, got {key:?}", kernel.attrs());
            ordered_attrs[index.ok_or_else(create_error)?] = value.clone();
        }
        let inputs: SmallVec<_, 4> = inputs.iter().map(|&input| Some(input.clone())).collect();
        kernel.call(&self.engine, &inputs, &ordered_attrs)
    }

    /// Returns the first output of [`Runtime::call_all`].
    pub fn call(&self, name: &str, inputs: &[&Value], attrs: &[(&str, Attr)]) -> Result<Value> {
        self.call_all(name, inputs, attrs)?.into_iter().next().ok_or_else(|| invalid!("{name}: it returned no output"))
    }
}

impl Deref for Runtime {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
