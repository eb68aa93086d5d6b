//! Converts each TensorFlow 1 loop of Enter, Merge, Switch, NextIteration and Exit nodes to one node with a subgraph.
//!
//! The nodes between a loop's Enter and Exit nodes are its *frame*, which becomes the body of a
//! [`ControlOp::DataflowLoop`]. Its Merge nodes see the entering values in the first iteration and the back edges
//! afterwards, and its Switch nodes leave either the Exit or the NextIteration nodes dead.

use crate::graph::{ControlOp, Graph, IdAllocator, Node, NodeId, Origin, ValueId, sort_topologically};
use crate::limits::MAX_DEPTH;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use tenrec_core::{Result, ensure, invalid};

/// Marks an identity node as the entry to a frame or the exit from one.
pub enum FrameBoundary {
    /// With `is_constant`, every iteration sees the value. Otherwise only the first does.
    Enter {
        frame_name: String,
        is_constant: bool,
    },
    Exit,
}

pub type FrameBoundaries = FxHashMap<NodeId, FrameBoundary>;

#[derive(Default)]
struct Frame {
    name: String,
    /// The index of the enclosing frame.
    parent: usize,
    depth: usize,
    nodes: Vec<Node>,
    /// The Enter nodes whose values only the first iteration sees.
    initial_values: FxHashSet<NodeId>,
    /// The indices of its Exit nodes among the nodes of the parent.
    exit_indices: Vec<usize>,
}

/// Returns `nodes` with one node in place of each outermost frame.
pub fn convert_frames(nodes: Vec<Node>, boundaries: &FrameBoundaries, ids: &IdAllocator) -> Result<Vec<Node>> {
    if boundaries.is_empty() {
        return Ok(nodes);
    }
    let mut frames = assign_frames(nodes, boundaries)?;
    // A frame follows its parent, so inner loops are converted first.
    while frames.len() > 1 {
        let frame = frames.remove(frames.len() - 1);
        let (parent_nodes, id) = (&mut frames[frame.parent].nodes, ids.allocate());
        let mut exit_values = Vec::new();
        for (output, &index) in frame.exit_indices.iter().enumerate() {
            let exit = &mut parent_nodes[index];
            exit_values.push(*exit.inputs.first().ok_or_else(|| invalid!("{} has no input", exit.origin))?);
            (exit.inputs, exit.control_inputs) = (vec![ValueId::new(id, output)], Vec::new());
        }
        parent_nodes.push(create_loop_node(frame, exit_values, id)?);
    }
    Ok(frames.remove(0).nodes)
}

/// Groups `nodes` by frame. Frame 0 is the graph itself. Enter and Exit nodes belong to the enclosing frame.
fn assign_frames(nodes: Vec<Node>, boundaries: &FrameBoundaries) -> Result<Vec<Frame>> {
    let mut frames = vec![Frame::default()];
    // The frame in which the outputs of each node are visible.
    let mut output_frames = FxHashMap::<NodeId, usize>::default();
    let mut child_frames = FxHashMap::<(usize, &str), usize>::default();
    for node in sort_topologically(nodes)? {
        let dependencies = node.dependencies().filter(|value| value.output != ValueId::BACK_EDGE);
        let input_frames = dependencies.filter_map(|value| output_frames.get(&value.node).copied());
        let input_frame = input_frames.max_by_key(|&frame| frames[frame].depth).unwrap_or(0);
        let (owner, output_frame) = match boundaries.get(&node.id) {
            None => (input_frame, input_frame),
            Some(FrameBoundary::Enter { frame_name, is_constant }) => {
                let depth = frames[input_frame].depth + 1;
                ensure!(depth <= MAX_DEPTH, "loop {frame_name:?} is nested past the limit of {MAX_DEPTH} levels");
                let child = *child_frames.entry((input_frame, frame_name)).or_insert(frames.len());
                if child == frames.len() {
                    frames.push(Frame { name: frame_name.clone(), parent: input_frame, depth, ..Frame::default() });
                }
                frames[child].initial_values.extend((!is_constant).then_some(node.id));
                (input_frame, child)
            }
            Some(FrameBoundary::Exit) => {
                ensure!(input_frame > 0, "{} is not in a loop", node.origin);
                let parent = frames[input_frame].parent;
                let index = frames[parent].nodes.len();
                frames[input_frame].exit_indices.push(index);
                (parent, parent)
            }
        };
        output_frames.insert(node.id, output_frame);
        frames[owner].nodes.push(node);
    }
    Ok(frames)
}

/// Returns the node `id` that runs `frame`, and whose outputs are the final `exit_values`.
fn create_loop_node(frame: Frame, exit_values: Vec<ValueId>, id: NodeId) -> Result<Node> {
    let Frame { name, nodes, initial_values, .. } = frame;
    let (node_ids, mut seen) = (FxHashSet::from_iter(nodes.iter().map(|node| node.id)), FxHashSet::default());
    let used =
        nodes.iter().flat_map(Node::dependencies).chain(&exit_values).copied().filter(|&value| seen.insert(value));
    let external = used.filter(|value| value.output == ValueId::BACK_EDGE || !node_ids.contains(&value.node));
    let (back_edges, inputs): (Vec<_>, Vec<_>) = external.partition(|value| value.output == ValueId::BACK_EDGE);
    let operator = ControlOp::DataflowLoop {
        is_initial_value: inputs.iter().map(|value| initial_values.contains(&value.node)).collect(),
        carried_count: back_edges.len(),
    };
    let body_outputs = back_edges.iter().map(|value| value.with_output(0)).chain(exit_values).collect();
    let subgraphs = vec![Graph::new([&inputs[..], &back_edges].concat(), nodes, body_outputs)?];
    Ok(Node { subgraphs, ..Node::new(id, Arc::new(Origin { name, op: "loop".into() }), operator, inputs) })
}
