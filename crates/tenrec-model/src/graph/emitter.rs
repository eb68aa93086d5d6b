//! Builds the nodes that one op or layer of a model file expands to.

use super::node::{Graph, Node, NodeId, Origin, ValueId};
use super::operator::{ArrayOp, ControlOp, IndexOp, MathOp, Operator};
use crate::limits::MAX_NODES;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use tenrec_core::{DType, Result, Scalar, ensure};
use tenrec_engine::Value;
use tenrec_ops::{BinaryOp, Comparison, Reduction, UnaryOp};

/// Issues the node ids of one model.
#[derive(Default)]
pub struct IdAllocator {
    next_id: Cell<NodeId>,
    source_node_count: Cell<usize>,
}

impl IdAllocator {
    pub fn allocate(&self) -> NodeId {
        self.next_id.replace(self.next_id.get() + 1)
    }

    /// Returns an id for a node or a layer of the model file, which counts toward [`MAX_NODES`].
    pub fn allocate_source_node(&self) -> Result<NodeId> {
        self.source_node_count.update(|count| count + 1);
        ensure!(
            self.source_node_count.get() <= MAX_NODES,
            "the model and its calls exceed the limit of {MAX_NODES} nodes"
        );
        Ok(self.allocate())
    }
}

/// Collects nodes that have one origin and the same control inputs. Each method returns the first output of a new node.
pub struct NodeEmitter<'a> {
    ids: &'a IdAllocator,
    origin: Arc<Origin>,
    control_inputs: &'a [ValueId],
    nodes: RefCell<Vec<Node>>,
}

