//! Emits the bindings and the entry point of a compute shader or a fragment shader.

use super::writer::{ShaderWriter, Uniform};
use crate::driver::{ShaderStage, TextureSize};
use crate::fusion::FusionGroup;
use crate::graph::{Node, NodeGraph, NodeKind, WorkgroupKernel};
use crate::template::VectorWidth;

/// The invocations in a workgroup, unless the kernel chooses: the maximum that every WebGPU device supports.
const WORKGROUP_SIZE: usize = 128;
/// The maximum number of workgroups along one axis of a dispatch.
const MAX_WORKGROUPS_PER_AXIS: usize = 65_535;

/// How a shader is dispatched.
pub(crate) struct LaunchConfig {
    pub uniforms: Vec<Uniform>,
    /// The width and the height of the grid, in workgroups or in pixels.
    pub grid: [u32; 2],
    pub output_size: TextureSize,
    /// The `vec4`s that it writes to each layer of the output.
    pub vec4s_per_layer: usize,
}

/// The work of one invocation, for either stage.
struct Invocation {
    /// Statements that define `tile_values` and `tile_offsets`, as a [tiled kernel](crate::graph::TiledKernel) does.
    source: String,
    /// The length of those arrays.
    vec4_count: usize,
    /// The number of invocations in the dispatch.
    count: usize,
}

/// Returns the source of the shader for `group`, without the library functions that it calls, and how to dispatch it.
pub(crate) fn emit_shader(graph: &NodeGraph, group: &FusionGroup, stage: ShaderStage) -> (String, LaunchConfig) {
    let mut writer = ShaderWriter::new(graph, group, stage);
    let (entry_point, launch) = match (stage, group.head_id.and_then(|id| graph.get_node(id))) {
        (_, Some(node @ Node { kind: NodeKind::Workgroup(kernel), .. })) => {
            emit_workgroup_entry_point(&mut writer, node, kernel)
        }
        (ShaderStage::Compute, _) => emit_compute_entry_point(&mut writer),
        (ShaderStage::Fragment, _) => emit_fragment_entry_point(&mut writer),
    };
    let (address_space, input_type) = match stage {
        ShaderStage::Compute => ("<storage>", "array<vec4<u32>>"),
        ShaderStage::Fragment => ("", "texture_2d_array<u32>"),
    };
    let ShaderWriter { mut uniforms, functions, .. } = writer;
    uniforms.resize(uniforms.len().next_multiple_of(4), Uniform::Constant(0));
    let mut bindings =
        format!("@group(0) @binding(0) var<uniform> uniforms: array<vec4<u32>, {}>;\n", uniforms.len() / 4);
    for index in 0..group.input_ids.len() {
        bindings += &format!("@group(0) @binding({}) var{address_space} input{index}: {input_type};\n", index + 2);
    }
    let source = format!("{bindings}{functions}{entry_point}\n");
    (source, LaunchConfig { uniforms, ..launch })
}

fn get_output_vec4_count(writer: &ShaderWriter) -> usize {
    writer.graph.lens[writer.group.member_ids[0]].div_ceil(4)
}

fn emit_invocation(writer: &mut ShaderWriter) -> Invocation {
    match writer.group.head_id.and_then(|id| writer.graph.get_node(id)) {
        Some(node @ Node { kind: NodeKind::Tiled(kernel), .. }) => {
            let source = writer.expand_template(node, &kernel.template, VectorWidth::Vec4);
            Invocation { source, vec4_count: kernel.vec4_count, count: kernel.invocation_count }
        }
        _ => {
            let source = "let tile_values = array(vec4(0u));\nlet tile_offsets = array(invocation_index);".into();
            Invocation { source, vec4_count: 1, count: get_output_vec4_count(writer) }
        }
    }
}

/// Returns statements that run `invocation` and then `stores`, unless `grid_position` is past the last invocation.
/// `row_len` is the number of invocations in a row of the grid.
fn emit_guarded_body(writer: &mut ShaderWriter, invocation: &Invocation, stores: &str, row_len: usize) -> String {
    let [row_len, count] = [row_len, invocation.count].map(|value| writer.add_uniform(Uniform::Constant(value as u32)));
    format!(
        "let invocation_index = grid_position.y * {row_len} + grid_position.x;
        if (invocation_index < {count}) {{\n{}\n{stores}\n}}",
        invocation.source
    )
}

/// Returns how to dispatch at least `workgroup_count` workgroups of a compute shader.
fn create_compute_launch(writer: &ShaderWriter, workgroup_count: usize) -> LaunchConfig {
    let grid_height = workgroup_count.div_ceil(MAX_WORKGROUPS_PER_AXIS);
    let grid = [workgroup_count.div_ceil(grid_height) as u32, grid_height as u32];
    let vec4s_per_layer = get_output_vec4_count(writer);
    LaunchConfig {
        uniforms: Vec::new(),
        grid,
        output_size: TextureSize::with_capacity(vec4s_per_layer, 1),
        vec4s_per_layer,
    }
}

