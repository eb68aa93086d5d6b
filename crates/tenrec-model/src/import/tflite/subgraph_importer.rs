//! Translates the subgraphs of a TFLite file to model graphs.

use super::constants::ConstantDecoder;
use super::converters::{find_converter, parse_options};
use super::model_def::{ModelDef, OperatorDef, SubgraphDef};
use super::operands::{OperandEmitter, TensorOperand};
use super::operator_context::{Converted, ModelScope, OperatorContext};
use crate::error::add_location;
use crate::graph::{Graph, IdAllocator, Node, NodeEmitter, Origin, ResourceOp, ValueId};
use crate::import::attributes::AttributeReader;
use crate::limits::MAX_DEPTH;
use crate::summary::{Format, Summary};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use tenrec_core::{Error, Result, ensure, invalid, unsupported};
use tenrec_engine::GraphBuilder;

/// The approximate memory of one node of the model graph.
const NODE_BYTES: usize = 256;
/// The approximate memory for one input or output of an operator or of a subgraph, besides its quantization.
const OPERAND_BYTES: usize = 64;
/// The approximate memory that each use of a quantized tensor needs for each of its scales.
const SCALE_BYTES: usize = 16;

/// The state that all subgraphs of one file share.
pub struct SubgraphImporter<'a> {
    model: &'a ModelDef<'a>,
    builder: &'a GraphBuilder,
    ids: IdAllocator,
    constants: ConstantDecoder<'a>,
    summary: RefCell<Summary>,
    /// The indices of the subgraphs that run once at load, in the order of their first calls.
    initializers: RefCell<Vec<usize>>,
    /// The number of subgraphs whose import is in progress.
    depth: Cell<usize>,
}

/// One subgraph during its import.
struct SubgraphScope<'a> {
    index: usize,
    definition: &'a SubgraphDef<'a>,
    /// The tensors that have a value so far, by index.
    operands: FxHashMap<usize, TensorOperand<'a>>,
    nodes: Vec<Node>,
}

impl<'a> SubgraphImporter<'a> {
    pub fn new(model: &'a ModelDef<'a>, builder: &'a GraphBuilder) -> SubgraphImporter<'a> {
        let (constants, summary) = (ConstantDecoder::new(builder, model.file), Summary::new(Format::Tflite).into());
        let (ids, initializers, depth) = Default::default();
        SubgraphImporter { model, builder, ids, constants, summary, initializers, depth }
    }

    /// Returns the graphs that must run once before the graphs imported so far, and a summary of all of them.
    pub fn finish(self) -> Result<(Vec<Graph>, Summary)> {
        let mut graphs = Vec::new();
        let get_initializer = |position: usize| self.initializers.borrow().get(position).copied();
        while let Some(index) = get_initializer(graphs.len()) {
            graphs.push(self.import_subgraph(index)?);
        }
        let mut summary = self.summary.into_inner();
        summary.count_weights(&self.constants.into_values());
        Ok((graphs, summary))
    }

    /// Returns the subgraph `index` as a function from the tensors `inputs` to the tensors `outputs`.
    pub fn import_function(&self, index: usize, inputs: &[usize], outputs: &[usize]) -> Result<Graph> {
        ensure!(self.depth.get() < MAX_DEPTH, "subgraph {index} exceeds the limit of {MAX_DEPTH} nested subgraphs");
        self.model.file.reserve_memory(1 + inputs.len() + outputs.len(), OPERAND_BYTES)?;
        let (definition, source) = (self.model.get_subgraph(index)?, self.ids.allocate());
        let input_ids = Vec::from_iter((0..inputs.len()).map(|position| ValueId::new(source, position)));
        let bind_input = |(&tensor, &id): (&usize, _)| (tensor, TensorOperand::new(&definition.tensors[tensor], id));
        let operands = inputs.iter().zip(&input_ids).map(bind_input).collect();
        let mut scope = SubgraphScope { index, definition, operands, nodes: Vec::new() };
        self.depth.update(|depth| depth + 1);
        let result = definition.operators.iter().try_for_each(|operator| self.import_operator(&mut scope, operator));
        self.depth.update(|depth| depth - 1);
        result?;
        let origin = Arc::new(Origin { name: format!("subgraph {index}"), op: "outputs".into() });
        let emitter = NodeEmitter::new(&self.ids, origin, &[]);
        let outputs = outputs.iter().map(|&tensor| Ok(self.get_operand(&scope, &emitter, tensor)?.stored));
        let outputs = outputs.collect::<Result<_>>()?;
        scope.nodes.append(&mut emitter.finish());
        Graph::new(input_ids, scope.nodes, outputs)
    }

    /// Returns the tensor `index`. For a constant or a variable, it emits a node with `emitter`.
    fn get_operand(
        &self,
        scope: &SubgraphScope<'a>,
        emitter: &NodeEmitter<'_>,
        index: usize,
    ) -> Result<TensorOperand<'a>> {
        let tensor = &scope.definition.tensors[index];
        tensor.check_supported()?;
        let scale_count = tensor.quantization.as_ref().map_or(0, |parameters| parameters.scales.len());
        self.model.file.reserve_memory(scale_count, SCALE_BYTES)?;
        let name = &tensor.spec.name;
        let stored = match scope.operands.get(&index) {
            Some(&operand) => return Ok(operand),
            None if tensor.is_variable => {
                emitter.emit(ResourceOp::Handle(format!("subgraph {}, tensor {index}", scope.index).into()), &[])
            }
            None if tensor.data.is_empty() && tensor.sparsity.is_none() && !tensor.shape.contains(&0) => {
                return Err(invalid!("tensor {name:?} has no data, and no earlier operator computes it"));
            }
            None => emitter.constant(&self.constants.get_or_decode(tensor).map_err(|cause| match cause {
                Error::Unsupported(_) => cause,
                _ => add_location(format_args!("tensor {name:?}"), cause),
            })?),
        };
        Ok(TensorOperand::new(tensor, stored))
    }

