//! Operators that select, repeat or check other nodes.

use std::ops::Range;
use tenrec_engine::Value;

/// A control flow operator. Inputs and outputs may be tensors, lists or resources.
#[derive(Clone, Debug)]
pub enum ControlOp {
    /// Returns its inputs, of which there may be none.
    Identity,
    /// `(value, condition)`: returns `value` as output 0 if `condition` is false, and otherwise as output 1. The other
    /// output is dead.
    Switch,
    /// Returns its first input that is not dead, and the int32 index of that input.
    Merge,
    /// `(condition, arguments...)`: runs subgraph 0 if `condition` is false, and otherwise subgraph 1.
    If,
    /// `(index, arguments...)`: runs subgraph `index`, or the last subgraph if `index` is out of range.
    Case { branch_count: usize },
    /// Replaces its inputs with the outputs of subgraph 1 while subgraph 0 returns true for them.
    While,
    /// Runs subgraph 0 until one of its exits is live, or all of its carried values are dead. The subgraph maps
    /// `(inputs..., carried...)` to `(carried..., exits...)`, and the carried values are dead in the first iteration.
    DataflowLoop {
        /// For each input, whether it is dead after the first iteration.
        is_initial_value: Box<[bool]>,
        carried_count: usize,
    },
    /// `(states..., sequences...)`: runs subgraph 0 on the states and on each slice of the sequences along `axis`. The
    /// subgraph returns `(states..., outputs...)`. The result is the final states, followed by each output stacked
    /// along `axis` in iteration order.
    Scan { state_count: usize, axis: usize, is_reversed: bool },
    /// `(max_count, condition, carried..., invariants...)`, of which the first two may be absent: runs subgraph 0 while
    /// `condition` is true, at most `max_count` times. The subgraph maps `(int64 iteration, condition, carried...,
    /// invariants...)` to `(condition, carried..., outputs...)`. The result is the final carried values, followed by
    /// each output stacked along a new first axis.
    Loop {
        carried_count: usize,
        /// The stack of each output if there is no iteration.
        empty_stacks: Box<[Value]>,
    },
    /// `(condition, details...)`: fails with `message` and the string scalars in `details` if `condition` is false.
    Assert { message: Box<str> },
}

impl ControlOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            ControlOp::Switch => 1..2,
            ControlOp::If | ControlOp::Case { .. } | ControlOp::Assert { .. } => 0..1,
            ControlOp::Loop { .. } => 0..1,
            _ => 0..0,
        }
    }
}
