//! Emits one WGSL function for each value that a fusion group computes or loads.

use crate::driver::ShaderStage;
use crate::fusion::FusionGroup;
use crate::graph::{Node, NodeGraph, NodeKind};
use crate::template::{Template, VectorWidth, emit_lane_loop};

/// Up to this many elements in a texture, a product with [`Uniform::InverseLayerLen`] truncates to the exact layer.
const MAX_FLOAT_INDEXED_LEN: usize = 1 << 23;

/// Where one `u32` of a shader's uniforms comes from.
#[derive(Clone, Copy)]
pub(crate) enum Uniform {
    Constant(u32),
    /// The scalar on the host that has this value id.
    HostScalar(usize),
    /// The width of the input texture at this index, minus 1.
    ColumnMask(usize),
    /// The reciprocal of that width, as float32.
    InverseWidth(usize),
    /// The `vec4`s in use in each layer of that texture.
    Vec4sPerLayer(usize),
    /// A float32 that is at most 1.5 ULP greater than the reciprocal of that count.
    InverseLayerLen(usize),
}

pub(super) struct ShaderWriter<'a> {
    pub graph: &'a NodeGraph,
    pub group: &'a FusionGroup,
    stage: ShaderStage,
    pub uniforms: Vec<Uniform>,
    /// The value id and the width of each function. Entry `n` is the function `value{n}`.
    declared_functions: Vec<(usize, VectorWidth)>,
    /// The source of those functions.
    pub functions: String,
}

impl<'a> ShaderWriter<'a> {
    pub fn new(graph: &'a NodeGraph, group: &'a FusionGroup, stage: ShaderStage) -> ShaderWriter<'a> {
        // The library's `as_opaque_f32` expects the first uniform to be 0.
        let uniforms = vec![Uniform::Constant(0)];
        ShaderWriter { graph, group, stage, uniforms, declared_functions: Vec::new(), functions: String::new() }
    }

    /// Appends `uniform`, and returns the expression that reads it.
    pub fn add_uniform(&mut self, uniform: Uniform) -> String {
        let index = self.uniforms.len();
        self.uniforms.push(uniform);
        format!("uniforms[{}].{}", index / 4, ['x', 'y', 'z', 'w'][index % 4])
    }

    /// Returns the name of the function that evaluates the value `id` at an element offset, and emits it on first use.
    pub fn get_or_emit_function(&mut self, id: usize, width: VectorWidth) -> String {
        if let Some(index) = self.declared_functions.iter().position(|&function| function == (id, width)) {
            return format!("value{index}");
        }
        let (name, return_type) = (format!("value{}", self.declared_functions.len()), width.get_type_name("u32"));
        self.declared_functions.push((id, width));
        let member = self.graph.get_node(id).filter(|_| self.group.member_ids.contains(&id));
        let body = match (member, self.group.input_ids.iter().position(|&input_id| input_id == id)) {
            (Some(node), _) => self.emit_node_body(id, node, width),
            (None, Some(input_index)) => self.emit_buffer_load(input_index, width),
            (None, None) => format!("return {return_type}({});", self.add_uniform(Uniform::HostScalar(id))),
        };
        self.functions += &format!("fn {name}(i: u32) -> {return_type} {{\n{body}\n}}\n");
        name
    }

    fn emit_node_body(&mut self, id: usize, node: &Node, width: VectorWidth) -> String {
        match (&node.kind, width) {
            (NodeKind::PerElement { scalar: template, .. }, VectorWidth::Scalar)
            | (NodeKind::PerElement { vec4: Some(template), .. }, VectorWidth::Vec4) => {
                self.expand_template(node, template, width)
            }
            (NodeKind::PerElement { vec4: None, .. }, VectorWidth::Vec4) => {
                let scalar_function = self.get_or_emit_function(id, VectorWidth::Scalar);
                format!("{}\nreturn lanes;", emit_lane_loop("lanes", &format!("{scalar_function}(i + lane)")))
            }
            // The group's head has been computed, and fusion ensures that it is read only at the offset of that value.
            _ => "return head_value;".into(),
        }
    }

    /// Returns the body of the function that loads from the group's input buffer `input_index`.
    fn emit_buffer_load(&self, input_index: usize, width: VectorWidth) -> String {
        let component = if width == VectorWidth::Scalar { "[i & 3u]" } else { "" };
        if self.stage == ShaderStage::Compute {
            return format!("return input{input_index}[i >> 2u]{component};");
        }
        let (id, layout) = (self.group.input_ids[input_index], format!("input_layout{input_index}"));
        let layer = match self.graph.lens[id] {
            // An uploaded texture has one layer.
            _ if self.graph.is_on_host[id] => "0".into(),
            ..=MAX_FLOAT_INDEXED_LEN => format!("i32(f32(offset) * {layout}.inverse_layer_len)"),
            _ => format!("offset / {layout}.layer_len"),
        };
        let layer_start =
            if self.graph.is_on_host[id] { String::new() } else { format!(" - layer * {layout}.layer_len") };
        format!(
            "let offset = as_i32(i >> 2u);
            let layer = {layer};
            return load_texel(input{input_index}, {layout}, offset{layer_start}, layer){component};"
        )
    }

    /// Declares the layout of each input texture, and returns the statements that initialize them. Not every driver
    /// hoists the reads of uniforms out of a loop.
    pub fn declare_texture_layouts(&mut self) -> String {
        let mut statements = String::new();
        for index in 0..self.group.input_ids.len() {
            let fields = [Uniform::ColumnMask, Uniform::InverseWidth, Uniform::Vec4sPerLayer, Uniform::InverseLayerLen];
            let fields = fields.map(|create_uniform| self.add_uniform(create_uniform(index))).join(", ");
            self.functions += &format!("var<private> input_layout{index}: TextureLayout;\n");
            statements += &format!("input_layout{index} = decode_texture_layout(vec4({fields}));\n");
        }
        statements
    }

    /// Returns the `template` of `node` at `width`. Before statements, each uniform is also declared as a variable.
    pub fn expand_template(&mut self, node: &Node, template: &Template, width: VectorWidth) -> String {
        let uniforms = Vec::from_iter(
            node.uniforms.iter().map(|(name, value)| (name, self.add_uniform(Uniform::Constant(*value)))),
        );
        let mut source = String::new();
        if !matches!(node.kind, NodeKind::Workgroup(_)) {
            source.extend(uniforms.iter().map(|(name, value)| format!("let {name} = {value};\n")));
        }
        template
            .bind_with(&mut |name| uniforms.iter().find(|uniform| uniform.0 == name).map(|uniform| uniform.1.clone()))
            .expand(&mut source, width, |index, width| self.get_or_emit_function(node.inputs[index].id, width));
        source
    }
}
