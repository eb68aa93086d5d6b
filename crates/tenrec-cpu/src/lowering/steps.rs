//! Selects the stages for each step of a plan.

use crate::costs::COSTS;
use crate::cpu::Cpu;
use crate::lowering::deferred_casts::find_deferred_casts;
use crate::lowering::graph::{StageGraph, StageNode};
use crate::lowering::padded_residuals::find_padded_residuals;
use smallvec::SmallVec;
use tenrec_core::plan::{Plan, Step};
use tenrec_core::{HostOp, NumberKind, Op, PoolOp, ReduceOp};
use tenrec_cpu_conv::{create_conv_stage, create_filter_grad_stage};
use tenrec_cpu_depthwise::{create_depthwise_stage, create_max_pool_grad_stage};
use tenrec_cpu_gemm::{IntMatMulStage, MatMulStage, SmallMatMulStage};
use tenrec_cpu_math::MapStage;
use tenrec_cpu_ops::{
    ArgReduceStage, ConcatStage, FftStage, GatherStage, HostStage, PackingStage, PadStage, ReduceStage, ResizeStage,
    ScanStage, ScatterStage, SoftmaxStage, TopKStage, UpdateSliceStage, create_view_stage,
};
use tenrec_cpu_stage::{ConvGeometry, Epilogue, Stage};

struct Lowering<'a> {
    cpu: &'a Cpu,
    graph: StageGraph,
    /// The graph's value id for each value id of the plan.
    value_ids: Vec<usize>,
    /// How many times the plan reads each of its values.
    read_counts: Vec<usize>,
    /// For each value of the plan, the result of [`find_padded_residuals`].
    unpadded_channels: Vec<Option<usize>>,
    /// For each value of the plan, the result of [`find_deferred_casts`].
    is_deferred_cast: Vec<bool>,
}

/// Lowers `plan` for the instruction set and the thread count of `cpu`.
pub fn lower_plan(cpu: &Cpu, plan: Plan) -> StageGraph {
    let input_count = plan.inputs.len();
    let mut read_counts = vec![0; input_count + plan.steps.len()];
    plan.steps
        .iter()
        .flat_map(Step::sources)
        .chain(plan.outputs.iter().copied())
        .for_each(|value| read_counts[value] += 1);
    let unpadded_channels = find_padded_residuals(cpu.level(), &plan, &read_counts);
    let is_deferred_cast = find_deferred_casts(&plan, &read_counts);
    let graph = StageGraph { nodes: Vec::new(), value_lens: plan.inputs, input_count, outputs: Vec::new() };
    let mut lowering = Lowering {
        cpu,
        graph,
        value_ids: (0..input_count).collect(),
        read_counts,
        unpadded_channels,
        is_deferred_cast,
    };
    for step in &plan.steps {
        let id = lowering.value_ids.len();
        let is_skipped = lowering.unpadded_channels[id].is_some() || lowering.is_deferred_cast[id];
        let value = match step.sources().next() {
            Some(source) if is_skipped => lowering.value_ids[source],
            _ => lowering.lower_step(step),
        };
        lowering.value_ids.push(value);
    }
    StageGraph { outputs: plan.outputs.iter().map(|&value| lowering.value_ids[value]).collect(), ..lowering.graph }
}

fn get_input_dims<const N: usize>(step: &Step, input: usize) -> [usize; N] {
    step.inputs[input].shape[..].try_into().expect("the engine checks ranks")
}

/// Returns whether each operand is transposed, if `op` is the planner's matmul function for 32-bit integers. Its last
/// dimension is the `u32`s of an element, and its parameters 4 and 5 are those flags. The wasm module omits the stage.
fn match_int_matmul(op: &HostOp, step: &Step) -> Option<[bool; 2]> {
    /// With fewer columns, most lanes of the stage would be idle.
    const MIN_COLUMN_COUNT: usize = 8;
    let is_match = !cfg!(target_arch = "wasm32")
        && op.function.name == "WideMatMul"
        && matches!(step.shape[..], [_, _, column_count, 1] if column_count >= MIN_COLUMN_COUNT);
    is_match.then(|| [op.params[4] != 0.0, op.params[5] != 0.0])
}

