//! Parses the attributes that TF.js's convolutions and pools share.

use crate::attr::{Attr, NamedAttr};
use crate::call::Call;
use tenrec_core::{Result, Shape};
use tenrec_ops::{DataFormat, Padding, Rounding, WindowOptions};

const ROUNDING_MODES: [(&str, Rounding); 3] =
    [("floor", Rounding::Floor), ("round", Rounding::Round), ("ceil", Rounding::Ceil)];

/// Returns one positive integer for each of `spatial_rank` axes, from one number or a list.
pub fn parse_spatial_sizes(attr: NamedAttr<'_>, spatial_rank: usize) -> Result<Shape> {
    let sizes = attr.sizes()?;
    match sizes[..] {
        _ if sizes.contains(&0) => Err(attr.create_error(format_args!("positive"))),
        [size] => Ok(std::iter::repeat_n(size, spatial_rank).collect()),
        _ if sizes.len() >= spatial_rank => Ok(sizes[..spatial_rank].into()),
        _ => Err(attr.create_error(format_args!("one number or {spatial_rank}"))),
    }
}

/// Returns the first spatial axis of a tensor in `format`.
pub fn get_first_spatial_axis(format: DataFormat) -> usize {
    if format == DataFormat::ChannelsFirst { 2 } else { 1 }
}

/// Returns the entries for the spatial axes from `entries`, which has one for each axis of a tensor in `format`.
pub fn select_spatial_entries<T>(entries: &[T], format: DataFormat) -> &[T] {
    &entries[get_first_spatial_axis(format)..][..entries.len() - 2]
}

/// Returns the options of a window of `window_size` over an input of `input_shape`, which has two more dimensions.
pub fn parse_window_options(call: &Call, input_shape: &[usize], window_size: &[usize]) -> Result<WindowOptions> {
    let (spatial_rank, pad) = (window_size.len(), call.attr("pad"));
    let [last, first] = if spatial_rank == 2 { ["NHWC", "NCHW"] } else { ["NDHWC", "NCDHW"] };
    let data_format =
        call.attr("dataFormat").one_of(&[(last, DataFormat::ChannelsLast), (first, DataFormat::ChannelsFirst)])?;
    let padding = match pad.value() {
        Attr::Number(_) => Padding::Explicit(std::iter::repeat_n([pad.size()?; 2], spatial_rank).collect()),
        Attr::List(_) => Padding::Explicit(select_spatial_entries(&pad.pairs(spatial_rank + 2)?, data_format).into()),
        _ if pad.one_of(&[("valid", false), ("same", true)])? => Padding::Same,
        _ => Padding::Valid,
    };
    let mut options = WindowOptions {
        strides: parse_spatial_sizes(call.attr("strides").or(&Attr::Number(1.0)), spatial_rank)?,
        dilations: parse_spatial_sizes(call.attr("dilations").or(&Attr::Number(1.0)), spatial_rank)?,
        padding,
        rounding: call.attr("dimRoundingMode").one_of(&ROUNDING_MODES)?,
        data_format,
    };
    if spatial_rank == 3 {
        pad_for_oversized_window(&mut options, select_spatial_entries(input_shape, data_format), window_size);
    }
    Ok(options)
}

/// tfjs-core's suite requires an empty result for a 3-D window that does not fit `input_dims`. This pads each such axis
/// to one stride less than the window's span, at which the number of windows is 0.
fn pad_for_oversized_window(options: &mut WindowOptions, input_dims: &[usize], window_size: &[usize]) {
    let mut paddings = match &options.padding {
        Padding::Same | Padding::SameLower => return,
        Padding::Valid => [[0; 2]; 3].into(),
        Padding::Explicit(paddings) => paddings.clone(),
    };
    for (axis, [before, after]) in paddings.iter_mut().enumerate() {
        let span = window_size[axis].saturating_sub(1).saturating_mul(options.dilations[axis]).saturating_add(1);
        let missing_len =
            [options.strides[axis], input_dims[axis], *before].into_iter().fold(span, usize::saturating_sub);
        *after = missing_len.max(*after);
    }
    options.padding = Padding::Explicit(paddings);
}

/// Like [`parse_window_options`], for a gradient whose forward result has `output_shape`. TF.js does not pass every
/// gradient the rounding mode of its forward call, so this picks a mode that produces that shape.
pub fn parse_gradient_options(
    call: &Call,
    input_shape: &[usize],
    window_size: &[usize],
    output_shape: &[usize],
) -> Result<WindowOptions> {
    let mut options = parse_window_options(call, input_shape, window_size)?;
    if call.attr("dimRoundingMode").is_missing() && !matches!(call.attr("pad").value(), Attr::Text(_)) {
        let [input_dims, output_dims] =
            [input_shape, output_shape].map(|shape| select_spatial_entries(shape, options.data_format));
        let produces_output = |&rounding: &Rounding| {
            let dims = WindowOptions { rounding, ..options.clone() }.get_output_dims(input_dims, window_size);
            dims.is_ok_and(|dims| dims[..] == *output_dims)
        };
        options.rounding =
            ROUNDING_MODES.map(|(_, rounding)| rounding).into_iter().find(produces_output).unwrap_or_default();
    }
    Ok(options)
}
