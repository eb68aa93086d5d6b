//! Translates attention layers. Their inputs are the query, the value, any key, and any mask of the scores.

use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::layer_spec::LayerSpec;
use crate::import::keras::tensor::{Argument, SymbolicTensor};
use tenrec_core::{Result, ensure, invalid, unsupported};

/// The maximum rank of a query, for which the equations have enough labels.
const MAX_QUERY_RANK: usize = 8;

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    match class {
        "MultiHeadAttention" | "GroupedQueryAttention" | "GroupQueryAttention" => Some(translate_multi_head_attention),
        "Attention" | "AdditiveAttention" => Some(translate_single_head_attention),
        _ => None,
    }
}

/// Adds the layer, and returns its output and, with `return_attention_scores`, its scores.
fn emit_attention(
    call: &mut KerasCall<'_, '_>,
    inputs: &[SymbolicTensor],
    mask: Option<SymbolicTensor>,
) -> Result<Vec<SymbolicTensor>> {
    call.spec.is_extension = true;
    // The key defaults to the value.
    let input_count = if inputs.len() == 3 && inputs[2].source == inputs[1].source { 2 } else { inputs.len() };
    let output = call.emit_masked(&Vec::from_iter(&inputs[..input_count]), mask)?;
    let scores = (call.spec.config["return_attention_scores"] == true).then(|| output.get_sibling(1));
    Ok([output].into_iter().chain(scores).collect())
}

/// Moves the flags among the call's arguments to the config.
fn keep_call_options(call: &mut KerasCall<'_, '_>) -> Result<()> {
    for name in ["return_attention_scores", "use_causal_mask"] {
        let is_enabled = call.arguments.take_keyword(name).into_constant()? == true;
        call.spec.set(name, is_enabled);
    }
    Ok(())
}

/// Adds the variables of the projection that Keras calls `name` and stores in the attribute `{role}_dense`.
fn add_projection(spec: &mut LayerSpec, role: &str, name: &str) {
    let count = if spec.config["use_bias"] == true { 2 } else { 1 };
    for (index, &variable_name) in ["kernel", "bias"][..count].iter().enumerate() {
        let variable = spec.add_variable(variable_name);
        variable.name = format!("{role}_{variable_name}");
        (variable.location.directory, variable.location.index) = (format!("{role}_dense/"), index);
        variable.location.sublayer_name = Some(name.into());
    }
}

/// Sets the equations that compute the scores from the projected query and key, and the result from the scores and the
/// projected value. `rank` is that of the query. Returns the number of attention axes.
fn set_equations(spec: &mut LayerSpec, rank: usize) -> Result<usize> {
    ensure!((3..=MAX_QUERY_RANK).contains(&rank), "expected a query of rank 3 to {MAX_QUERY_RANK}, got rank {rank}");
    let axes = spec.take_integers("attention_axes")?.unwrap_or_else(|| (1..rank as i64 - 1).collect());
    let axes = Vec::from_iter(axes.into_iter().map(|axis| (if axis < 0 { axis + rank as i64 } else { axis }) as usize));
    let is_valid = !axes.is_empty() && axes.len() < rank && axes.iter().all(|axis| (1..rank - 1).contains(axis));
    ensure!(is_valid, "expected attention_axes between the batch and the features of a query of rank {rank}");
    // A projection has the heads on axis `rank - 1`, and their features on axis `rank`.
    let get_query_label = |axis: usize| char::from(b'a' + axis as u8);
    let get_key_label = |axis: usize| char::from(if axes.contains(&axis) { b'n' } else { b'a' } + axis as u8);
    let (query, key) =
        (String::from_iter((0..=rank).map(get_query_label)), String::from_iter((0..=rank).map(get_key_label)));
    let query_axes = (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied());
    let scores = String::from_iter(query_axes.map(get_query_label).chain(axes.iter().copied().map(get_key_label)));
    spec.set("score_equation", format!("{query},{key}->{scores}"));
    spec.set("combine_equation", format!("{scores},{key}->{query}"));
    spec.set("attention_rank", axes.len());
    Ok(axes.len())
}

