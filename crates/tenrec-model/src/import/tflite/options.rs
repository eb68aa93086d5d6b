//! Decodes the options table of a built-in operator to named attributes.

use super::flatbuffer::FlatTable;
use crate::import::attributes::Attribute;
use FieldType::{Bytes, Enum, Flag, Float, Floats, Int, Ints, Long, Text};
use tenrec_core::{Result, unsupported};

/// The maximum number of elements of an option that is a list.
const MAX_LIST_OPTION_LEN: usize = 1 << 16;
/// The name of the option that selects an [activation](ACTIVATION).
pub const ACTIVATION_OPTION: &str = "fused_activation_function";
/// The name of the option that selects how a float input is quantized before it is multiplied by quantized weights.
pub const ASYMMETRIC_OPTION: &str = "asymmetric_quantize_inputs";

#[derive(Clone, Copy)]
enum FieldType {
    Flag,
    /// An int32.
    Int,
    /// An int64.
    Long,
    Float,
    /// A byte that is an index into these names.
    Enum(&'static [&'static str]),
    Ints,
    Floats,
    Text,
    /// A vector of bytes, which no converter reads.
    Bytes,
}

type Field = (&'static str, FieldType);

/// A tensor type or another enum that no converter reads by name.
const CODE: FieldType = Enum(&[]);
const PADDING: Field = ("padding", Enum(&["SAME", "VALID"]));
const ACTIVATION: Field = (ACTIVATION_OPTION, Enum(&["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]));
const ASYMMETRIC: Field = (ASYMMETRIC_OPTION, Flag);
const BIAS_TYPE: Field = ("quantized_bias_type", CODE);
const TIME_MAJOR: Field = ("time_major", Flag);
const MERGE_OUTPUTS: Field = ("merge_outputs", Flag);
const CELL_CLIP: Field = ("cell_clip", Float);
const PROJECTION_CLIP: Field = ("proj_clip", Float);
const STRIDE_W: Field = ("stride_w", Int);
const STRIDE_H: Field = ("stride_h", Int);
const DILATION_W: Field = ("dilation_w_factor", Int);
const DILATION_H: Field = ("dilation_h_factor", Int);
const ALIGN_CORNERS: Field = ("align_corners", Flag);
const HALF_PIXEL: Field = ("half_pixel_centers", Flag);
const AXIS: Field = ("axis", Int);

/// Added to a member of the union `BuiltinOptions2`, so that one number identifies a member of either union.
pub const SECOND_UNION_BASE: u16 = 256;
const COMPOSITE_OPTIONS: u16 = SECOND_UNION_BASE + 21;

/// Each row has members of the union `BuiltinOptions`, and their fields in the order of their ids. The other members
/// have no fields, or belong to operators that are not supported.
#[rustfmt::skip]
const OPTION_TABLES: &[(&[u16], &[Field])] = &[
    // Convolutions, pools, resizes and matrix products.
    (&[1], &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H, BIAS_TYPE]),
    (&[2], &[PADDING, STRIDE_W, STRIDE_H, ("depth_multiplier", Int), ACTIVATION, DILATION_W, DILATION_H]),
    (&[49], &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, BIAS_TYPE]),
    (&[106], &[
        PADDING, ("stride_d", Int), STRIDE_W, STRIDE_H, ACTIVATION, ("dilation_d_factor", Int), DILATION_W, DILATION_H,
    ]),
    (&[5], &[PADDING, STRIDE_W, STRIDE_H, ("filter_width", Int), ("filter_height", Int), ACTIVATION]),
    (&[15], &[("new_height", Int), ("new_width", Int), ALIGN_CORNERS, HALF_PIXEL]),
    (&[74], &[ALIGN_CORNERS, HALF_PIXEL]),
    (&[8], &[
        ACTIVATION, ("weights_format", Enum(&["DEFAULT", "SHUFFLED4x16INT8"])), ("keep_num_dims", Flag), ASYMMETRIC,
        BIAS_TYPE, ("quant_spec", Bytes),
    ]),
    (&[101], &[("adj_x", Flag), ("adj_y", Flag), ASYMMETRIC]),
    // Recurrent layers.
    (&[6], &[("rank", Int), ACTIVATION, ASYMMETRIC]),
    (&[7], &[ACTIVATION, ASYMMETRIC]),
    (&[31], &[TIME_MAJOR, ACTIVATION, ASYMMETRIC]),
    (&[70], &[TIME_MAJOR, ACTIVATION, MERGE_OUTPUTS, ASYMMETRIC]),
    (&[14], &[ACTIVATION, CELL_CLIP, PROJECTION_CLIP, ("kernel_type", Enum(&["FULL", "BASIC"])), ASYMMETRIC]),
    (&[71], &[ACTIVATION, CELL_CLIP, PROJECTION_CLIP, TIME_MAJOR, ASYMMETRIC, ("diagonal_recurrent_tensors", Flag)]),
    (&[69], &[ACTIVATION, CELL_CLIP, PROJECTION_CLIP, MERGE_OUTPUTS, TIME_MAJOR, ASYMMETRIC]),
    // Arithmetic, reductions and normalization.
    (&[11, 28], &[ACTIVATION, ("pot_scale_int16", Flag)]),
    (&[12, 21, 29], &[ACTIVATION]),
    (&[9], &[("beta", Float)]),
    (&[75], &[("alpha", Float)]),
    (&[116], &[("approximate", Flag)]),
    (&[13], &[("radius", Int), ("bias", Float), ("alpha", Float), ("beta", Float)]),
    (&[58], &[("min", Float), ("max", Float), ("num_bits", Int), ("narrow_range", Flag)]),
    (&[27], &[("keep_dims", Flag)]),
    (&[102], &[("exclusive", Flag), ("reverse", Flag)]),
    (&[37], &[("in_data_type", CODE), ("out_type", CODE)]),
    (&[40, 55, 57, 80], &[("out_type", CODE)]),
    (&[114], &[("seed", Long), ("seed2", Long)]),
    // Data movement and indexing.
    (&[10], &[AXIS, ACTIVATION]),
    (&[17], &[("new_shape", Ints)]),
    (&[30], &[("squeeze_dims", Ints)]),
    (&[19, 94], &[("block_size", Int)]),
    (&[35, 79], &[("num_splits", Int)]),
    (&[59], &[("values_count", Int), AXIS]),
    (&[64], &[("num", Int), AXIS]),
    (&[61], &[AXIS]),
    (&[23], &[AXIS, ("batch_dims", Int)]),
    (&[32], &[
        ("begin_mask", Int), ("end_mask", Int), ("ellipsis_mask", Int), ("new_axis_mask", Int),
        ("shrink_axis_mask", Int), ("offset", Flag),
    ]),
    (&[77], &[("mode", Enum(&["REFLECT", "SYMMETRIC"]))]),
    (&[87], &[("seq_dim", Int), ("batch_dim", Int)]),
    (&[50], &[("validate_indices", Flag)]),
    (&[115], &[("boundaries", Floats)]),
    // Control flow and resources.
    (&[92], &[("then_subgraph_index", Int), ("else_subgraph_index", Int)]),
    (&[93], &[("cond_subgraph_index", Int), ("body_subgraph_index", Int)]),
    (&[103], &[("init_subgraph_index", Int)]),
    (&[107], &[("table_id", Int), ("key_dtype", CODE), ("value_dtype", CODE)]),
    (&[111], &[("container", Text), ("shared_name", Text)]),
    (&[COMPOSITE_OPTIONS], &[
        ("name", Text), ("decomposition_subgraph_index", Int), ("composite_attributes", Bytes),
        ("composite_attributes_format", CODE), ("version", Int),
    ]),
];

fn read_list<T: bytemuck::Pod>(table: FlatTable<'_>, id: usize, convert: fn(T) -> Attribute) -> Result<Attribute> {
    match table.read_vector(id)? {
        list if list.len() > MAX_LIST_OPTION_LEN => {
            Err(unsupported!("an option of over {MAX_LIST_OPTION_LEN} elements"))
        }
        list => Ok(Attribute::List(list.into_iter().map(convert).collect())),
    }
}

fn read_field(table: FlatTable<'_>, id: usize, field_type: FieldType) -> Result<Attribute> {
    Ok(match field_type {
        Flag => Attribute::Bool(table.read_scalar::<u8>(id)? != 0),
        Int => Attribute::Int(table.read_scalar::<i32>(id)?.into()),
        Long => Attribute::Int(table.read_scalar(id)?),
        Float => Attribute::Float(table.read_scalar::<f32>(id)?.into()),
        Enum(names) => {
            let code = table.read_scalar::<u8>(id)?;
            Attribute::String(names.get(usize::from(code)).map_or_else(|| code.to_string(), |&name| name.into()))
        }
        Ints => read_list(table, id, |value: i32| Attribute::Int(value.into()))?,
        Floats => read_list(table, id, |value: f32| Attribute::Float(value.into()))?,
        Text => Attribute::String(table.read_string(id)?),
        Bytes if table.get_bytes(id)?.is_empty() => Attribute::Null,
        Bytes => Attribute::Object,
    })
}

/// Returns the fields that are present in `table`, which is the member `options_type` of the union of options. A field
/// that is not declared here is an `Unsupported` error.
pub fn decode_options(options_type: u16, table: FlatTable<'_>) -> Result<Vec<(String, Attribute)>> {
    let row = OPTION_TABLES.iter().find(|(types, _)| types.contains(&options_type));
    let decode_field = |id: usize| {
        let field = row.and_then(|(_, fields)| fields.get(id));
        let &(name, field_type) = field.ok_or_else(|| unsupported!("an unknown option, field {id}"))?;
        Ok((name.into(), read_field(table, id, field_type)?))
    };
    table.list_field_ids().map(decode_field).collect()
}
