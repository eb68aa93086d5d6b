//! Rewrites a graph of any dtypes to one whose elements all have 32 bits, which is all that backends implement.
//!
//! | Dtype | Data movement | Arithmetic |
//! | --- | --- | --- |
//! | float32, int32 | Unchanged | Unchanged |
//! | Narrower than 32 bits | On unpacked elements, or on whole `u32`s | On unpacked elements, then packed |
//! | uint32 | Unchanged | A [`wide`] host function |
//! | 64 bits | On pairs of `u32`s | A [`wide`] host function |

use super::wide;
use crate::graph::{Graph, Node};
use tenrec_core::plan::Operand;
use tenrec_core::{DType, Elem, Layout, Op, ReduceOp, ScatterReduction, Shape};

/// The legalized nodes that hold the result of one original node. At least one is present, and they are the same for
/// a dtype that is not packed.
#[derive(Clone, Copy)]
struct Representations {
    /// The elements as they are stored in a buffer.
    stored: Option<usize>,
    /// The elements in their compute dtype.
    unpacked: Option<usize>,
}

struct Legalizer<'a> {
    original: &'a Graph,
    nodes: Vec<Node>,
    /// Indexed by original node id.
    results: Vec<Representations>,
}

fn is_legal(dtype: DType) -> bool {
    matches!(dtype, DType::Float32 | DType::Int32)
}

pub(super) fn legalize_dtypes(graph: Graph) -> Graph {
    let needs_no_rewrite = |node: &Node| match node.op {
        Op::Cast | Op::Bitcast => false,
        Op::MatMul { .. } => node.dtype == DType::Float32,
        _ => is_legal(node.dtype),
    };
    if graph.nodes.iter().all(needs_no_rewrite) {
        return graph;
    }
    let mut legalizer = Legalizer { original: &graph, nodes: Vec::new(), results: Vec::new() };
    for node in &graph.nodes {
        let result = legalizer.legalize_node(node);
        legalizer.results.push(result);
    }
    let outputs = graph.outputs.iter().map(|&id| legalizer.get_stored(id)).collect();
    Graph { nodes: legalizer.nodes, outputs }
}

/// Whether every element of the result of `op` is a copy of an operand's element or a constant.
fn is_data_movement(op: &Op) -> bool {
    match op {
        Op::View(_) | Op::Concat | Op::Pad { .. } | Op::UpdateSlice | Op::Gather => true,
        Op::Scatter(reduction) => *reduction == ScatterReduction::Replace,
        Op::Resize(resize) => !resize.bilinear,
        _ => false,
    }
}

/// Whether operand `index` of the data movement `op` holds indices instead of data.
fn is_index_operand(op: &Op, index: usize) -> bool {
    matches!((op, index), (Op::Gather | Op::Scatter(_), 1) | (Op::UpdateSlice, 2))
}

fn append_dim(shape: &[usize], dim: usize) -> Shape {
    shape.iter().copied().chain([dim]).collect()
}

