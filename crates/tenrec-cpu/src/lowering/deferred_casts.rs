//! Finds casts from int32 to float32 that only a bilinear resize reads. The resize converts the pixels that it samples,
//! which are few when it shrinks a photo.

use tenrec_core::plan::{Plan, Step};
use tenrec_core::{Elem, Op};

/// Whether `step` only converts all of a value, whose length is `get_len` of its id, to float32.
fn is_whole_cast(step: &Step, get_len: impl Fn(usize) -> usize) -> bool {
    matches!((&step.op, &step.program.instructions[..], &step.program.loads[..]), (None, [cast], [load])
        if cast.elem == Elem::IntToFloat && load.layout.is_identity(get_len(load.source)))
}

/// Returns, for each value of `plan`, whether it is such a cast. `read_counts` has the number of reads of each value.
pub fn find_deferred_casts(plan: &Plan, read_counts: &[usize]) -> Vec<bool> {
    let get_step = |value: usize| value.checked_sub(plan.inputs.len()).map(|index| &plan.steps[index]);
    let get_len = |value: usize| get_step(value).map_or_else(|| plan.inputs[value], Step::size);
    let mut is_deferred = vec![false; read_counts.len()];
    for step in plan.steps.iter().filter(|step| matches!(step.op, Some(Op::Resize(resize)) if resize.bilinear)) {
        let image = step.inputs[0].id;
        is_deferred[image] =
            read_counts[image] == 1 && get_step(image).is_some_and(|step| is_whole_cast(step, get_len));
    }
    is_deferred
}