    /// Adds the nodes of `operator` to `scope`. One that is not supported is listed in the summary, and fails if run.
    fn import_operator(&self, scope: &mut SubgraphScope<'a>, operator: &OperatorDef<'a>) -> Result<()> {
        self.ids.allocate_source_node()?;
        let (op, tensors) = (&operator.code.name, &scope.definition.tensors);
        self.summary.borrow_mut().count_op(op);
        let name = operator.outputs.first().map_or(op, |&tensor| &tensors[tensor].spec.name);
        let origin = Arc::new(Origin { name: name.clone(), op: op.clone() });
        let emitter = NodeEmitter::new(&self.ids, origin.clone(), &[]);
        self.model.file.reserve_memory(operator.inputs.len() + operator.outputs.len(), OPERAND_BYTES)?;
        let outputs = match self.convert_operator(scope, &emitter, operator) {
            Ok(outputs) => outputs,
            Err(Error::Unsupported(feature)) => {
                let description = if feature.is_empty() { op.clone() } else { format!("{op} with {feature}") };
                let failure = emitter.emit(unsupported!("{description} is not supported"), &[]);
                self.summary.borrow_mut().unsupported.insert(description);
                operator.outputs.iter().map(|&tensor| TensorOperand::new(&tensors[tensor], failure)).collect()
            }
            Err(cause) => return Err(add_location(&origin, cause)),
        };
        scope.operands.extend(operator.outputs.iter().copied().zip(outputs));
        let mut nodes = emitter.finish();
        self.model.file.reserve_memory(1, nodes.len() * NODE_BYTES + name.len() + op.len())?;
        scope.nodes.append(&mut nodes);
        Ok(())
    }

    /// Emits the nodes of `operator`, and returns its outputs. An `Unsupported` error names the feature that is not
    /// implemented, or is empty if that is the operator itself.
    fn convert_operator(
        &self,
        scope: &SubgraphScope<'a>,
        nodes: &NodeEmitter<'_>,
        operator: &OperatorDef<'a>,
    ) -> Result<Vec<TensorOperand<'a>>> {
        let converter = find_converter(&operator.code)?;
        let get_input = |tensor: &Option<usize>| tensor.map(|index| self.get_operand(scope, nodes, index)).transpose();
        let inputs = operator.inputs.iter().map(get_input).collect::<Result<Vec<_>>>()?;
        let outputs = Vec::from_iter(operator.outputs.iter().map(|&tensor| &scope.definition.tensors[tensor]));
        outputs.iter().try_for_each(|output| output.check_supported())?;
        self.model.file.reserve_memory(operator.custom_options.len(), 8)?;
        let (entries, emitter) = (parse_options(operator)?, OperandEmitter { nodes, builder: self.builder });
        let options = AttributeReader::new(&entries);
        let context = OperatorContext { emitter, scope: self, options, inputs: &inputs, outputs: &outputs };
        let converted = converter(&context)?;
        context.options.reject_unconsumed(|_| false)?;
        let bind_output = |(position, &definition)| match converted {
            Converted::Real(first) => emitter.emit_from_real(first.with_output(first.output + position), definition),
            Converted::Stored(first) => Ok(TensorOperand::new(definition, first.with_output(first.output + position))),
            Converted::Quantized(stored) => {
                Ok(TensorOperand { definition, stored, centered: Some(stored.with_output(1)) })
            }
        };
        outputs.iter().enumerate().map(bind_output).collect()
    }
}

impl ModelScope for SubgraphImporter<'_> {
    fn import_subgraph(&self, index: usize) -> Result<Graph> {
        let definition = self.model.get_subgraph(index)?;
        self.import_function(index, &definition.inputs, &definition.outputs)
    }

    fn add_initializer(&self, index: usize) {
        let mut initializers = self.initializers.borrow_mut();
        if !initializers.contains(&index) {
            initializers.push(index);
        }
    }
}