impl Legalizer<'_> {
    fn legalize_node(&mut self, node: &Node) -> Representations {
        let dtype = node.dtype;
        let stored = match &node.op {
            Op::Input => Some(self.push(Op::Input, [], [dtype.get_storage_len(node.size())], dtype)),
            Op::Bitcast => Some(self.get_stored(node.inputs[0].id)),
            op if is_data_movement(op) => self.move_stored(node),
            _ => None,
        };
        if stored.is_some() {
            return Representations { stored, unpacked: stored.filter(|_| !dtype.is_packed()) };
        }
        let id = self.compute_unpacked(node);
        let is_in_range = dtype == DType::Bool
            || is_data_movement(&node.op)
            || matches!(node.op, Op::Map(Elem::Select) | Op::Reduce(ReduceOp::Max | ReduceOp::Min, _));
        if !dtype.is_packed() {
            Representations { stored: Some(id), unpacked: Some(id) }
        } else if is_in_range {
            Representations { stored: None, unpacked: Some(id) }
        } else {
            // Packing wraps integers and rounds floats, so readers must unpack the packed result.
            Representations { stored: Some(self.pack(id, node)), unpacked: None }
        }
    }

    /// Adds a node whose elements are the 32-bit parts of `dtype`.
    fn push(
        &mut self,
        op: Op,
        inputs: impl IntoIterator<Item = Operand>,
        shape: impl Into<Shape>,
        dtype: DType,
    ) -> usize {
        self.nodes.push(Node::new(op, inputs, shape, if is_legal(dtype) { dtype } else { DType::Int32 }));
        self.nodes.len() - 1
    }

    fn as_flat_operand(&self, id: usize) -> Operand {
        Operand { id, shape: [self.nodes[id].size()].into() }
    }

    /// Packs the legalized node `id`, which holds the unpacked result of `node`.
    fn pack(&mut self, id: usize, node: &Node) -> usize {
        let storage_len = node.dtype.get_storage_len(node.size());
        self.push(Op::Pack(node.dtype), [self.as_flat_operand(id)], [storage_len], node.dtype)
    }

    fn unpack(&mut self, id: usize, element_count: usize, dtype: DType) -> usize {
        self.push(Op::Unpack(dtype), [self.as_flat_operand(id)], [element_count], dtype.compute_dtype())
    }

    /// Returns the legalized node that holds the storage of the original node `id`.
    fn get_stored(&mut self, id: usize) -> usize {
        let stored = match self.results[id] {
            Representations { stored: Some(stored), .. } => stored,
            Representations { unpacked, .. } => self.pack(unpacked.expect("a result exists"), &self.original.nodes[id]),
        };
        *self.results[id].stored.insert(stored)
    }

    /// Returns the legalized node that holds the original node `id` in its compute dtype.
    fn get_unpacked(&mut self, id: usize) -> usize {
        let node = &self.original.nodes[id];
        let unpacked = match self.results[id] {
            Representations { unpacked: Some(unpacked), .. } => unpacked,
            Representations { stored, .. } => self.unpack(stored.expect("a result exists"), node.size(), node.dtype),
        };
        *self.results[id].unpacked.insert(unpacked)
    }

    /// Applies the data movement `node` to the storage of its operands, if it moves whole `u32`s.
    fn move_stored(&mut self, node: &Node) -> Option<usize> {
        let (dtype, inner) = (node.dtype, node.shape.last().copied().unwrap_or(1));
        let moves_whole_rows = matches!(node.op, Op::Gather | Op::UpdateSlice)
            && (inner * dtype.size_bytes()).is_multiple_of(4)
            && self.results[node.inputs[0].id].stored.is_some();
        if dtype.size_bytes() != 8 && !(dtype.is_packed() && moves_whole_rows) {
            return None;
        }
        let to_storage_shape = |shape: &[usize]| match (&node.op, shape) {
            (Op::View(_) | Op::Pad { .. }, _) | (_, []) => append_dim(shape, 2),
            (_, [outer @ .., inner]) => append_dim(outer, dtype.get_storage_len(*inner)),
        };
        let op = match &node.op {
            Op::View(layout) => {
                let axes = layout.axes().iter().map(|axis| (axis.len, 2 * axis.stride));
                Op::View(Layout::new(2 * layout.offset(), axes.chain([(2, 1)])))
            }
            Op::Pad { before, fill } => Op::Pad { before: append_dim(before, 0), fill: *fill },
            op => op.clone(),
        };
        let inputs = Vec::from_iter(node.inputs.iter().enumerate().map(|(index, Operand { id, shape })| Operand {
            id: self.get_stored(*id),
            shape: if is_index_operand(&node.op, index) { shape.clone() } else { to_storage_shape(shape) },
        }));
        Some(self.push(op, inputs, to_storage_shape(&node.shape), dtype))
    }

    /// Adds the nodes that compute `node` in its compute dtype.
    fn compute_unpacked(&mut self, node: &Node) -> usize {
        if let Some(id) = self.unpack_viewed_range(node) {
            return id;
        }
        let dtype = node.dtype.compute_dtype();
        let operand_dtypes =
            Vec::from_iter(node.inputs.iter().map(|operand| self.original.nodes[operand.id].dtype.compute_dtype()));
        let inputs =
            Vec::from_iter(node.inputs.iter().map(|x| Operand { id: self.get_unpacked(x.id), shape: x.shape.clone() }));
        let is_supported = match node.op {
            Op::Cast if operand_dtypes[0] == dtype => return inputs[0].id,
            Op::Cast => false,
            Op::Host(_) => true,
            Op::MatMul { .. } => dtype == DType::Float32,
            _ => is_data_movement(&node.op) || (is_legal(dtype) && operand_dtypes.iter().copied().all(is_legal)),
        };
        let op = if is_supported { node.op.clone() } else { Op::Host(wide::create_host_op(node, &operand_dtypes)) };
        let has_storage_dim = !is_supported || dtype.size_bytes() == 8;
        let shape = if has_storage_dim { append_dim(&node.shape, dtype.size_bytes() / 4) } else { node.shape.clone() };
        self.push(op, inputs, shape, dtype)
    }

    /// For a view of a small range of a packed operand, unpacks only that range.
    fn unpack_viewed_range(&mut self, node: &Node) -> Option<usize> {
        let Op::View(layout) = &node.op else { return None };
        let (source, dtype) = (node.inputs[0].id, node.dtype);
        let Representations { stored: Some(stored), unpacked: None } = self.results[source] else { return None };
        let (range, elements_per_u32) = (layout.get_input_range(0..node.size()), 4 / dtype.size_bytes());
        if range.len() > self.original.nodes[source].size() / 2 {
            return None;
        }
        let first_element = range.start / elements_per_u32 * elements_per_u32;
        let storage_len = dtype.get_storage_len(range.end - first_element);
        let slice = Op::View(Layout::new(first_element / elements_per_u32, [(storage_len, 1)]));
        let slice = self.push(slice, [self.as_flat_operand(stored)], [storage_len], dtype);
        let unpacked = self.unpack(slice, range.end - first_element, dtype);
        let axes = layout.axes().iter().map(|axis| (axis.len, axis.stride));
        let view = Op::View(Layout::new(layout.offset() - first_element, axes));
        Some(self.push(view, [self.as_flat_operand(unpacked)], node.shape.clone(), dtype.compute_dtype()))
    }
}
