//! TensorFlow's `DataType` enum.

use tenrec_core::DType;

pub const BFLOAT16: &str = "DT_BFLOAT16";

/// The enum value, the name and Tenrec's dtype. The engine has no bfloat16, which float32 holds exactly.
const DATA_TYPES: &[(i32, &str, Option<DType>)] = &[
    (1, "DT_FLOAT", Some(DType::Float32)),
    (2, "DT_DOUBLE", Some(DType::Float64)),
    (3, "DT_INT32", Some(DType::Int32)),
    (4, "DT_UINT8", Some(DType::Uint8)),
    (5, "DT_INT16", Some(DType::Int16)),
    (6, "DT_INT8", Some(DType::Int8)),
    (7, "DT_STRING", Some(DType::String)),
    (8, "DT_COMPLEX64", Some(DType::Complex64)),
    (9, "DT_INT64", Some(DType::Int64)),
    (10, "DT_BOOL", Some(DType::Bool)),
    (14, BFLOAT16, Some(DType::Float32)),
    (17, "DT_UINT16", Some(DType::Uint16)),
    (18, "DT_COMPLEX128", None),
    (19, "DT_HALF", Some(DType::Float16)),
    (20, "DT_RESOURCE", None),
    (21, "DT_VARIANT", None),
    (22, "DT_UINT32", Some(DType::Uint32)),
    (23, "DT_UINT64", Some(DType::Uint64)),
];

/// Returns the name of the enum `value`. A reference to a variable has the value of the variable's type plus 100.
pub fn get_type_name(value: i32) -> &'static str {
    DATA_TYPES.iter().find(|(known, ..)| *known == value % 100).map_or("DT_INVALID", |(_, name, _)| name)
}

/// Returns the dtype for a name such as `DT_FLOAT`, if Tenrec has one.
pub fn find_dtype(type_name: &str) -> Option<DType> {
    DATA_TYPES.iter().find(|(_, known, _)| *known == type_name)?.2
}
