//! Converts the layer `Operation`, which applies one tensor function to its inputs and to constants.

use crate::graph::{ArrayOp, IndexOp, MathOp, ValueId};
use crate::import::json::{Json, get_elements};
use crate::import::layers::config::LayerCall;
use crate::import::layers::layer::LayerTensor;
use tenrec_core::{ArgReduceOp, DType, Result, ensure, invalid};
use tenrec_ops::{BinaryOp, Comparison, MirrorMode, Reduction, SliceEntry, UnaryOp};

pub fn convert_operation(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    // The result has `output_dtype` by the dtypes of the operands.
    call.config.ignore(&["operands", "output_dtype", "untrainable_setting"]);
    let (name, mut inputs) = (call.config.get::<&str>("operation")?, call.inputs.iter());
    let emit_operand = |json: &Json| {
        let dtype = json["dtype"].as_str().and_then(DType::from_name).filter(|&dtype| dtype != DType::String);
        if let (Json::Array(dims), Some(dtype)) = (&json["shape"], dtype) {
            let shape = Vec::from_iter(dims.iter().map(|dim| dim.as_u64().unwrap_or_default() as usize));
            return call.emit_array(
                &shape,
                dtype,
                &Vec::from_iter(get_elements(&json["values"]).iter().filter_map(Json::as_f64)),
            );
        }
        let x = inputs.next().ok_or_else(|| invalid!("it has fewer inputs than operands"))?.value;
        Ok(dtype.map_or(x, |dtype| call.cast(x, dtype)))
    };
    let operands =
        get_elements(&call.config.layer.config["operands"]).iter().map(emit_operand).collect::<Result<Vec<_>>>()?;
    let result = match (name, &operands[..]) {
        ("concat", _) => call.concat(&operands, call.config.get("axis")?),
        ("einsum", _) => call.emit(MathOp::Einsum { equation: call.config.get::<&str>("equation")?.into() }, &operands),
        ("where", &[condition, a, b]) => call.select(condition, a, b),
        ("take", &[x, indices]) => {
            call.emit(IndexOp::Gather { batch_rank: 0 }, &[x, indices, call.ints(&[call.config.get("axis")?])])
        }
        (_, &[x]) if let Some(op) = find_unary_op(name) => call.unary(op, x),
        (_, &[x]) => emit_single_operand(call, name, x)?,
        (_, &[_, _]) if let Some(op) = find_binary_op(name) => call.emit(op, &operands),
        _ => return Err(call.config.create_unsupported_error("operation")),
    };
    Ok(vec![LayerTensor::unmasked(result)])
}

fn find_unary_op(name: &str) -> Option<UnaryOp> {
    use UnaryOp::*;
    #[rustfmt::skip]
    let rows = [
        ("abs", Abs), ("neg", Neg), ("sign", Sign), ("square", Square), ("reciprocal", Reciprocal), ("sqrt", Sqrt),
        ("rsqrt", Rsqrt), ("exp", Exp), ("expm1", Expm1), ("log", Log), ("log1p", Log1p), ("erf", Erf), ("sin", Sin),
        ("cos", Cos), ("tan", Tan), ("asin", Asin), ("acos", Acos), ("atan", Atan), ("sinh", Sinh), ("cosh", Cosh),
        ("asinh", Asinh), ("acosh", Acosh), ("atanh", Atanh), ("floor", Floor), ("ceil", Ceil), ("round", Round),
        ("is_nan", IsNan), ("is_inf", IsInf), ("is_finite", IsFinite), ("logical_not", LogicalNot),
    ];
    rows.into_iter().find(|row| row.0 == name).map(|row| row.1)
}

