//! Translates the calls of `keras.ops` functions and of Python's operators in a functional model.

use super::core_layers::{normalize_equation, translate_elu, translate_leaky_relu, translate_relu, translate_softmax};
use super::spatial::translate_image_fit;
use crate::import::json::{Json, get_elements};
use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::layer_spec::{create_unsupported_error, translate_activation};
use crate::import::keras::operation::{Operation, create_axis_index_config, create_expansion_config, is_listed};
use crate::import::keras::source_graph::convert_to_snake_case;
use crate::import::keras::tensor::{Argument, LayerDType, SymbolicTensor};
use serde_json::json;
use tenrec_core::{Result, ensure, invalid, unsupported};

type Outputs = Result<Vec<SymbolicTensor>>;

/// The elementwise classes whose operation has the class's name in snake case.
const ELEMENTWISE_CLASSES: &str = "Add Maximum Minimum Mod Equal NotEqual Less LessEqual Greater GreaterEqual \
    LogicalAnd LogicalOr LogicalNot Where Abs Sqrt Rsqrt Square Exp Expm1 Log Log1p Erf Sign Floor Ceil Round Reciprocal \
    Sin Cos Tan Sinh Cosh ZerosLike OnesLike StopGradient";
/// The other elementwise classes, each with its operation.
const RENAMED_CLASSES: &str = "Subtract:sub Multiply:mul Divide:div TrueDivide:div FloorDivide:floor_div Power:pow \
    Negative:neg Absolute:abs Arcsin:asin Arccos:acos Arctan:atan Arctan2:atan2 Arcsinh:asinh Arccosh:acosh \
    Arctanh:atanh Isnan:is_nan Isinf:is_inf Isfinite:is_finite Copy:identity ConvertToTensor:identity";
const ACTIVATION_CLASSES: &str = "Relu Relu6 Sigmoid Tanh Softplus Softsign Silu Selu Gelu Mish LogSigmoid LogSoftmax \
    HardSigmoid HardSilu HardTanh TanhShrink SparsePlus SparseSigmoid";
/// The maximum number of outputs of a split, and of indices that a repeat expands to.
const MAX_EXPANDED_COUNT: usize = 1 << 16;

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    Some(match class {
        _ if find_elementwise_operation(class).is_some() => translate_elementwise,
        _ if is_listed(ACTIVATION_CLASSES, class) => |call| translate_as_layer(call, translate_activation_call),
        "ReLU" => |call| translate_as_layer(call, translate_relu),
        "LeakyRelu" => |call| translate_as_layer(call, translate_leaky_relu),
        "Elu" => |call| translate_as_layer(call, translate_elu),
        "Softmax" => |call| translate_as_layer(call, translate_softmax),
        "Normalize" => |call| translate_as_layer(call, translate_normalize),
        "Resize" => |call| translate_as_layer(call, translate_resize),
        "Cast" => |call| {
            let dtype = LayerDType::parse(&call.spec.take("dtype"))?;
            let operation = Operation::new_cast(call.arguments.take_first(), dtype)?;
            call.emit_operation(operation)
        },
        "Clip" => translate_clip,
        "Sum" | "Mean" | "Max" | "Amax" | "Min" | "Amin" | "Prod" | "Any" | "All" | "Var" | "Std" | "Logsumexp" => {
            translate_reduction
        }
        "Argmax" | "Argmin" | "Cumsum" | "Flip" | "Repeat" | "Take" => translate_along_axis,
        "Transpose" | "Swapaxes" | "Moveaxis" => translate_transpose,
        "Reshape" | "Tile" | "Pad" | "OneHot" | "GetItem" => translate_shape_operation,
        "ExpandDims" | "Squeeze" => translate_unit_axes,
        "Concatenate" | "Stack" => translate_join,
        "Split" | "Unstack" => translate_split,
        "Matmul" | "Einsum" => translate_contraction,
        _ => return None,
    })
}

fn find_elementwise_operation(class: &str) -> Option<String> {
    let renamed = RENAMED_CLASSES.split(' ').find_map(|pair| pair.strip_prefix(class)?.strip_prefix(':'));
    renamed.map(String::from).or_else(|| is_listed(ELEMENTWISE_CLASSES, class).then(|| convert_to_snake_case(class)))
}

fn emit(call: &mut KerasCall<'_, '_>, name: &str, operands: &[Argument], attributes: Json) -> Outputs {
    call.emit_operation(Operation::new(name, operands, attributes)?)
}

/// Takes the first argument, and returns it with its rank.
fn take_ranked_input(call: &mut KerasCall<'_, '_>) -> Result<(SymbolicTensor, usize)> {
    let x = call.arguments.take_first().into_tensor()?;
    let rank = x.require_shape()?.len();
    Ok((x, rank))
}

