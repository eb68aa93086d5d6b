//! Assigns memory to each value, and reuses the memory of values that are no longer read.

use crate::lowering::graph::StageGraph;
use crate::schedule::arena::ArenaAllocator;
use crate::schedule::group::StageGroup;
use tenrec_cpu_simd::MAX_LANES;

/// Where a value is during a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoryLocation {
    /// In the input whose index is the value's id.
    Input,
    /// In the buffer at this index of [`MemoryPlan::buffer_values`].
    Buffer(usize),
    /// At this offset of the arena, in elements.
    Arena(usize),
    /// In a line buffer, or nowhere if its node writes into a concatenation instead.
    Unallocated,
}

pub struct MemoryPlan {
    /// The location of each value.
    pub locations: Vec<MemoryLocation>,
    /// The values that have their own buffer: the outputs, and the results that may take over a donated input.
    pub buffer_values: Vec<usize>,
    /// The number of elements in the arena.
    pub arena_len: usize,
}

/// Plans the memory for running `groups`. A value is live from the first group that writes it to the last that reads it.
pub fn plan_memory(graph: &StageGraph, groups: &[StageGroup]) -> MemoryPlan {
    let (mut locations, mut buffer_values) = (vec![MemoryLocation::Unallocated; graph.value_lens.len()], Vec::new());
    locations[..graph.input_count].fill(MemoryLocation::Input);
    let updated_values = graph.nodes.iter().filter(|node| node.in_place_update.is_some()).map(|node| node.output);
    for value in graph.outputs.iter().copied().chain(updated_values) {
        if locations[value] == MemoryLocation::Unallocated {
            locations[value] = MemoryLocation::Buffer(buffer_values.len());
            buffer_values.push(value);
        }
    }
    let mut last_groups = vec![0; graph.value_lens.len()];
    for (index, group) in groups.iter().enumerate() {
        for node in &graph.nodes[group.nodes.clone()] {
            node.inputs.iter().chain([&node.output]).for_each(|&value| last_groups[value] = index);
        }
    }
    let (mut arena, mut expiring_blocks) = (ArenaAllocator::default(), vec![Vec::new(); groups.len()]);
    for (index, group) in groups.iter().enumerate() {
        for (node, line_buffer) in graph.nodes[group.nodes.clone()].iter().zip(&group.line_buffers) {
            if line_buffer.is_none() && locations[node.output] == MemoryLocation::Unallocated {
                let block = arena.allocate(graph.value_lens[node.output].next_multiple_of(MAX_LANES));
                locations[node.output] = MemoryLocation::Arena(block.start);
                expiring_blocks[last_groups[node.output]].push(block);
            }
        }
        std::mem::take(&mut expiring_blocks[index]).into_iter().for_each(|block| arena.free(block));
    }
    MemoryPlan { locations, buffer_values, arena_len: arena.len() }
}
