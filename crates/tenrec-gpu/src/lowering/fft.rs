//! Fourier transforms: a mixed-radix Stockham FFT with a dispatch for each factor of the length, and Bluestein's
//! algorithm for a length with a large prime factor.

use crate::graph::{Node, NodeGraph, NodeKind};
use crate::template::Template;

/// The largest radix. Each output of a pass sums that many products.
const MAX_RADIX: usize = 64;
/// Factors are merged up to this radix, which trades products for dispatches.
const PREFERRED_RADIX: usize = 8;

/// A value of `row_count` rows of `len` complex numbers.
#[derive(Clone, Copy)]
pub(super) struct ComplexRows {
    pub id: usize,
    pub row_count: usize,
    pub len: usize,
}

/// Returns the expression for complex number `index` of the node's input `input_index`.
fn emit_load(input_index: usize, index: &str) -> String {
    format!("get_complex($load_vec4_{input_index}(4u * (({index}) >> 1u)), {index})")
}

/// Creates the node of `row_count` rows of `len` complex numbers. The statements `body` define the `value` at the `row`
/// and `column` of the number `index`, with at most `iteration_count` loads from each of `input_ids`.
fn create_complex_node([row_count, len]: [usize; 2], body: &str, input_ids: &[usize], iteration_count: usize) -> Node {
    let body = format!("let row = index / len;\nlet column = index - row * len;\n{body}");
    let scalar = format!("let index = i >> 1u;\n{body}\nreturn as_u32(select(value.x, value.y, (i & 1u) == 1u));");
    let vec4 = format!(
        "var pair = vec4<f32>();
        for (var index = i >> 1u; index < (i >> 1u) + 2u; index++) {{\n{body}\npair = vec4(pair.zw, value);\n}}
        return $as_u32(pair);"
    );
    let element_count = row_count.saturating_mul(2 * len);
    let kind = NodeKind::PerElement { scalar: Template::from(scalar), vec4: Some(Template::from(vec4)) };
    let node =
        Node::new("Fft", element_count, kind).with_uniforms([("len", len)]).with_iteration_count(iteration_count);
    // A load fetches two numbers.
    input_ids.iter().fold(node, |node, &id| node.with_input(id, element_count.saturating_mul(2 * iteration_count)))
}

/// Returns radices whose product is `len`, unless it has a prime factor over [`MAX_RADIX`].
fn factorize(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while len > 1 {
        let mut candidates = (2..=PREFERRED_RADIX).rev().chain(PREFERRED_RADIX + 1..=MAX_RADIX);
        radices.push(candidates.find(|&radix| len.is_multiple_of(radix))?);
        len /= radices[radices.len() - 1];
    }
    Some(radices)
}

fn get_bits(value: f32) -> usize {
    value.to_bits() as usize
}

/// Returns the uniform with the sign of the exponents of the transform.
fn get_direction(is_inverse: bool) -> (&'static str, usize) {
    ("direction", get_bits(if is_inverse { 1.0 } else { -1.0 }))
}

/// Returns the uniform that the last pass multiplies by.
fn get_scale(is_scaled: bool, len: usize) -> (&'static str, usize) {
    ("scale", get_bits(if is_scaled { (len as f32).recip() } else { 1.0 }))
}

/// Each pass merges `radix` interleaved transforms of `input_span` numbers into one of `output_span`.
fn add_stockham_passes(graph: &mut NodeGraph, x: ComplexRows, radices: &[usize], is_inverse: bool) -> usize {
    let twiddles = create_complex_node([1, x.len], "let value = get_unit_root(column, len, direction);", &[], 1);
    let twiddles_id = graph.add_node(twiddles.with_uniforms([get_direction(is_inverse)]));
    let body = format!(
        "let transform_index = column / output_span;
        let frequency = column - transform_index * output_span;
        let first = row * len + transform_index * input_span + frequency % input_span;
        var twiddle_index = 0u;
        var sum = vec2<f32>();
        for (var term = first; term < first + len; term += term_stride) {{
            sum += multiply_complex({}, {});
            twiddle_index += frequency * twiddle_stride;
            twiddle_index -= select(0u, len, twiddle_index >= len);
        }}
        let value = sum * as_f32(scale);",
        emit_load(0, "term"),
        emit_load(1, "twiddle_index")
    );
    let (mut id, mut span) = (x.id, 1);
    for &radix in radices {
        let node = create_complex_node([x.row_count, x.len], &body, &[id, twiddles_id], radix)
            .with_uniforms([("input_span", span), ("output_span", span * radix)])
            .with_uniforms([("term_stride", x.len / radix), ("twiddle_stride", x.len / (span * radix))])
            .with_uniforms([get_scale(is_inverse && span * radix == x.len, x.len)])
            .with_flops(8.0 * x.row_count as f64 * x.len as f64 * radix as f64);
        (id, span) = (graph.add_node(node), span * radix);
    }
    id
}

/// Computes the transform as a convolution with a chirp, by transforms whose length is a power of two.
fn add_bluestein_passes(graph: &mut NodeGraph, x: ComplexRows, is_inverse: bool) -> usize {
    let len = (2 * x.len - 1).next_power_of_two();
    let body = "let value = get_unit_root(square_modulo(column, 2u * len), 2u * len, direction);";
    let chirp = create_complex_node([1, x.len], body, &[], u32::BITS as usize);
    let chirp_id = graph.add_node(chirp.with_uniforms([get_direction(is_inverse)]));
    // Adds the padded rows that `body` defines, and transforms them.
    let add_transform = |graph: &mut NodeGraph, row_count, body: &str, input_ids: &[usize], is_inverse| {
        let node = create_complex_node([row_count, len], body, input_ids, 1).with_uniforms([("input_len", x.len)]);
        let rows = ComplexRows { id: graph.add_node(node), row_count, len };
        lower_fft(graph, rows, is_inverse)
    };
    let emit_product = |index| format!("multiply_complex({}, {})", emit_load(0, index), emit_load(1, "column"));
    let body =
        format!("let value = select(vec2(0.0), {}, column < input_len);", emit_product("row * input_len + column"));
    let signal_id = add_transform(graph, x.row_count, &body, &[x.id, chirp_id], false);
    let body = format!(
        "let lag = min(column, len - column);\nlet value = select(vec2(0.0), {} * vec2(1.0, -1.0), lag < input_len);",
        emit_load(0, "lag")
    );
    let filter_id = add_transform(graph, 1, &body, &[chirp_id], false);
    let body = format!("let value = {};", emit_product("index"));
    let convolved_id = add_transform(graph, x.row_count, &body, &[signal_id, filter_id], true);
    let body = format!("let value = {} * as_f32(scale);", emit_product("row * padded_len + column"));
    let node = create_complex_node([x.row_count, x.len], &body, &[convolved_id, chirp_id], 1);
    graph.add_node(node.with_uniforms([("padded_len", len), get_scale(is_inverse, x.len)]))
}

/// Lowers the discrete Fourier transform of each row of `x`. The inverse divides by the length.
pub(super) fn lower_fft(graph: &mut NodeGraph, x: ComplexRows, is_inverse: bool) -> usize {
    match factorize(x.len) {
        Some(radices) => add_stockham_passes(graph, x, &radices, is_inverse),
        None => add_bluestein_passes(graph, x, is_inverse),
    }
}
