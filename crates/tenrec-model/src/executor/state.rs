//! The state that persists between runs: variables, hash tables and random generators.

use super::value::RuntimeValue;
use rustc_hash::FxHashMap;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tenrec_core::{DType, Result, invalid};
use tenrec_engine::Value;

/// Locks `mutex` and ignores poisoning. The data must be valid at every point where a holder can panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A variable or a hash table.
#[derive(Default)]
pub struct Resource {
    pub contents: Mutex<ResourceContents>,
    /// Whether runs modify it, so that no recording may treat its value as a constant.
    is_mutable: AtomicBool,
}

#[derive(Default)]
pub struct ResourceContents {
    /// The value of a variable, or the values of a table. It is `None` until the resource is initialized.
    pub value: Option<RuntimeValue>,
    /// The keys of a table, as a vector.
    pub keys: Option<Value>,
    /// The dtypes of the keys and of the values of a table, if its model declares them.
    pub table_dtypes: Option<[DType; 2]>,
    /// Maps the bytes of each key of a table to its row in `value`.
    pub rows: HashMap<Arc<[u8]>, i32>,
}

impl ResourceContents {
    /// Returns the tensor. `name` is the resource's name, for the error.
    pub fn get_tensor(&self, name: &str) -> Result<Value> {
        self.value.as_ref().ok_or_else(|| invalid!("variable {name:?} is not initialized"))?.as_tensor().cloned()
    }
}

/// The resources of a model, which its signatures share.
#[derive(Default)]
pub struct State {
    resources: Mutex<FxHashMap<Arc<str>, Arc<Resource>>>,
    generators: Mutex<FxHashMap<String, fastrand::Rng>>,
    version: AtomicU64,
}

impl State {
    /// Returns the resource `name`, which is created uninitialized on first use.
    pub fn get_resource(&self, name: &Arc<str>) -> Arc<Resource> {
        lock(&self.resources).entry(name.clone()).or_default().clone()
    }

    /// Returns the tensor in `value`, or the current value of the variable that it names.
    pub fn dereference(&self, value: &RuntimeValue) -> Result<Value> {
        match value {
            RuntimeValue::Resource(name) => lock(&self.get_resource(name).contents).get_tensor(name),
            _ => value.as_tensor().cloned(),
        }
    }

    /// Returns the values of all initialized variables and tables.
    pub fn collect_tensors(&self) -> Vec<Value> {
        let resources = lock(&self.resources);
        resources.iter().filter_map(|(name, resource)| lock(&resource.contents).get_tensor(name).ok()).collect()
    }

    /// Applies `modify` atomically to the resource `name`, and invalidates recordings that may hold its old value.
    pub fn update<T>(&self, name: &Arc<str>, modify: impl FnOnce(&mut ResourceContents) -> Result<T>) -> Result<T> {
        let resource = self.get_resource(name);
        let result = modify(&mut lock(&resource.contents));
        if !resource.is_mutable.load(SeqCst) {
            self.version.fetch_add(1, SeqCst);
        }
        result
    }

    /// Whether the resource `name` has been [marked](State::mark_mutable).
    pub fn is_mutable(&self, name: &Arc<str>) -> bool {
        self.get_resource(name).is_mutable.load(SeqCst)
    }

    /// Excludes the resource `name` from future recordings, and invalidates those that may hold its value.
    pub fn mark_mutable(&self, name: &Arc<str>) {
        // A recording that sees the old version and the old flag is invalidated by the second increment.
        self.version.fetch_add(1, SeqCst);
        self.get_resource(name).is_mutable.store(true, SeqCst);
        self.version.fetch_add(1, SeqCst);
    }

    /// A counter that changes whenever a resource that a recording may hold changes.
    pub fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    /// Returns the next generator in the sequence of the node `node_name`. A `seed` of 0 selects a random seed.
    pub fn fork_generator(&self, node_name: &str, seed: u64) -> fastrand::Rng {
        let create = || fastrand::Rng::with_seed(if seed == 0 { RandomState::new().hash_one(node_name) } else { seed });
        lock(&self.generators).entry(node_name.into()).or_insert_with(create).fork()
    }
}
