//! Matches the weights in a Keras file with the variables of its layers, and names them as TF.js does.

use crate::import::layers::WeightScope;
use rustc_hash::FxHashMap;
use tenrec_core::{DType, Result, ensure, invalid};

/// How the path of a stored weight identifies its variable.
#[derive(Clone, Copy, PartialEq)]
pub enum WeightLayout {
    /// By classes and indices, such as `layers/dense_1/vars/0`, in a `.keras` archive.
    Indexed,
    /// By names, such as `model/head/kernel`, in an HDF5 file or the TF.js converter's output.
    Named,
}

pub struct StoredWeight {
    pub path: String,
    /// The name of the top-level layer that has it, or an empty string if the file does not say.
    pub group: String,
    pub shape: Vec<usize>,
    pub dtype: DType,
}

/// The position of a layer in the model, in the terms of each [`WeightLayout`].
#[derive(Clone, Default)]
pub struct LayerLocation<'a> {
    /// The path of the layer in the indexed layout, with a trailing slash. It is unique.
    pub directory: String,
    /// The name of the top-level layer that is or contains it.
    group: Option<&'a str>,
    scope: WeightScope<'a>,
}

impl<'a> LayerLocation<'a> {
    /// Returns the location of the layer `name` of the model at this location. `key` is its indexed name.
    pub fn enter_member(&self, name: &'a str, key: &str) -> LayerLocation<'a> {
        let mut scope = self.scope.enter_model();
        scope.add_owner(name);
        LayerLocation { directory: format!("{}layers/{key}/", self.directory), group: self.group.or(Some(name)), scope }
    }

    /// Returns the location of the layer that the `TimeDistributed` at this location wraps.
    pub fn enter_wrapper(&self) -> LayerLocation<'a> {
        LayerLocation { directory: format!("{}layer/", self.directory), ..self.clone() }
    }
}

/// The position of a variable within its layer.
#[derive(Clone, Default)]
pub struct VariableLocation {
    /// The attribute path of the sublayer that has it, with a trailing slash, or an empty string.
    pub directory: String,
    /// Its index among the variables of that sublayer.
    pub index: usize,
    /// The name of that sublayer, if others have a variable of the same name.
    pub sublayer_name: Option<String>,
    /// Its name, or an empty string if Keras generates one, in which case the layer has no other variable.
    pub name: &'static str,
}

/// Assigns a new name to each stored weight.
pub struct WeightBinder<'a> {
    weights: &'a [StoredWeight],
    layout: WeightLayout,
    /// The index of each weight, by its group and its path. Paths in a group start with the group's name.
    indices: FxHashMap<&'a str, FxHashMap<String, usize>>,
    names: Vec<Option<String>>,
}

impl<'a> WeightBinder<'a> {
    pub fn new(weights: &'a [StoredWeight], layout: WeightLayout) -> Result<WeightBinder<'a>> {
        let mut indices = FxHashMap::<_, FxHashMap<_, _>>::default();
        for (index, StoredWeight { path, group, .. }) in weights.iter().enumerate() {
            let key = if group.is_empty() { path.clone() } else { format!("{group}/{path}") };
            let is_unique = indices.entry(&group[..]).or_default().insert(key, index).is_none();
            ensure!(is_unique, "two weights are named {path:?}; rename one layer or load the .keras file");
        }
        Ok(WeightBinder { weights, layout, indices, names: vec![None; weights.len()] })
    }

    fn get_group(&self, layer: &LayerLocation<'_>) -> Option<&FxHashMap<String, usize>> {
        self.indices.get("").or_else(|| self.indices.get(layer.group?))
    }

    fn find_index(&self, layer: &LayerLocation<'_>, variable: &VariableLocation) -> Result<Option<usize>> {
        let Some(indices) = self.get_group(layer) else { return Ok(None) };
        if self.layout == WeightLayout::Indexed {
            // Whether the attribute of a sublayer is private depends on the class and on the version of Keras.
            let get_path = |prefix| format!("{}{prefix}{}vars/{}", layer.directory, variable.directory, variable.index);
            return Ok(["", "_"].into_iter().find_map(|prefix| indices.get(&get_path(prefix)).copied()));
        }
        if variable.name.is_empty() {
            return Ok(self.list_weights(layer).first().map(|&(index, _)| index));
        }
        let mut scope = layer.scope.clone();
        variable.sublayer_name.iter().for_each(|name| scope.add_hint(format!("/{name}/")));
        Ok(scope.find_by_name(indices, variable.name)?.copied())
    }

    /// Returns the index of each weight of `layer` and its sublayers, with a name that is unique within `layer`.
    fn list_weights(&self, layer: &LayerLocation<'_>) -> Vec<(usize, String)> {
        let entries = self.get_group(layer).into_iter().flatten();
        if self.layout == WeightLayout::Indexed {
            let get_name = |path: &str| Some(path.strip_prefix(&layer.directory)?.replace("vars/", ""));
            return entries.filter_map(|(path, &index)| Some((index, get_name(path)?))).collect();
        }
        let mut indices = Vec::from_iter(entries.filter(|(path, _)| layer.scope.owns_path(path)).map(|entry| *entry.1));
        indices.sort_unstable();
        indices.into_iter().enumerate().map(|(position, index)| (index, position.to_string())).collect()
    }

    fn assign_name(&mut self, index: usize, name: String) -> Result<()> {
        let (assigned, path) = (self.names[index].get_or_insert_with(|| name.clone()), &self.weights[index].path);
        ensure!(*assigned == name, "the weight {path:?} could be {assigned:?} or {name:?}");
        Ok(())
    }

    /// Returns the weight of `variable`, and renames it to `name`.
    pub fn bind(
        &mut self,
        layer: &LayerLocation<'_>,
        variable: &VariableLocation,
        name: String,
    ) -> Result<&'a StoredWeight> {
        let index = self.find_index(layer, variable)?;
        let index = index.ok_or_else(|| {
            invalid!("the file has no weight {name:?}, so it is incomplete or two nested models share this layer")
        })?;
        self.assign_name(index, name).map(|()| &self.weights[index])
    }

    /// Renames the weights of a custom `layer` to `owner/0`, `owner/1` and so on. In the indexed layout, those of a
    /// sublayer become `owner/attribute/0`.
    pub fn bind_all(&mut self, layer: &LayerLocation<'_>, owner: &str) -> Result<()> {
        let mut weights = self.list_weights(layer).into_iter();
        weights.try_for_each(|(index, name)| self.assign_name(index, format!("{owner}/{name}")))
    }

    /// Whether the model is a topology alone, as a TF.js model may be.
    pub fn is_topology_only(&self) -> bool {
        self.weights.is_empty() && self.layout == WeightLayout::Named
    }

    /// Returns the new name of each weight. A weight that no layer uses is an error.
    pub fn finish(self) -> Result<Vec<String>> {
        let check_bound = |(name, weight): (Option<String>, &StoredWeight)| {
            name.ok_or_else(|| invalid!("no layer in the config has the weight {:?}", weight.path))
        };
        self.names.into_iter().zip(self.weights).map(check_bound).collect()
    }
}
