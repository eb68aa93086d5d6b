//! The graph that a plan is lowered to. Each node defines a flat tensor of 32-bit elements.

use crate::driver::{DeviceInfo, ShaderStage};
use crate::limits::DeviceLimits;
use crate::template::{Template, VectorWidth};
use std::sync::Arc;
use tenrec_core::Executable;

/// A value that a node reads.
#[derive(Clone, Copy)]
pub(crate) struct NodeInput {
    /// The value id.
    pub id: usize,
    /// The number of its elements that are loaded to compute the whole node, counting repeats.
    pub load_count: usize,
    /// Whether each `vec4` of the node loads only the `vec4` at the same offset.
    pub is_identity: bool,
}

/// A kernel in which each invocation accumulates several `vec4`s in registers, so that they share loads.
#[derive(Clone)]
pub(crate) struct TiledKernel {
    /// Statements that define two arrays for `invocation_index`: `tile_values`, and `tile_offsets`, which has the
    /// output offset of each value in `vec4`s, or `NO_INDEX`.
    pub template: Template,
    /// The length of those arrays.
    pub vec4_count: usize,
    pub invocation_count: usize,
}

/// A compute kernel that controls its own workgroups, so that their invocations can share memory.
#[derive(Clone)]
pub(crate) struct WorkgroupKernel {
    /// Module-scope declarations, among them `fn run_workgroup(workgroup_index: u32, local_index: u32)`. It passes each
    /// result to `store_output(offset, bits)`, and may use the constants `$WORKGROUP_SIZE` and `$VECTOR_LEN`.
    pub template: Template,
    pub workgroup_size: usize,
    pub workgroup_count: usize,
    /// The width of a store, at which the template is expanded.
    pub store_width: VectorWidth,
}

/// How a node is computed.
#[derive(Clone)]
pub(crate) enum NodeKind {
    /// By a WGSL function of the element offset `i`, which returns the bits of the result.
    PerElement {
        /// The body that returns element `i`.
        scalar: Template,
        /// The body that returns the four elements from `i`, if that is faster than four scalar calls.
        vec4: Option<Template>,
    },
    Tiled(TiledKernel),
    Workgroup(WorkgroupKernel),
    /// By the host backend.
    Host(Arc<dyn Executable>),
    /// Its result is its input, with a deferred bounds check that the host backend runs.
    IndexCheck(Arc<dyn Executable>),
}

#[derive(Clone)]
pub(crate) struct Node {
    /// Its name in profiles.
    pub name: String,
    /// The element count of its result.
    pub len: usize,
    pub inputs: Vec<NodeInput>,
    /// The `u32` variables that its templates use. Their values are not in the source, so sizes share a pipeline.
    pub uniforms: Vec<(String, u32)>,
    /// The maximum number of loop iterations for one element, or for one tile.
    pub iteration_count: usize,
    pub flops: f64,
    /// Whether it only converts to or from a storage format. Profiles omit its name when it is fused with other work.
    pub is_conversion: bool,
    /// Whether it costs about as much as a load, so that consumers recompute it instead of reading a stored copy.
    pub is_rematerialized: bool,
    pub kind: NodeKind,
}

impl Node {
    pub fn new(name: impl Into<String>, len: usize, kind: NodeKind) -> Node {
        Node {
            name: name.into(),
            len,
            inputs: Vec::new(),
            uniforms: Vec::new(),
            iteration_count: 1,
            flops: 0.0,
            is_conversion: false,
            is_rematerialized: false,
            kind,
        }
    }

    /// Creates a [`NodeKind::PerElement`] node from the template `source`, which is also its `vec4` body if
    /// `is_vectorizable`.
    pub fn per_element(
        name: impl Into<String>,
        len: usize,
        source: impl Into<Template>,
        is_vectorizable: bool,
    ) -> Node {
        let scalar = source.into();
        Node::new(name, len, NodeKind::PerElement { vec4: is_vectorizable.then(|| scalar.clone()), scalar })
    }

    pub fn workgroup(name: impl Into<String>, len: usize, kernel: WorkgroupKernel) -> Node {
        Node::new(name, len, NodeKind::Workgroup(kernel))
    }