/// Consumes `key` as axes of a tensor of `rank`, and returns them as non-negative numbers, or `None` for null.
fn take_axes(call: &mut KerasCall<'_, '_>, key: &str, rank: usize) -> Result<Option<Vec<usize>>> {
    let resolve = |axis: i64| {
        let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
        resolved.filter(|&axis| axis < rank).ok_or_else(|| invalid!("{key} = {axis} is out of range for rank {rank}"))
    };
    call.spec.take_integers(key)?.map(|axes| axes.into_iter().map(resolve).collect()).transpose()
}

fn take_axis(call: &mut KerasCall<'_, '_>, key: &str, rank: usize) -> Result<usize> {
    let value = call.spec.peek(key).clone();
    match take_axes(call, key, rank)?.as_deref() {
        Some(&[axis]) => Ok(axis),
        _ => Err(create_unsupported_error(key, &value)),
    }
}

/// Translates an operation with the translator of the equivalent layer. Unlike a layer, it does not see masks.
fn translate_as_layer(call: &mut KerasCall<'_, '_>, translate: CallTranslator) -> Outputs {
    let x = call.arguments.take_first().into_tensor()?.with_mask(None);
    call.arguments.positional.push_front(Argument::Tensor(x));
    translate(call)
}

fn translate_activation_call(call: &mut KerasCall<'_, '_>) -> Outputs {
    let is_approximate = call.spec.take("approximate") == true;
    let name = if is_approximate { "gelu_approximate".into() } else { convert_to_snake_case(&call.spec.class) };
    call.spec.require_default("axis", -1)?;
    call.spec.class = "Activation".into();
    call.spec.set("activation", translate_activation(&name));
    call.emit_rank_preserving()
}

fn translate_normalize(call: &mut KerasCall<'_, '_>) -> Outputs {
    call.spec.require_default("order", 2)?;
    (call.spec.class, call.spec.is_extension) = ("UnitNormalization".into(), true);
    call.spec.set("epsilon", 1e-7);
    call.spec.keep("axis epsilon");
    call.emit_rank_preserving()
}

fn translate_resize(call: &mut KerasCall<'_, '_>) -> Outputs {
    let size = call.spec.take("size");
    call.spec.class = "Resizing".into();
    call.spec.set("height", size[0].clone());
    call.spec.set("width", size[1].clone());
    translate_image_fit(call)
}

fn translate_elementwise(call: &mut KerasCall<'_, '_>) -> Outputs {
    let name = find_elementwise_operation(&call.spec.class).unwrap_or_default();
    let operands = Vec::from(std::mem::take(&mut call.arguments.positional));
    call.spec.require_default("decimals", 0)?;
    let dtype = call.spec.take("dtype");
    if dtype.is_null() {
        return emit(call, &name, &operands, json!({}));
    }
    let result = call.apply_elementwise(&name, &operands)?;
    call.emit_operation(Operation::new_cast((&result).into(), LayerDType::parse(&dtype)?)?)
}

fn translate_clip(call: &mut KerasCall<'_, '_>) -> Outputs {
    let mut x = call.arguments.take_first();
    let [min, max] = ["x_min", "x_max"].map(|key| Argument::Constant(call.spec.take(key)));
    if max.is_null() {
        return emit(call, "maximum", &[x, min], json!({}));
    }
    if !min.is_null() {
        x = Argument::Tensor(call.apply_elementwise("maximum", &[x, min])?);
    }
    emit(call, "minimum", &[x, max], json!({}))
}

fn translate_reduction(call: &mut KerasCall<'_, '_>) -> Outputs {
    let ((x, rank), class) = (take_ranked_input(call)?, call.spec.class.clone());
    let axes = take_axes(call, "axis", rank)?.unwrap_or_else(|| (0..rank).collect());
    let (config, kept_config) = (
        json!({ "axes": axes, "keepdims": call.spec.take("keepdims") == true }),
        json!({ "axes": axes, "keepdims": true }),
    );
    let x = Argument::Tensor(x);
    if !is_listed("Var Std Logsumexp", &class) {
        return emit(call, &class.replace("Am", "M").to_lowercase(), &[x], config);
    }
    let mut apply =
        |name, operands: &[Argument], config: &Json| call.apply(name, operands, config.clone()).map(Argument::Tensor);
    let center = apply(if class == "Logsumexp" { "max" } else { "mean" }, std::slice::from_ref(&x), &kept_config)?;
    let deviation = apply("sub", &[x.clone(), center], &json!({}))?;
    let terms = [apply(if class == "Logsumexp" { "exp" } else { "square" }, &[deviation], &json!({}))?];
    let (name, operands) = match &class[..] {
        "Var" => return emit(call, "mean", &terms, config),
        "Std" => ("sqrt", vec![apply("mean", &terms, &config)?]),
        _ => {
            let sum = apply("sum", &terms, &config)?;
            ("add", vec![apply("log", &[sum], &json!({}))?, apply("max", &[x], &config)?])
        }
    };
    emit(call, name, &operands, json!({}))
}

