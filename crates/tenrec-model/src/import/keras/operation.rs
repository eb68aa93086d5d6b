//! Builds the config of the layer `Operation`, which applies one tensor function to its inputs and to constants.

use super::serialization::flatten_array;
use super::tensor::{Argument, LayerDType, OutputRef};
use crate::import::json::Json;
use serde_json::json;
use tenrec_core::{Result, ensure};

/// The operations that convert their operands to floats.
const FLOAT_OPERATIONS: &str = "div mean einsum sqrt rsqrt exp expm1 log log1p erf reciprocal floor ceil round \
    sin cos tan asin acos atan atan2 sinh cosh asinh acosh atanh is_nan is_inf is_finite";
/// The operations that convert their operands to bool.
const LOGICAL_OPERATIONS: &str = "logical_and logical_or logical_not any all";
/// The operations that keep the dtype of bool operands. The others convert them to int32.
const MOVEMENT_OPERATIONS: &str =
    "identity stop_gradient zeros_like ones_like where take concat get_item reshape transpose tile pad";
const PREDICATES: &str = "equal not_equal less less_equal greater greater_equal is_nan is_inf is_finite";

/// Whether `name` is in `list`, which is separated by spaces.
pub fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// One call of the layer `Operation`.
pub struct Operation {
    pub config: Json,
    /// The operands that are not constants.
    pub inputs: Vec<OutputRef>,
    pub dtype: LayerDType,
}

impl Operation {
    /// Describes the operation `name` with the config `attributes`. The config has the dtype that each operand is cast
    /// to, and the shape and the values of each constant.
    pub fn new(name: &str, operands: &[Argument], attributes: Json) -> Result<Operation> {
        let min_dtype = match name {
            _ if is_listed(FLOAT_OPERATIONS, name) => LayerDType::Float32,
            _ if is_listed(MOVEMENT_OPERATIONS, name) => LayerDType::Bool,
            _ => LayerDType::Int32,
        };
        let get_fixed_dtype = |index| match (name, index) {
            ("take", 1) | ("one_hot", _) => Some(LayerDType::Int32),
            ("where", 0) => Some(LayerDType::Bool),
            _ => is_listed(LOGICAL_OPERATIONS, name).then_some(LayerDType::Bool),
        };
        let mut promoted = min_dtype;
        for (index, operand) in operands.iter().enumerate() {
            let (dtype, _) = operand.describe()?;
            promoted = if get_fixed_dtype(index).is_some() { promoted } else { promoted.max(dtype) };
        }
        let dtype = match name {
            "arg_max" | "arg_min" => LayerDType::Int32,
            "one_hot" => LayerDType::Float32,
            _ if is_listed(PREDICATES, name) || is_listed(LOGICAL_OPERATIONS, name) => LayerDType::Bool,
            _ => promoted,
        };
        Operation::with_dtypes(name, operands, attributes, |index| get_fixed_dtype(index).unwrap_or(promoted), dtype)
    }

    /// Describes a cast of `operand` to `dtype`.
    pub fn new_cast(operand: Argument, dtype: LayerDType) -> Result<Operation> {
        Operation::with_dtypes("identity", &[operand], json!({}), |_| dtype, dtype)
    }

    fn with_dtypes(
        name: &str,
        operands: &[Argument],
        mut config: Json,
        get_operand_dtype: impl Fn(usize) -> LayerDType,
        dtype: LayerDType,
    ) -> Result<Operation> {
        let (mut inputs, mut entries) = (Vec::new(), Vec::new());
        for (index, operand) in operands.iter().enumerate() {
            let mut entry = json!({ "dtype": get_operand_dtype(index).name() });
            if let Argument::Constant(value) = operand
                && let Some((shape, elements)) = flatten_array(value)
            {
                let to_number =
                    |element: &Json| element.as_bool().map_or_else(|| element.clone(), |bit| json!(bit as u8));
                (entry["shape"], entry["values"]) = (shape.into(), elements.into_iter().map(to_number).collect());
            } else {
                inputs.push(operand.clone().into_tensor()?.source);
            }
            entries.push(entry);
        }
        ensure!(!inputs.is_empty(), "expected a tensor among its operands");
        config["operation"] = name.into();
        config["operands"] = entries.into();
        config["output_dtype"] = dtype.name().into();
        Ok(Operation { config, inputs, dtype })
    }
}

/// Returns the config that inserts an axis of size 1 at `axis` of the result with the operation `get_item`. Its entries
/// are null for a new axis, an index, `[start, stop, step]` or `"ellipsis"`.
pub fn create_expansion_config(axis: i64) -> Json {
    create_axis_index_config(axis, Json::Null)
}

/// Returns the config of a `get_item` that applies `entry` to `axis` alone.
pub fn create_axis_index_config(axis: i64, entry: Json) -> Json {
    let get_full_ranges = |count: i64| vec![json!([null, null, 1]); count as usize];
    let entries = match axis {
        0.. => [get_full_ranges(axis), vec![entry]].concat(),
        _ => [vec!["ellipsis".into(), entry], get_full_ranges(-1 - axis)].concat(),
    };
    json!({ "entries": entries })
}