fn find_binary_op(name: &str) -> Option<MathOp> {
    use {BinaryOp::*, Comparison::*};
    #[rustfmt::skip]
    let arithmetic = [
        ("add", Add), ("sub", Sub), ("mul", Mul), ("div", Div), ("floor_div", FloorDiv), ("mod", FloorMod), ("pow", Pow),
        ("maximum", Maximum), ("minimum", Minimum), ("atan2", Atan2), ("logical_and", LogicalAnd),
        ("logical_or", LogicalOr),
    ];
    #[rustfmt::skip]
    let comparisons = [
        ("equal", Equal), ("not_equal", NotEqual), ("less", Less), ("less_equal", LessEqual), ("greater", Greater),
        ("greater_equal", GreaterEqual),
    ];
    let comparisons =
        comparisons.map(|(name, comparison)| (name, MathOp::Compare { comparison, allows_any_shapes: false }));
    let mut rows = arithmetic.map(|(name, op)| (name, MathOp::Binary(op))).into_iter().chain(comparisons);
    rows.find(|row| row.0 == name).map(|row| row.1)
}

fn parse_slice_entry(json: &Json) -> SliceEntry {
    match json {
        Json::Null => SliceEntry::NewAxis,
        Json::String(_) => SliceEntry::Ellipsis,
        _ if let Some(index) = json.as_i64() => SliceEntry::Index(index),
        _ => SliceEntry::Range { begin: json[0].as_i64(), end: json[1].as_i64(), step: json[2].as_i64().unwrap_or(1) },
    }
}

fn emit_single_operand(call: &LayerCall<'_>, name: &str, x: ValueId) -> Result<ValueId> {
    let config = call.config;
    let emit_integers = |key| config.get::<Vec<i64>>(key).map(|values| call.ints(&values));
    let reduce =
        |reduction| Ok(call.reduce(reduction, x, &config.get::<Vec<i64>>("axes")?, config.get_flag("keepdims")?));
    Ok(match name {
        "identity" | "stop_gradient" => x,
        "zeros_like" => call.emit(ArrayOp::ZerosLike, &[x]),
        "ones_like" => call.emit(ArrayOp::OnesLike, &[x]),
        "sum" => return reduce(Reduction::Sum),
        "prod" => return reduce(Reduction::Product),
        "mean" => return reduce(Reduction::Mean),
        "max" => return reduce(Reduction::Max),
        "min" => return reduce(Reduction::Min),
        "all" => return reduce(Reduction::All),
        "any" => return reduce(Reduction::Any),
        "arg_max" => call.emit(MathOp::ArgReduce(ArgReduceOp::Max), &[x, emit_integers("axis")?]),
        "arg_min" => call.emit(MathOp::ArgReduce(ArgReduceOp::Min), &[x, emit_integers("axis")?]),
        "cumsum" => call
            .emit(MathOp::Accumulate { is_product: false, options: Default::default() }, &[x, emit_integers("axis")?]),
        "reshape" => call.reshape(x, emit_integers("shape")?),
        "transpose" => call.emit(ArrayOp::Transpose, &[x, emit_integers("axes")?]),
        "tile" => call.emit(ArrayOp::Tile, &[x, emit_integers("repeats")?]),
        "one_hot" => {
            let (on, off) = (call.emit_array(&[], config.dtype, &[1.0])?, call.emit_array(&[], config.dtype, &[0.0])?);
            call.emit(ArrayOp::OneHot { axis: -1 }, &[x, emit_integers("depth")?, on, off])
        }
        "pad" => {
            let (paddings, fill) = (emit_integers("paddings")?, call.scalar_like(config.get::<f64>("fill_value")?, x));
            let modes = [
                ("constant", None),
                ("reflect", Some(MirrorMode::Reflect)),
                ("symmetric", Some(MirrorMode::Symmetric)),
            ];
            match config.get_choice("mode", &modes)? {
                Some(mode) => call.emit(ArrayOp::MirrorPad(mode), &[x, paddings]),
                None => call.emit(ArrayOp::Pad, &[x, paddings, fill]),
            }
        }
        _ => {
            ensure!(name == "get_item", "{name:?} is not an operation of one operand");
            config.ignore(&["entries"]);
            let entries = get_elements(&config.layer.config["entries"]).iter().map(parse_slice_entry);
            call.emit(ArrayOp::StaticSlice(entries.collect()), &[x])
        }
    })
}