/// Adds `dim` to each negative integer in the nested lists `json`.
fn wrap_negative_indices(json: &mut Json, dim: i64) {
    match json {
        Json::Array(elements) => elements.iter_mut().for_each(|element| wrap_negative_indices(element, dim)),
        _ if let Some(index @ ..0) = json.as_i64() => *json = (index + dim).into(),
        _ => {}
    }
}

fn translate_along_axis(call: &mut KerasCall<'_, '_>) -> Outputs {
    let (x, rank) = take_ranked_input(call)?;
    let axis = take_axis(call, "axis", rank)?;
    let (config, dim) = (json!({ "axis": axis }), x.require_shape()?[axis]);
    match &call.spec.class.clone()[..] {
        "Cumsum" => emit(call, "cumsum", &[(&x).into()], config),
        "Flip" => {
            emit(call, "get_item", &[(&x).into()], create_axis_index_config(axis as i64, json!([null, null, -1])))
        }
        "Take" => {
            let mut indices = call.arguments.take("indices");
            if let (Argument::Constant(json), Some(dim)) = (&mut indices, dim) {
                wrap_negative_indices(json, dim as i64);
            }
            emit(call, "take", &[(&x).into(), indices], config)
        }
        "Repeat" => {
            let count = usize::try_from(call.spec.take_integer("repeats")?).unwrap_or(usize::MAX);
            let length = dim.map(|dim| dim.saturating_mul(count)).filter(|&length| length <= MAX_EXPANDED_COUNT);
            let length = length
                .ok_or_else(|| unsupported!("a repeat is supported only up to a fixed size of {MAX_EXPANDED_COUNT}"))?;
            let indices = Argument::Constant((0..length).map(|index| index / count).collect());
            emit(call, "take", &[(&x).into(), indices], config)
        }
        class => {
            let name = if class == "Argmax" { "arg_max" } else { "arg_min" };
            if call.spec.take("keepdims") != true {
                return emit(call, name, &[(&x).into()], config);
            }
            let indices = call.apply(name, &[(&x).into()], config)?;
            emit(call, "get_item", &[(&indices).into()], create_expansion_config(axis as i64))
        }
    }
}

fn translate_transpose(call: &mut KerasCall<'_, '_>) -> Outputs {
    let (x, rank) = take_ranked_input(call)?;
    let mut permutation = Vec::from_iter(0..rank);
    match &call.spec.class.clone()[..] {
        "Transpose" => permutation = take_axes(call, "axes", rank)?.unwrap_or_else(|| (0..rank).rev().collect()),
        "Swapaxes" => permutation.swap(take_axis(call, "axis1", rank)?, take_axis(call, "axis2", rank)?),
        _ => {
            let moved = permutation.remove(take_axis(call, "source", rank)?);
            permutation.insert(take_axis(call, "destination", rank)?, moved);
        }
    }
    emit(call, "transpose", &[(&x).into()], json!({ "axes": permutation }))
}

/// Translates one element of a Python index.
fn translate_index_entry(entry: &Json) -> Result<Json> {
    let bounds = ["start", "stop", "step"].map(|key| &entry["config"][key]);
    match entry["class_name"].as_str() {
        Some("__ellipsis__") => Ok("ellipsis".into()),
        Some("__slice__") if bounds.iter().all(|bound| bound.is_null() || bound.is_i64()) && *bounds[2] != 0 => {
            Ok(json!([bounds[0], bounds[1], bounds[2].as_i64().unwrap_or(1)]))
        }
        _ if entry.is_null() || entry.is_i64() => Ok(entry.clone()),
        _ => Err(create_unsupported_error("index", entry)),
    }
}

