//! Extends the data movement primitives, which take only numbers, to strings.

use crate::checks::get_common_dtype;
use crate::host::{create_iota, try_with_capacity};
use smallvec::SmallVec;
use std::sync::Arc;
use tenrec_core::{DType, Result};
use tenrec_engine::{GraphBuilder, Value};

/// The results of an op that may have several.
pub type Outputs = SmallVec<Value, 1>;

/// Applies `movement`, which only copies elements or creates zeros, to `sources` of any one dtype.
///
/// For strings, it moves their indices in a table whose entry 0 is the empty string, and then looks them up.
pub fn move_to_outputs(
    graph: &GraphBuilder,
    sources: &[Value],
    movement: &dyn Fn(&[Value]) -> Result<Outputs>,
) -> Result<Outputs> {
    sources.iter().try_for_each(|source| get_common_dtype(&sources[0], source).map(drop))?;
    if sources.first().is_none_or(|source| source.dtype() != DType::String) {
        return movement(sources);
    }
    let mut table = try_with_capacity::<Arc<[u8]>>(1 + sources.iter().map(Value::size).sum::<usize>())?;
    table.push(Arc::default());
    let mut table_indices = Vec::new();
    for source in sources {
        table_indices.push(create_iota(graph, table.len(), source.shape())?);
        table.extend(source.strings()?.iter().cloned());
    }
    let look_up_strings = |indices: &Value| {
        let mut strings = try_with_capacity(indices.size())?;
        strings.extend(graph.read(indices)?.iter().map(|&index| table[index as usize].clone()));
        Value::from_strings(strings, indices.shape())
    };
    movement(&table_indices)?.iter().map(look_up_strings).collect()
}

/// [`move_to_outputs`] with one result.
pub fn move_from_sources(
    graph: &GraphBuilder,
    sources: &[Value],
    movement: &dyn Fn(&[Value]) -> Result<Value>,
) -> Result<Value> {
    Ok(move_to_outputs(graph, sources, &|sources| Ok(Outputs::from([movement(sources)?])))?.remove(0))
}

/// [`move_to_outputs`] with one source and one result.
pub fn move_elements(graph: &GraphBuilder, x: &Value, movement: &dyn Fn(&Value) -> Result<Value>) -> Result<Value> {
    if x.dtype() != DType::String {
        return movement(x);
    }
    move_from_sources(graph, std::slice::from_ref(x), &|sources| movement(&sources[0]))
}
