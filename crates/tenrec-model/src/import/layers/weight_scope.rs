//! Finds the weights of a layer. Their names are paths whose form depends on the library that saved the model.

use crate::import::tensor_data::Weights;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::rc::Rc;
use tenrec_core::{Result, invalid};
use tenrec_engine::Value;

/// The parts of a weight's path that identify one layer.
#[derive(Clone, Default)]
pub struct WeightScope<'a> {
    /// The names of the layer's wrappers and then its own. One of them is a component of the path.
    owners: Vec<&'a str>,
    /// Substrings of the path that distinguish layers of the same name, outermost first.
    hints: Vec<String>,
    /// The number of weights that the outermost owner has looked up. Some files name weights by that index.
    lookup_count: Rc<Cell<usize>>,
}

impl<'a> WeightScope<'a> {
    /// Returns an empty scope for a layer of the model that has this scope.
    pub fn enter_model(&self) -> WeightScope<'a> {
        let hints = self.hints.iter().cloned().chain(self.owners.iter().map(|owner| format!("/{owner}/")));
        WeightScope { hints: hints.collect(), ..WeightScope::default() }
    }

    pub fn add_owner(&mut self, name: &'a str) {
        self.owners.push(name);
    }

    /// Makes lookups prefer paths that contain `hint`.
    pub fn add_hint(&mut self, hint: String) {
        self.hints.push(hint);
    }

    /// Starts another call of the layer, which looks up the same weights again.
    pub fn restart_lookups(&self) {
        self.lookup_count.set(0);
    }

    /// Returns a string that is unique to the layer within its model file.
    pub fn create_key(&self) -> String {
        self.hints.concat() + &self.owners.join("/")
    }

    /// Whether `weights` has `name` under a path that can only be this layer's.
    pub fn has_weight(&self, weights: &Weights, name: &str) -> bool {
        matches!(self.owners[..], [owner] if self.find_exact(weights, owner, name).is_some())
    }

    /// Returns the layer's next weight, which is called `name`.
    pub fn find_weight<'w>(&self, weights: &'w Weights, name: &str) -> Result<&'w Value> {
        let index = self.lookup_count.replace(self.lookup_count.get() + 1).to_string();
        let mut candidates =
            [name, &index].into_iter().flat_map(|name| self.owners.iter().map(move |owner| (owner, name)));
        let found = candidates.find_map(|(owner, name)| self.search_paths(weights, owner, name).transpose());
        found.unwrap_or_else(|| Err(invalid!("the model has no weight {name:?} for it")))
    }

    /// Returns the entry of `weights` whose path is that of the layer's weight `name`.
    pub fn find_by_name<'w, T>(&self, weights: &'w FxHashMap<String, T>, name: &str) -> Result<Option<&'w T>> {
        self.owners.iter().find_map(|owner| self.search_paths(weights, owner, name).transpose()).transpose()
    }

    /// Whether `path` has the name of the layer or of a wrapper as a directory.
    pub fn owns_path(&self, path: &str) -> bool {
        path.rsplit('/').skip(1).any(|directory| self.owners.contains(&directory))
    }

    fn find_exact<'w, T>(&self, weights: &'w FxHashMap<String, T>, owner: &str, name: &str) -> Option<&'w T> {
        weights.get(&format!("{owner}/{name}")).filter(|_| self.hints.len() <= 1)
    }

    /// Returns the weight with the shortest path that contains `owner` and ends in `name`.
    fn search_paths<'w, T>(&self, weights: &'w FxHashMap<String, T>, owner: &str, name: &str) -> Result<Option<&'w T>> {
        if let Some(weight) = self.find_exact(weights, owner, name) {
            return Ok(Some(weight));
        }
        let (infix, suffix) = (format!("/{owner}/"), format!("/{name}"));
        let is_match =
            |path: &&String| path.ends_with(&suffix) && (path.starts_with(&infix[1..]) || path.contains(&infix));
        let mut paths = Vec::from_iter(weights.keys().filter(is_match).map(|path| format!("/{path}")));
        for hint in &self.hints {
            if paths.iter().any(|path| path.contains(hint)) {
                paths.retain(|path| path.contains(hint));
            }
        }
        let get_depth = |path: &String| path.matches('/').count();
        paths.sort_by_key(|path| (get_depth(path), path.clone()));
        match &paths[..] {
            [a, b, ..] if get_depth(a) == get_depth(b) => {
                Err(invalid!("its weight could be {:?} or {:?}", &a[1..], &b[1..]))
            }
            paths => Ok(paths.first().and_then(|path| weights.get(&path[1..]))),
        }
    }
}