/// Combines the masks of the query, the value and the key with the argument `attention_mask`, in a shape that
/// broadcasts to the scores. Also returns the mask of the query.
fn combine_masks(
    call: &mut KerasCall<'_, '_>,
    inputs: &[SymbolicTensor],
    attention_rank: usize,
) -> Result<[Option<SymbolicTensor>; 2]> {
    let (rank, mut masks) = (inputs[0].require_shape()?.len(), Vec::new());
    let mut query_mask = None;
    for (index, name) in ["query_mask", "value_mask", "key_mask"].into_iter().enumerate() {
        let Some(mask) = call.take_mask(name, inputs.get(index).unwrap_or(&inputs[1].clone().with_mask(None)))? else {
            continue;
        };
        query_mask = query_mask.or((index == 0).then(|| mask.clone()));
        let with_heads = call.expand_dims(&mask, 1)?;
        masks.push(call.expand_dims(&with_heads, if index == 0 { 3 } else { 2 })?);
    }
    let config = &call.spec.config;
    if rank != 3 && (!masks.is_empty() || config["use_causal_mask"] == true || !config["sliding_window"].is_null()) {
        return Err(unsupported!("a mask of positions is not supported with a query of rank {rank}"));
    }
    for mut mask in call.arguments.take_keyword("attention_mask").into_tensors()? {
        let mask_rank = mask.require_shape()?.len();
        for _ in (mask_rank..rank + attention_rank).filter(|_| mask_rank > 2 * attention_rank) {
            mask = call.expand_dims(&mask, -1 - 2 * attention_rank as i64)?;
        }
        masks.push(mask);
    }
    Ok([call.reduce_masks("logical_and", masks)?, query_mask])
}

fn translate_multi_head_attention(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let mut inputs = vec![call.arguments.take("query").into_tensor()?, call.arguments.take("value").into_tensor()?];
    inputs.extend(call.arguments.take("key").into_tensors()?);
    keep_call_options(call)?;
    let (rank, spec) = (inputs[0].require_shape()?.len(), &mut call.spec);
    spec.class = "MultiHeadAttention".into();
    // The shapes of the weights restate the sizes, and `flash_attention` selects an implementation.
    spec.ignore(
        "num_heads key_dim value_dim output_shape head_dim num_query_heads num_key_value_heads flash_attention",
    );
    spec.keep("use_gate sliding_window");
    spec.keep_enabled("use_bias");
    let roles =
        ["query", "key", "gate", "value"].into_iter().filter(|&role| role != "gate" || spec.config["use_gate"] == true);
    Vec::from_iter(roles).into_iter().for_each(|role| add_projection(spec, role, role));
    add_projection(spec, "output", "attention_output");
    let attention_rank = set_equations(spec, rank)?;
    // Keras weights all keys equally for a query that may attend to none, except in these cases, which it computes with
    // a masked softmax.
    let has_dropout = spec.peek("dropout").as_f64().is_some_and(|rate| rate > 0.0);
    spec.set("zeroes_masked_scores", has_dropout || rank != 3 || spec.config["return_attention_scores"] == true);
    call.keep_dropout_rates("dropout");
    let [mask, query_mask] = combine_masks(call, &inputs, attention_rank)?;
    let mut outputs = emit_attention(call, &inputs, mask)?;
    outputs[0] = outputs[0].clone().with_mask(query_mask);
    Ok(outputs)
}

fn translate_single_head_attention(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let inputs = call.take_inputs()?;
    let ([query, value] | [query, value, _]) = &inputs[..] else {
        return Err(invalid!("expected 2 or 3 inputs, got {}", inputs.len()));
    };
    ensure!(query.rank().is_none_or(|rank| rank == 3), "expected a query of rank 3");
    keep_call_options(call)?;
    call.keep_dropout_rates("dropout");
    let spec = &mut call.spec;
    spec.add_variable_if("use_scale", "scale");
    if spec.class == "Attention" && spec.keep_choice("score_mode", "dot concat")? == "concat" {
        spec.add_variable("concat_score_weight");
    }
    let mask = value.get_mask().map(|mask| call.expand_dims(&mask, 1)).transpose()?;
    let mut outputs = emit_attention(call, &inputs, mask)?;
    if let Some(query_mask) = query.get_mask() {
        let operands = [(&call.expand_dims(&query_mask, -1)?).into(), (&outputs[0]).into(), Argument::constant(0)];
        outputs[0] = call.apply_elementwise("where", &operands)?.with_mask(Some(query_mask));
    }
    Ok(outputs)
}