impl<'a> NodeEmitter<'a> {
    pub fn new(ids: &'a IdAllocator, origin: Arc<Origin>, control_inputs: &'a [ValueId]) -> NodeEmitter<'a> {
        NodeEmitter { ids, origin, control_inputs, nodes: RefCell::default() }
    }

    /// Returns the nodes, in topological order.
    pub fn finish(self) -> Vec<Node> {
        self.nodes.into_inner()
    }

    /// Like [`NodeEmitter::finish`], and makes `result` output 0 of the node `id`.
    pub fn finish_as(self, id: NodeId, result: ValueId) -> Vec<Node> {
        if self.nodes.borrow().last().is_none_or(|last| result != ValueId::new(last.id, 0)) {
            self.bundle(&[result]);
        }
        let mut nodes = self.finish();
        nodes.last_mut().into_iter().for_each(|last| last.id = id);
        nodes
    }

    /// Adds the nodes of another emitter.
    pub fn append(&self, nested: NodeEmitter<'_>) {
        self.nodes.borrow_mut().append(&mut nested.finish());
    }

    pub fn emit(&self, operator: impl Into<Operator>, inputs: &[ValueId]) -> ValueId {
        self.emit_with_subgraphs(operator.into(), inputs, Vec::new())
    }

    pub fn emit_with_subgraphs(&self, operator: Operator, inputs: &[ValueId], subgraphs: Vec<Graph>) -> ValueId {
        let (id, control_inputs) = (self.ids.allocate(), self.control_inputs.to_vec());
        let node = Node { control_inputs, subgraphs, ..Node::new(id, self.origin.clone(), operator, inputs.to_vec()) };
        self.nodes.borrow_mut().push(node);
        ValueId::new(id, 0)
    }

    /// Builds a graph of `input_count` inputs. `emit_body` returns its outputs, and must not use outer values.
    pub fn build_graph(
        &self,
        input_count: usize,
        emit_body: impl FnOnce(&NodeEmitter<'_>, &[ValueId]) -> Result<Vec<ValueId>>,
    ) -> Result<Graph> {
        let (emitter, source) = (NodeEmitter::new(self.ids, self.origin.clone(), &[]), self.ids.allocate());
        let inputs = Vec::from_iter((0..input_count).map(|index| ValueId::new(source, index)));
        let outputs = emit_body(&emitter, &inputs)?;
        Ok(Graph { inputs, nodes: emitter.finish(), outputs })
    }

    /// Emits a node whose outputs are `values`.
    pub fn bundle(&self, values: &[ValueId]) -> ValueId {
        self.emit(ControlOp::Identity, values)
    }

    /// Emits the marker of an optional input that is omitted, for an operator that has later inputs.
    pub fn absent(&self) -> ValueId {
        self.bundle(&[]).with_output(ValueId::COMPLETION)
    }

    pub fn constant(&self, tensor: &Value) -> ValueId {
        self.emit(Ok(tensor.clone()), &[])
    }

    /// Emits an int64 vector.
    pub fn ints(&self, values: &[i64]) -> ValueId {
        self.emit(ArrayOp::IntegerVector(values.into()), &[])
    }

    /// Emits a scalar with the dtype of `x`.
    pub fn scalar_like(&self, value: impl Into<Scalar>, x: ValueId) -> ValueId {
        self.emit(MathOp::ScalarLike(Box::new(value.into())), &[x])
    }

    pub fn cast(&self, x: ValueId, dtype: DType) -> ValueId {
        self.emit(MathOp::Cast(dtype), &[x])
    }

    /// Casts `x` to the dtype of `like`.
    pub fn cast_like(&self, x: ValueId, like: ValueId) -> ValueId {
        self.emit(MathOp::CastLike, &[x, like])
    }

    pub fn unary(&self, op: UnaryOp, x: ValueId) -> ValueId {
        self.emit(MathOp::Unary(op), &[x])
    }

    pub fn binary(&self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        self.emit(MathOp::Binary(op), &[a, b])
    }

    /// Applies `op` to `a` and to the constant `b` in the dtype of `a`.
    pub fn binary_scalar(&self, op: BinaryOp, a: ValueId, b: impl Into<Scalar>) -> ValueId {
        self.binary(op, a, self.scalar_like(b, a))
    }

    pub fn add(&self, a: ValueId, b: ValueId) -> ValueId {
        self.binary(BinaryOp::Add, a, b)
    }

    pub fn mul(&self, a: ValueId, b: ValueId) -> ValueId {
        self.binary(BinaryOp::Mul, a, b)
    }

    pub fn compare(&self, comparison: Comparison, a: ValueId, b: ValueId) -> ValueId {
        self.emit(MathOp::Compare { comparison, allows_any_shapes: false }, &[a, b])
    }

    /// Compares `a` with the constant `b` in the dtype of `a`.
    pub fn compare_scalar(&self, comparison: Comparison, a: ValueId, b: impl Into<Scalar>) -> ValueId {
        self.compare(comparison, a, self.scalar_like(b, a))
    }

    pub fn clip(&self, x: ValueId, min: f64, max: f64) -> ValueId {
        self.emit(MathOp::Clip { min, max }, &[x])
    }

    pub fn select(&self, condition: ValueId, if_true: ValueId, if_false: ValueId) -> ValueId {
        self.emit(MathOp::Select, &[condition, if_true, if_false])
    }

    pub fn matmul(&self, a: ValueId, b: ValueId) -> ValueId {
        self.emit(MathOp::MatMul { transposed: [false; 2] }, &[a, b])
    }

    pub fn reduce(&self, reduction: Reduction, x: ValueId, axes: &[i64], keeps_dims: bool) -> ValueId {
        self.emit(MathOp::Reduce { reduction, keeps_dims }, &[x, self.ints(axes)])
    }

    /// Emits the dimensions `start..end` of the shape of `x` as int64.
    pub fn slice_shape(&self, x: ValueId, start: i64, end: Option<i64>) -> ValueId {
        self.emit(ArrayOp::Shape { start, end, dtype: DType::Int64 }, &[x])
    }

    pub fn reshape(&self, x: ValueId, shape: ValueId) -> ValueId {
        self.reshape_from_axis(x, 0, shape)
    }

    /// Keeps the dimensions of `x` before `axis`, and reshapes the others to `shape`.
    pub fn reshape_from_axis(&self, x: ValueId, axis: usize, shape: ValueId) -> ValueId {
        self.emit(ArrayOp::Reshape { kept_rank: axis }, &[x, shape])
    }

    /// Emits the elements of `x` as a vector.
    pub fn flatten(&self, x: ValueId) -> ValueId {
        self.reshape(x, self.ints(&[-1]))
    }

    /// Emits the slices of `x` along `axis` at `indices`.
    pub fn gather(&self, x: ValueId, indices: ValueId, axis: i64) -> ValueId {
        self.emit(IndexOp::Gather { batch_rank: 0 }, &[x, indices, self.ints(&[axis])])
    }

    pub fn expand_dims(&self, x: ValueId, axis: i64) -> ValueId {
        self.emit(ArrayOp::ExpandDims, &[x, self.ints(&[axis])])
    }

    pub fn squeeze(&self, x: ValueId, axis: i64) -> ValueId {
        self.emit(ArrayOp::Squeeze { axes: [axis].into() }, &[x])
    }

    pub fn move_axis(&self, x: ValueId, from: i64, to: i64) -> ValueId {
        self.emit(ArrayOp::MoveAxis { from, to }, &[x])
    }

    pub fn concat(&self, parts: &[ValueId], axis: i64) -> ValueId {
        self.emit(ArrayOp::Concat, &[&[self.ints(&[axis])], parts].concat())
    }

    /// Splits the last axis of `x` into `N` equal parts.
    pub fn split_last_axis<const N: usize>(&self, x: ValueId) -> [ValueId; N] {
        let first = self.emit(ArrayOp::SplitEvenly { count: N }, &[x, self.ints(&[-1])]);
        std::array::from_fn(|index| first.with_output(index))
    }

    /// Applies `emit_body`, which expects the channels last, to `x`, which has them on axis 1 if `has_channels_first`.
    pub fn with_channels_last(
        &self,
        x: ValueId,
        has_channels_first: bool,
        emit_body: impl FnOnce(ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        if has_channels_first { Ok(self.move_axis(emit_body(self.move_axis(x, 1, -1))?, -1, 1)) } else { emit_body(x) }
    }
}