/// Returns the declarations of the output and of `store_output`, which applies the group's epilogue to a value of its
/// head. The output's elements have the `width` of a store, since invocations must not write parts of one vector.
fn emit_store_function(writer: &mut ShaderWriter, width: VectorWidth) -> String {
    let (root_function, value_type) =
        (writer.get_or_emit_function(writer.group.member_ids[0], width), width.get_type_name("u32"));
    format!(
        "@group(0) @binding(1) var<storage, read_write> output: array<{value_type}>;
        var<private> head_value: {value_type};
        fn store_output(offset: u32, value: {value_type}) {{
            head_value = value;
            output[offset / {}u] = {root_function}(offset);
        }}",
        width.element_count()
    )
}

fn emit_workgroup_entry_point(
    writer: &mut ShaderWriter,
    node: &Node,
    kernel: &WorkgroupKernel,
) -> (String, LaunchConfig) {
    let &WorkgroupKernel { ref template, workgroup_size, workgroup_count, store_width } = kernel;
    let store_function = emit_store_function(writer, store_width);
    let constants = [("WORKGROUP_SIZE", workgroup_size), ("VECTOR_LEN", store_width.element_count())];
    let declarations = writer.expand_template(node, &template.bind_constants(&constants), store_width);
    let launch = create_compute_launch(writer, workgroup_count);
    let [row_len, count] =
        [launch.grid[0], workgroup_count as u32].map(|value| writer.add_uniform(Uniform::Constant(value)));
    let source = format!(
        "{store_function}
        {declarations}
        @compute @workgroup_size({workgroup_size})
        fn main(@builtin(workgroup_id) grid_position: vec3<u32>, @builtin(local_invocation_index) local_index: u32) {{
            let workgroup_index = grid_position.y * {row_len} + grid_position.x;
            if (workgroup_index < {count}) {{ run_workgroup(workgroup_index, local_index); }}
        }}"
    );
    (source, launch)
}

fn emit_compute_entry_point(writer: &mut ShaderWriter) -> (String, LaunchConfig) {
    let (store_function, invocation) = (emit_store_function(writer, VectorWidth::Vec4), emit_invocation(writer));
    let stores = format!(
        "for (var slot = 0u; slot < {}u; slot++) {{
            if (tile_offsets[slot] != NO_INDEX) {{ store_output(4u * tile_offsets[slot], tile_values[slot]); }}
        }}",
        invocation.vec4_count
    );
    let launch = create_compute_launch(writer, invocation.count.div_ceil(WORKGROUP_SIZE));
    let source = format!(
        "{store_function}
        @compute @workgroup_size({WORKGROUP_SIZE})
        fn main(@builtin(global_invocation_id) grid_position: vec3<u32>) {{\n{}\n}}",
        emit_guarded_body(writer, &invocation, &stores, launch.grid[0] as usize * WORKGROUP_SIZE)
    );
    (source, launch)
}

/// A fragment can write only its own pixel, so each `vec4` of a tile goes to a separate layer.
fn emit_fragment_entry_point(writer: &mut ShaderWriter) -> (String, LaunchConfig) {
    let root_function = writer.get_or_emit_function(writer.group.member_ids[0], VectorWidth::Vec4);
    let invocation @ Invocation { vec4_count: layer_count, count: vec4s_per_layer, .. } = emit_invocation(writer);
    let output_size = TextureSize::with_capacity(vec4s_per_layer, layer_count);
    let emit_field = |layer| format!("@location({layer}) layer{layer}: vec4<u32>,");
    let emit_store = |layer| {
        format!(
            "head_value = tile_values[{layer}];\noutput.layer{layer} = {root_function}(4u * tile_offsets[{layer}]);\n"
        )
    };
    let stores = String::from_iter((0..layer_count).map(emit_store));
    let source = format!(
        "var<private> head_value: vec4<u32>;
        struct OutputLayers {{ {} }}
        @fragment
        fn main(@builtin(position) pixel_center: vec4<f32>) -> OutputLayers {{
            let grid_position = vec2<u32>(vec2<i32>(pixel_center.xy));
            var output: OutputLayers;
            {}{}
            return output;
        }}",
        String::from_iter((0..layer_count).map(emit_field)),
        writer.declare_texture_layouts(),
        emit_guarded_body(writer, &invocation, &stores, output_size.width as usize),
    );
    let grid = [output_size.width, vec4s_per_layer.div_ceil(output_size.width as usize) as u32];
    (source, LaunchConfig { uniforms: Vec::new(), grid, output_size, vec4s_per_layer })
}
