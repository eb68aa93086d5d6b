//! The order in which Keras runs the calls of a functional model. It matters because `MultiHeadAttention` removes the
//! masks of its inputs, so that later calls do not see them.

use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// The name of a layer and the index of one of its calls.
pub type CallId<'a> = (&'a str, usize);

/// Returns the calls that `outputs` depend on, each after its `producers`, by a depth-first search.
fn list_in_postorder<'a>(
    producers: &FxHashMap<CallId<'a>, Vec<CallId<'a>>>,
    outputs: &[CallId<'a>],
) -> Vec<CallId<'a>> {
    let (mut visited, mut postorder) = (FxHashSet::default(), Vec::new());
    let mut stack = Vec::from_iter(outputs.iter().rev().map(|&call| (call, false)));
    while let Some((call, is_expanded)) = stack.pop() {
        if is_expanded {
            postorder.push(call);
        } else if visited.insert(call) {
            stack.push((call, true));
            stack.extend(producers.get(&call).into_iter().flatten().rev().map(|&producer| (producer, false)));
        }
    }
    postorder
}

/// Returns a sort key for each call that `outputs` depend on. Calls run by decreasing distance from the outputs, and
/// then in the order in which a pass from the outputs reaches them.
pub fn rank_calls<'a>(
    producers: &FxHashMap<CallId<'a>, Vec<CallId<'a>>>,
    outputs: &[CallId<'a>],
) -> FxHashMap<CallId<'a>, (Reverse<usize>, usize)> {
    let (mut ranks, mut layer_depths) = (FxHashMap::default(), FxHashMap::default());
    let mut raise_depth = |call, min_depth: usize| {
        let position = ranks.len();
        let (Reverse(depth), _) = ranks.entry(call).or_insert((Reverse(0), position));
        *depth = min_depth.max(*depth);
        *depth
    };
    for call in list_in_postorder(producers, outputs).into_iter().rev() {
        let layer_depth = layer_depths.entry(call.0).or_default();
        *layer_depth = raise_depth(call, *layer_depth);
        producers.get(&call).into_iter().flatten().for_each(|&producer| _ = raise_depth(producer, *layer_depth + 1));
    }
    ranks
}