    /// Whether its kernel drives the shader, and computes its elements at the offsets that it chooses.
    pub fn is_head(&self) -> bool {
        matches!(self.kind, NodeKind::Tiled(_) | NodeKind::Workgroup(_))
    }

    /// Appends the value `id` to its inputs.
    pub fn with_input(mut self, id: usize, load_count: usize) -> Node {
        self.inputs.push(NodeInput { id, load_count, is_identity: false });
        self
    }

    /// Appends the value `id` to its inputs, as one that it loads only at the offset of each of its own elements.
    pub fn with_identity_input(mut self, id: usize) -> Node {
        self.inputs.push(NodeInput { id, load_count: self.len, is_identity: true });
        self
    }

    /// Appends named `uniforms`. A negative value wraps, as the shader's unsigned arithmetic does.
    pub fn with_uniforms<S: Into<String>>(mut self, uniforms: impl IntoIterator<Item = (S, usize)>) -> Node {
        self.uniforms.extend(uniforms.into_iter().map(|(name, value)| (name.into(), value as u32)));
        self
    }

    pub fn with_iteration_count(self, iteration_count: usize) -> Node {
        Node { iteration_count, ..self }
    }

    pub fn with_flops(self, flops: f64) -> Node {
        Node { flops, ..self }
    }
}

/// Nodes in topological order. A *value id* numbers the plan's inputs first, and then the result of each node.
pub(crate) struct NodeGraph {
    /// The kind of shader that the device runs.
    pub stage: ShaderStage,
    pub limits: DeviceLimits,
    pub input_count: usize,
    nodes: Vec<Node>,
    /// Indexed by value id: the element count.
    pub lens: Vec<usize>,
    /// Indexed by value id: whether the value is produced in host memory.
    pub is_on_host: Vec<bool>,
    /// The value id of each output of the plan.
    pub output_ids: Vec<usize>,
}

impl NodeGraph {
    /// Creates a graph with no nodes, from the element count and the location of each input.
    pub fn new(input_lens: &[usize], is_on_host: &[bool], device_info: &DeviceInfo) -> NodeGraph {
        let (lens, is_on_host) = (input_lens.to_vec(), is_on_host.to_vec());
        NodeGraph {
            stage: device_info.stage,
            limits: device_info.limits,
            input_count: lens.len(),
            nodes: Vec::new(),
            lens,
            is_on_host,
            output_ids: Vec::new(),
        }
    }

    /// Returns the limits of the device if it runs [workgroup kernels](WorkgroupKernel).
    pub fn get_workgroup_limits(&self) -> Option<DeviceLimits> {
        (self.stage == ShaderStage::Compute && !self.limits.is_software).then_some(self.limits)
    }

    pub fn value_count(&self) -> usize {
        self.lens.len()
    }

    /// Appends `node`, and returns its value id.
    pub fn add_node(&mut self, node: Node) -> usize {
        self.lens.push(node.len);
        self.is_on_host.push(matches!(node.kind, NodeKind::Host(_)));
        self.nodes.push(node);
        self.value_count() - 1
    }

    /// Returns the value id of a new copy of the node `id` if that is [rematerialized](Node::is_rematerialized), and
    /// otherwise `id`. The copy has a single consumer, so it can be fused.
    pub fn rematerialize(&mut self, id: usize) -> usize {
        self.get_node(id).filter(|node| node.is_rematerialized).cloned().map_or(id, |copy| self.add_node(copy))
    }

    /// Removes the nodes whose value ids are `value_count` or greater.
    pub fn truncate(&mut self, value_count: usize) {
        self.nodes.truncate(value_count - self.input_count);
        self.lens.truncate(value_count);
        self.is_on_host.truncate(value_count);
    }

    /// Returns the node that produces the value `id`, unless that is an input of the plan.
    pub fn get_node(&self, id: usize) -> Option<&Node> {
        self.nodes.get(id.checked_sub(self.input_count)?)
    }

    /// Whether the value `id` is a scalar on the host, which shaders receive as a uniform instead of a buffer.
    pub fn is_uniform(&self, id: usize) -> bool {
        self.is_on_host[id] && self.lens[id] == 1
    }
}
