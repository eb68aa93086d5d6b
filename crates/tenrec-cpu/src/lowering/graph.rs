//! The graph of stages that a plan is lowered to.

use smallvec::SmallVec;
use std::ops::Range;
use tenrec_cpu_ops::UpdateSliceStage;
use tenrec_cpu_stage::{Stage, StageSpec};

/// A stage with the values that it reads and writes.
pub struct StageNode {
    pub stage: Box<dyn Stage>,
    pub spec: StageSpec,
    /// The value id of each input.
    pub inputs: SmallVec<usize, 4>,
    /// The id of the value that it writes.
    pub output: usize,
    /// The offset of its first element in the `output` value.
    pub output_offset: usize,
    /// The distance between its matrix rows in the `output` value, in elements.
    pub row_stride: usize,
    /// Whether other nodes write other parts of `output`, which is then the result of a concatenation.
    pub shares_output: bool,
    /// Whether each column of its result reads only the same column of input 0, as in a depthwise convolution.
    pub is_channelwise: bool,
    /// For a concatenation, the columns that this node copies. Other nodes write the rest.
    pub copied_columns: Option<Vec<Range<usize>>>,
    /// For an `UpdateSlice` whose base is an input of the plan with no other reader, the kernel that runs if that input
    /// is donated. Such a node is a group of its own.
    pub in_place_update: Option<UpdateSliceStage>,
}

impl StageNode {
    /// Returns the stage rows that contain the `offsets` of this node's result.
    pub fn get_rows_containing(&self, offsets: Range<usize>) -> Range<usize> {
        offsets.start / self.spec.row_len()..offsets.end.div_ceil(self.spec.row_len())
    }
}

/// Nodes in topological order. Value ids number the plan's inputs first, and then the result of each node.
pub struct StageGraph {
    pub nodes: Vec<StageNode>,
    /// The element count of each value.
    pub value_lens: Vec<usize>,
    pub input_count: usize,
    /// The value id of each output of the plan.
    pub outputs: Vec<usize>,
}