impl Lowering<'_> {
    /// Appends a node that reads the values `inputs`, and returns the id of its result.
    fn add_node(&mut self, stage: Box<dyn Stage>, inputs: Vec<usize>) -> usize {
        let (spec, output) = (stage.get_spec(&COSTS), self.graph.value_lens.len());
        self.graph.value_lens.push(spec.output_len());
        let (inputs, row_stride) = (SmallVec::from(&inputs[..]), spec.width);
        self.graph.nodes.push(StageNode {
            stage,
            spec,
            inputs,
            output,
            output_offset: 0,
            row_stride,
            shares_output: false,
            is_channelwise: false,
            copied_columns: None,
            in_place_update: None,
        });
        output
    }

    /// Adds the primitive with as much of the program as its epilogue can fuse, and a stage for the rest.
    fn lower_step(&mut self, step: &Step) -> usize {
        let inputs: Vec<_> = step.sources().map(|value| self.value_ids[value]).collect();
        let mut loads = inputs[step.inputs.len()..].to_vec();
        let mut fused_count = 0;
        if let Some(op) = &step.op {
            let narrow_inputs =
                step.sources().enumerate().filter_map(|(input, value)| Some((input, self.unpadded_channels[value]?)));
            let narrow_inputs: Vec<_> = narrow_inputs.collect();
            let mut epilogue = |width| {
                let mut epilogue;
                (epilogue, fused_count) = Epilogue::from_program(&step.program, step.inputs.len(), width);
                assert!(narrow_inputs.iter().all(|&(input, channels)| epilogue.narrow_operand(input, channels)));
                epilogue
            };
            let head = self.lower_primitive(op, step, inputs, &mut epilogue);
            if fused_count == step.program.instructions.len() {
                return head;
            }
            loads.push(head);
        }
        let (map, used_loads) = MapStage::new(self.cpu.level(), &step.program, fused_count, step.size());
        self.add_node(Box::new(map), used_loads.iter().map(|&load| loads[load]).collect())
    }

    /// Adds the stages for `op`. `epilogue` builds the epilogue for an output width, if the primitive supports one.
    fn lower_primitive(
        &mut self,
        op: &Op,
        step: &Step,
        inputs: Vec<usize>,
        epilogue: &mut dyn FnMut(usize) -> Epilogue,
    ) -> usize {
        let level = self.cpu.level();
        let get_geometry = |window, result: &[usize]| ConvGeometry::new(get_input_dims(step, 0), result, window);
        let stage: Box<dyn Stage> = match op {
            Op::Input | Op::Map(_) | Op::Cast | Op::Bitcast => unreachable!("a plan contains no {op:?}"),
            &Op::Unpack(dtype) => {
                Box::new(PackingStage { level, dtype, element_count: step.size(), is_unpacking: true })
            }
            &Op::Pack(dtype) => {
                Box::new(PackingStage { level, dtype, element_count: step.inputs[0].shape[0], is_unpacking: false })
            }
            Op::UpdateSlice => return self.lower_update_slice(step, inputs),
            Op::View(layout) => create_view_stage(level, layout),
            Op::Concat => return self.lower_concat(step, inputs),
            Op::Pad { before, fill } => {
                Box::new(PadStage::new(level, &step.inputs[0].shape, &step.shape, before, *fill))
            }
            Op::Reduce(op, kind) => {
                return self.lower_reduction(ReduceStage::new(level, *op, *kind, get_input_dims(step, 0)), inputs[0]);
            }
            Op::ArgReduce(op, kind) => Box::new(ArgReduceStage::new(level, *op, *kind, get_input_dims(step, 0))),
            Op::Scan(scan) => Box::new(ScanStage { level, scan: *scan, dims: get_input_dims(step, 0) }),
            Op::Softmax => Box::new(SoftmaxStage { level, dims: get_input_dims(step, 0) }),
            Op::MatMul { transposed } => {
                let (mut inputs, shapes) = (inputs, [get_input_dims(step, 0), get_input_dims(step, 1)]);
                if let Some(matmul) = SmallMatMulStage::new(level, shapes, *transposed) {
                    // It has no epilogue, so it does not read the loads of the program.
                    return self.add_node(Box::new(matmul), inputs[..2].to_vec());
                }
                let (matmul, is_swapped) = MatMulStage::new(level, shapes, *transposed, epilogue);
                inputs.swap(0, usize::from(is_swapped));
                return self.add_node(Box::new(matmul), inputs);
            }
            Op::Conv(window) => {
                create_conv_stage(level, &COSTS, get_geometry(*window, &step.shape), epilogue(step.shape[3]))
            }
            Op::Depthwise(window) => {
                create_depthwise_stage(level, None, get_geometry(*window, &step.shape), epilogue(step.shape[3]))
            }
            Op::Pool(pooling, window) => {
                let geometry = get_geometry(*window, &step.shape);
                if *pooling == PoolOp::Average && geometry.is_global() {
                    let [batch, height, width, channels] = get_input_dims(step, 0);
                    return self
                        .lower_reduction(ReduceStage::mean(level, [batch, height * width, channels]), inputs[0]);
                }
                create_depthwise_stage(level, Some(*pooling), geometry, epilogue(step.shape[3]))
            }
            Op::ConvFilterGrad(window) | Op::DepthwiseFilterGrad(window) => {
                let is_depthwise = matches!(op, Op::DepthwiseFilterGrad(_));
                let partials = self.add_node(
                    create_filter_grad_stage(
                        level,
                        self.cpu.thread_count(),
                        get_geometry(*window, &step.inputs[1].shape),
                        is_depthwise,
                    ),
                    inputs,
                );
                let part_count = self.graph.value_lens[partials] / step.size();
                let sum = ReduceStage::new(level, ReduceOp::Sum, NumberKind::Float, [1, part_count, step.size()]);
                return if part_count == 1 { partials } else { self.lower_reduction(sum, partials) };
            }
            Op::MaxPoolGrad(window) => create_max_pool_grad_stage(level, get_geometry(*window, &step.inputs[1].shape)),
            Op::Resize(resize) => {
                let input_kind =
                    if self.is_deferred_cast[step.inputs[0].id] { NumberKind::Int } else { NumberKind::Float };
                let output_size = [step.shape[1], step.shape[2]];
                Box::new(ResizeStage::new(level, *resize, get_input_dims(step, 0), output_size, input_kind))
            }
            Op::Gather => Box::new(GatherStage { level, dims: get_input_dims(step, 0), index_count: step.shape[2] }),
            Op::Scatter(reduction) => Box::new(ScatterStage {
                level,
                reduction: *reduction,
                dims: get_input_dims(step, 0),
                index_count: step.inputs[1].shape[0],
            }),
            Op::TopK(kind) => {
                Box::new(TopKStage { level, kind: *kind, dims: get_input_dims(step, 0), k: step.shape[1] })
            }
            Op::Fft { is_inverse } => Box::new(FftStage::new(step.shape[0], step.shape[1], *is_inverse)),
            Op::Host(op) if let Some(transposed) = match_int_matmul(op, step) => {
                Box::new(IntMatMulStage::new(level, [get_input_dims(step, 0), get_input_dims(step, 1)], transposed))
            }
            Op::Host(op) => Box::new(HostStage::new(op, step)),
        };
        let output = self.add_node(stage, inputs);
        self.graph.nodes[output - self.graph.input_count].is_channelwise =
            matches!(op, Op::Depthwise(_) | Op::Pool(..)) && step.inputs[0].shape[3] == step.shape[3];
        output
    }

    fn lower_update_slice(&mut self, step: &Step, inputs: Vec<usize>) -> usize {
        let stage = UpdateSliceStage { dims: get_input_dims(step, 0), count: step.inputs[1].shape[1] };
        let (base, output) = (step.inputs[0].id, self.add_node(Box::new(stage), inputs));
        if base < self.graph.input_count && self.read_counts[base] == 1 {
            self.graph.nodes[output - self.graph.input_count].in_place_update = Some(stage);
        }
        output
    }

    /// Adds the passes that reduce `value`.
    fn lower_reduction(&mut self, mut reduce: ReduceStage, mut value: usize) -> usize {
        loop {
            let next_pass = reduce.split_long_axis();
            value = self.add_node(Box::new(reduce), vec![value]);
            let Some(next_pass) = next_pass else { return value };
            reduce = next_pass;
        }
    }

    /// Redirects the producer of each operand that has no other reader to write into the result, and copies the others.
    fn lower_concat(&mut self, step: &Step, inputs: Vec<usize>) -> usize {
        let (row_count, width) = (step.shape[0], step.shape[1]);
        let (mut in_place_nodes, mut copied_columns, mut sources, mut column) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (operand, value) in step.inputs.iter().zip(inputs) {
            let part_width = operand.shape[1];
            let can_write_in_place = |StageNode { spec, shares_output, in_place_update, .. }: &StageNode| {
                !shares_output
                    && in_place_update.is_none()
                    && (row_count == 1 || (spec.supports_row_stride && spec.width == part_width))
            };
            // The value ids after the inputs are in the order of the nodes.
            match value.checked_sub(self.graph.input_count) {
                Some(node) if self.read_counts[operand.id] == 1 && can_write_in_place(&self.graph.nodes[node]) => {
                    in_place_nodes.push((node, column))
                }
                _ => {
                    copied_columns.push(column..column + part_width);
                    sources.push(value);
                }
            }
            column += part_width;
        }
        let output = self
            .add_node(Box::new(ConcatStage::new(self.cpu.level(), row_count, width, copied_columns.clone())), sources);
        let concat_node = &mut self.graph.nodes[output - self.graph.input_count];
        (concat_node.shares_output, concat_node.copied_columns) = (!in_place_nodes.is_empty(), Some(copied_columns));
        for (node, offset) in in_place_nodes {
            let node = &mut self.graph.nodes[node];
            (node.output, node.output_offset, node.shares_output) = (output, offset, true);
            node.row_stride = if row_count == 1 { node.row_stride } else { width };
        }
        output
    }
}
