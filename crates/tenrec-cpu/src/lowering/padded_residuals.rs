//! Finds residual connections that are padded with zero channels only to be added to a wider convolution. Its epilogue
//! can read them unpadded, with the masked loads of AVX2 and AVX-512.

use tenrec_core::Op;
use tenrec_core::plan::{Arg, Plan, Step};
use tenrec_cpu_simd::SimdLevel;
use tenrec_cpu_stage::Epilogue;

/// Returns the channel counts of the input and the result of `step`, if it only appends zero channels.
fn get_channel_padding(step: &Step) -> Option<[usize; 2]> {
    let Some(Op::Pad { before, fill: 0 }) = &step.op else { return None };
    let ((from, outer_dims), (to, padded_outer_dims)) = (step.inputs[0].shape.split_last()?, step.shape.split_last()?);
    let pads_only_channels = outer_dims == padded_outer_dims
        && before.iter().all(|&before| before == 0)
        && step.program.instructions.is_empty();
    pads_only_channels.then_some([*from, *to])
}

/// Returns, for each value of `plan` whose padding can be skipped, its unpadded channel count. `read_counts` has the
/// number of reads of each value.
pub fn find_padded_residuals(level: SimdLevel, plan: &Plan, read_counts: &[usize]) -> Vec<Option<usize>> {
    let mut unpadded_channels = vec![None; read_counts.len()];
    for step in plan.steps.iter().filter(|step| level.has_avx2() && matches!(step.op, Some(Op::Conv(_)))) {
        for (index, load) in step.program.loads.iter().enumerate().filter(|(_, load)| read_counts[load.source] == 1) {
            let args = step.program.instructions.iter().flat_map(|instruction| &instruction.args);
            if let Some(padding) = load.source.checked_sub(plan.inputs.len())
                && let Some([from, to]) = get_channel_padding(&plan.steps[padding])
                && to == step.shape[3]
                && args.filter(|&&arg| arg == Arg::Load(index)).count() == 1
                && Epilogue::from_program(&step.program, 0, to).0.narrow_operand(index, from)
            {
                unpadded_channels[load.source] = Some(from);
            }
        }
    }
    unpadded_channels
}
