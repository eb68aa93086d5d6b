//! Conversions between 32-bit elements and the storage of 8-bit and 16-bit dtypes.
//!
//! A packed `u32` holds 4 or 2 elements, with the first in its low bits.

use crate::graph::{Node, NodeGraph, NodeKind};
use crate::template::Template;
use tenrec_core::DType;

/// Returns the expression that converts the 32-bit `element` to `dtype`, in the low bits of the result.
fn emit_encode(dtype: DType, element: &str) -> String {
    match (dtype, dtype.size_bytes()) {
        (DType::Float16, _) => format!("$encode_f16({element})"),
        (_, 1) => format!("({element} & $u32(0xffu))"),
        _ => format!("({element} & $u32(0xffffu))"),
    }
}

/// Returns the expression that converts the `dtype` element in the low bits of `bits` to 32 bits.
fn emit_decode(dtype: DType, bits: &str) -> String {
    let extend_sign = |sign_bit| format!("({} ^ $u32({sign_bit})) - $u32({sign_bit})", emit_encode(dtype, bits));
    match dtype {
        DType::Float16 => format!("$decode_f16({bits})"),
        DType::Int8 => extend_sign("0x80u"),
        DType::Int16 => extend_sign("0x8000u"),
        _ => emit_encode(dtype, bits),
    }
}

fn create_conversion_node(name: String, len: usize, scalar: &str, vec4: Option<&str>) -> Node {
    let kind = NodeKind::PerElement { scalar: Template::from(scalar), vec4: vec4.map(Template::from) };
    Node { is_conversion: true, ..Node::new(name, len, kind) }
}

/// Lowers the first `len` elements of the value `packed_id`, which is the storage of a `dtype` tensor.
pub(super) fn lower_unpack(graph: &mut NodeGraph, dtype: DType, packed_id: usize, len: usize) -> usize {
    let (scalar_bits, vec4_bits) = match dtype.size_bytes() {
        1 => (
            "let bits = $load_scalar_0(i >> 2u) >> (8u * (i & 3u));",
            "let bits = vec4($load_scalar_0(i >> 2u)) >> vec4(0u, 8u, 16u, 24u);",
        ),
        _ => (
            "let bits = $load_scalar_0(i >> 1u) >> (16u * (i & 1u));",
            "let packed = vec2($load_scalar_0(i >> 1u), $load_scalar_0((i >> 1u) + 1u));
            let bits = packed.xxyy >> vec4(0u, 16u, 0u, 16u);",
        ),
    };
    let [scalar, vec4] = [scalar_bits, vec4_bits].map(|bits| format!("{bits}\nreturn {};", emit_decode(dtype, "bits")));
    let node = create_conversion_node(format!("Unpack {dtype}"), len, &scalar, Some(&vec4));
    // A consumer that reads scalars loads each packed `u32` once for each of its elements.
    graph.add_node(Node { is_rematerialized: true, ..node }.with_input(packed_id, len))
}

/// Lowers the storage as `dtype` of the value `unpacked_id`. The padding after the last element is zero.
pub(super) fn lower_pack(graph: &mut NodeGraph, dtype: DType, unpacked_id: usize) -> usize {
    let element_count = graph.lens[unpacked_id];
    let (scalar, vec4) = match dtype.size_bytes() {
        1 => {
            let scalar = "let bytes = ($load_vec4_0(4u * i) & vec4(0xffu)) << vec4(0u, 8u, 16u, 24u);
                return (bytes.x | bytes.y | bytes.z | bytes.w) & select(0xffffffffu, last_mask, i == last_index);";
            (scalar.to_owned(), None)
        }
        _ => {
            let scalar = format!(
                "return ({} | ({} << 16u)) & select(0xffffffffu, last_mask, i == last_index);",
                emit_encode(dtype, "$load_0(2u * i)"),
                emit_encode(dtype, "$load_0(2u * i + 1u)")
            );
            let vec4 = format!(
                "let first = {};
                let second = {};
                let is_last = vec4<u32>(vec4(0u, 1u, 2u, 3u) == vec4(last_index - i));
                let packed = vec4(first.xz, second.xz) | (vec4(first.yw, second.yw) << vec4(16u));
                return packed & ~(is_last * ~last_mask);",
                emit_encode(dtype, "$load_0(2u * i)"),
                emit_encode(dtype, "$load_0(2u * i + 4u)")
            );
            (scalar, Some(vec4))
        }
    };
    let len = dtype.get_storage_len(element_count);
    let padding_bytes = 4 * len - element_count * dtype.size_bytes();
    let node = create_conversion_node(format!("Pack {dtype}"), len, &scalar, vec4.as_deref())
        .with_input(unpacked_id, element_count)
        .with_uniforms([("last_index", len - 1), ("last_mask", u32::MAX as usize >> (8 * padding_bytes))]);
    graph.add_node(node)
}

/// Lowers the result of packing the value `unpacked_id` as `dtype` and unpacking it again, which wraps integers and
/// rounds floats. It is elementwise, so it fuses wherever an elementwise program does.
pub(super) fn lower_round_trip(graph: &mut NodeGraph, dtype: DType, unpacked_id: usize) -> usize {
    let len = graph.lens[unpacked_id];
    let source = format!("let bits = {};\nreturn {};", emit_encode(dtype, "$load_0(i)"), emit_decode(dtype, "bits"));
    let node = create_conversion_node(format!("Round to {dtype}"), len, &source, Some(&source));
    graph.add_node(node.with_identity_input(unpacked_id))
}
