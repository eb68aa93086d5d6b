//! Transposed convolution as ordinary convolutions, one for each phase of the stride.
//!
//! The positions of the result that are a multiple of the stride apart form a *phase*, and receive the same filter
//! taps. Each phase is a convolution of `dy`, at stride 1, with those taps reversed, so nothing is multiplied by an
//! inserted zero. The phases are then interleaved, one axis at a time.

use super::geometry::{AxisGeometry, Geometry};
use crate::axes::{concat_dims, insert_dim, replace_dim};
use crate::slice::narrow;
use crate::strided_view::StridedView;
use tenrec_core::{Result, WindowAxis, shape};
use tenrec_engine::{GraphBuilder, Value};

/// The positions `offset`, `offset + stride`, and so on, of one axis of the result.
struct Phase {
    offset: usize,
    /// The first filter tap that contributes to these positions.
    first_tap: usize,
    /// The distance between the taps that contribute to them.
    tap_step: usize,
    /// The convolution of `dy` that computes them.
    geometry: AxisGeometry,
}

/// Returns the phases of the `forward` convolution that any tap contributes to, in order of offset.
fn list_phases(forward: &AxisGeometry) -> Vec<Phase> {
    let WindowAxis { size, stride, dilation, pad } = forward.window;
    let tap_step = (1..size).find(|step| (step * dilation).is_multiple_of(stride)).unwrap_or(size);
    let create_phase = |first_tap: usize| {
        let position = (first_tap * dilation) as isize - pad;
        let tap_count = (size - first_tap).div_ceil(tap_step);
        let dilation = if tap_count > 1 { tap_step * dilation / stride } else { 1 };
        let pad = ((tap_count - 1) * dilation) as isize + position.div_euclid(stride as isize);
        let window = WindowAxis { size: tap_count, stride: 1, dilation, pad };
        let geometry =
            AxisGeometry { window, input_len: forward.output_len, output_len: forward.input_len.div_ceil(stride) };
        Phase { offset: position.rem_euclid(stride as isize) as usize, first_tap, tap_step, geometry }
    };
    let mut phases = Vec::from_iter((0..tap_step).map(create_phase).filter(|phase| phase.offset < forward.input_len));
    phases.sort_unstable_by_key(|phase| phase.offset);
    phases
}

/// Whether `phases` cover every position and have one window, where each starts one tap after the previous phase.
fn can_merge_phases(forward: &AxisGeometry, phases: &[Phase]) -> bool {
    let WindowAxis { stride, dilation, .. } = forward.window;
    let is_regular =
        |phase: &Phase| phase.first_tap == phase.offset && phase.geometry.window == phases[0].geometry.window;
    dilation == 1 && phases.len() == stride && forward.input_len.is_multiple_of(stride) && phases.iter().all(is_regular)
}

/// A function that convolves `dy` with a filter, for a geometry.
type Convolve<'a> = &'a dyn Fn(&Value, &[AxisGeometry]) -> Result<Value>;

/// A transposed convolution of channels-last tensors that are not empty.
pub struct TransposedConv<'a> {
    pub graph: &'a GraphBuilder,
    /// The filter, whose input channels are those of `dy`.
    pub filter: &'a Value,
    /// The geometry of the forward convolution.
    pub geometry: &'a [AxisGeometry],
    /// If false, `convolve` takes a filter with any number of output channels.
    pub is_depthwise: bool,
    pub convolve: Convolve<'a>,
}

impl TransposedConv<'_> {
    /// Returns the result, which has `shape`.
    pub fn lower(&self, shape: &[usize]) -> Result<Value> {
        self.lower_axis(StridedView::new(self.filter.shape()), &[], shape)
    }

    /// Returns the part of the result, of `shape`, for one phase on each leading spatial axis. `outer_phases` has the
    /// geometry of those phases, and the view `taps` selects their taps of the filter.
    fn lower_axis(&self, taps: StridedView, outer_phases: &[AxisGeometry], shape: &[usize]) -> Result<Value> {
        let Some(forward) = self.geometry.get(outer_phases.len()) else {
            return (self.convolve)(&taps.apply(self.graph, self.filter)?, outer_phases);
        };
        let (filter_axis, axis, phases) = (outer_phases.len(), outer_phases.len() + 1, list_phases(forward));
        let append_phase = |phase: &Phase| Geometry::from_iter(outer_phases.iter().copied().chain([phase.geometry]));
        let select_taps = |phase: &Phase, step: usize| {
            taps.clone()
                .slice(filter_axis, phase.first_tap, phase.geometry.window.size, step as isize)
                .reverse(filter_axis)
        };
        let (stride, input_len) = (forward.window.stride, forward.input_len);
        let (phase_len, period) = (input_len.div_ceil(stride), stride.min(input_len));
        if axis == self.geometry.len() && !self.is_depthwise && can_merge_phases(forward, &phases) {
            // One convolution computes adjacent pixels of a row as groups of its output channels.
            let tap_stride = shape::strides(self.filter.shape())[filter_axis] as isize;
            let filter = select_taps(&phases[0], period)
                .insert_axis(axis + 1, period, tap_stride)
                .apply(self.graph, self.filter)?;
            let merged_shape = concat_dims(&[&filter.shape()[..=axis], &[period * shape[axis + 1]]]);
            return (self.convolve)(&filter.reshape(&merged_shape)?, &append_phase(&phases[0]))?.reshape(shape);
        }
        let phase_shape = replace_dim(shape, axis, phase_len);
        let create_zeros = |count| self.graph.full(0, &insert_dim(&phase_shape, axis + 1, count), self.filter.dtype());
        let (mut parts, mut next_offset) = (Vec::new(), 0);
        for phase in &phases {
            parts.extend((phase.offset > next_offset).then(|| create_zeros(phase.offset - next_offset)).transpose()?);
            let part = self.lower_axis(select_taps(phase, phase.tap_step), &append_phase(phase), &phase_shape)?;
            parts.push(part.reshape(&insert_dim(&phase_shape, axis + 1, 1))?);
            next_offset = phase.offset + 1;
        }
        parts.extend((period > next_offset).then(|| create_zeros(period - next_offset)).transpose()?);
        let interleaved =
            self.graph.concat(&parts, axis + 1)?.reshape(&replace_dim(shape, axis, phase_len * period))?;
        narrow(self.graph, &interleaved, axis, 0, input_len)
    }
}