fn translate_shape_operation(call: &mut KerasCall<'_, '_>) -> Outputs {
    let ((x, rank), spec) = (take_ranked_input(call)?, &mut call.spec);
    let (name, config) = match &spec.class.clone()[..] {
        "Reshape" => ("reshape", json!({ "shape": spec.take_integers("newshape")?.unwrap_or_default() })),
        "Tile" => {
            let repeats = spec.take_integers("repeats")?.unwrap_or_default();
            ensure!(repeats.len() <= rank, "expected at most {rank} repeats, got {}", repeats.len());
            ("tile", json!({ "repeats": ([vec![1; rank - repeats.len()], repeats].concat()) }))
        }
        "Pad" => {
            let mut amounts = spec.take_integers("pad_width")?.unwrap_or_default();
            if amounts.len() <= 2 {
                amounts = amounts.into_iter().cycle().take(2 * rank).collect();
            }
            ensure!(amounts.len() == 2 * rank, "expected a pair of amounts for each of {rank} axes for pad_width");
            let mode = spec.keep_choice("mode", "constant reflect symmetric")?;
            let fill = call.arguments.take("constant_values").into_constant()?;
            let fill = if fill.is_null() { Some(0.0) } else { fill.as_f64() };
            let fill = fill.ok_or_else(|| invalid!("expected a number for constant_values"))?;
            ("pad", json!({ "paddings": amounts, "mode": mode, "fill_value": fill }))
        }
        "OneHot" => {
            spec.require_default("axis", -1)?;
            spec.require_default("dtype", "float32")?;
            ("one_hot", json!({ "depth": spec.take_integer("num_classes")? }))
        }
        _ => {
            let key = call.arguments.take("key").into_constant()?;
            let entries = if key.is_array() { get_elements(&key) } else { std::slice::from_ref(&key) };
            ("get_item", json!({ "entries": entries.iter().map(translate_index_entry).collect::<Result<Vec<_>>>()? }))
        }
    };
    emit(call, name, &[(&x).into()], config)
}

fn translate_unit_axes(call: &mut KerasCall<'_, '_>) -> Outputs {
    let ((x, rank), inserts) = (take_ranked_input(call)?, call.spec.class == "ExpandDims");
    let entry_count = if inserts { rank + get_elements(call.spec.peek("axis")).len().max(1) } else { rank };
    let axes = take_axes(call, "axis", entry_count)?.ok_or_else(|| create_unsupported_error("axis", &Json::Null))?;
    let selected_entry = if inserts { Json::Null } else { json!(0) };
    let get_entry = |axis| if axes.contains(&axis) { selected_entry.clone() } else { json!([null, null, 1]) };
    emit(call, "get_item", &[(&x).into()], json!({ "entries": Json::from_iter((0..entry_count).map(get_entry)) }))
}

fn translate_join(call: &mut KerasCall<'_, '_>) -> Outputs {
    let Argument::List(mut parts) = call.arguments.take_first() else {
        return Err(invalid!("expected a list of tensors"));
    };
    let is_stack = call.spec.class == "Stack";
    let rank =
        parts[0].describe()?.1.ok_or_else(|| invalid!("the config does not record the shape of its input"))?.len();
    let axis = take_axis(call, "axis", rank + usize::from(is_stack))?;
    for part in parts.iter_mut().filter(|_| is_stack) {
        *part = Argument::Tensor(call.expand_dims(&part.clone().into_tensor()?, axis as i64)?);
    }
    emit(call, "concat", &parts, json!({ "axis": axis }))
}

/// Each output is a slice.
fn translate_split(call: &mut KerasCall<'_, '_>) -> Outputs {
    let (x, rank) = take_ranked_input(call)?;
    let (axis, sections) = (take_axis(call, "axis", rank)?, call.spec.take("indices_or_sections"));
    let dim = x.require_shape()?[axis].or(call.spec.take("num").as_u64().map(|count| count as usize));
    let part_count = if call.spec.class == "Unstack" { dim } else { sections.as_u64().map(|count| count as usize) };
    let entries: Vec<Json> = match (dim, part_count.filter(|count| (1..=MAX_EXPANDED_COUNT).contains(count))) {
        _ if let Json::Array(bounds) = &sections => {
            let bounds = [&[Json::Null], &bounds[..], &[Json::Null]].concat();
            bounds.windows(2).map(|pair| json!([pair[0], pair[1], 1])).collect()
        }
        (_, Some(count)) if sections.is_null() => (0..count).map(Json::from).collect(),
        (Some(dim), Some(count)) if dim % count == 0 => {
            (0..count).map(|index| json!([index * (dim / count), (index + 1) * (dim / count), 1])).collect()
        }
        _ => {
            return Err(unsupported!("a split is supported only at given indices or into equal parts of a fixed size"));
        }
    };
    let get_part = |entry| call.apply("get_item", &[(&x).into()], create_axis_index_config(axis as i64, entry));
    entries.into_iter().map(get_part).collect()
}

fn translate_contraction(call: &mut KerasCall<'_, '_>) -> Outputs {
    let operands = Vec::from(std::mem::take(&mut call.arguments.positional));
    let is_vector =
        |operand: &Argument| operand.describe().is_ok_and(|(_, shape)| shape.is_some_and(|dims| dims.len() == 1));
    let equation = match &operands[..] {
        _ if call.spec.class == "Einsum" => normalize_equation(&call.spec.take("subscripts"))?,
        [_, b] if is_vector(b) => "...j,j->...".into(),
        [a, _] if is_vector(a) => "j,...jk->...k".into(),
        _ => "...ij,...jk->...ik".into(),
    };
    emit(call, "einsum", &operands, json!({ "equation": equation }))
}
