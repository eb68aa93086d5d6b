//! The memory of compiled plans: in-place updates, the arena and retained tables.

use crate::harness::generate_cases;
use std::sync::Arc;
use tenrec_core::plan::{Operand, Plan, Program, Step};
use tenrec_core::{AlignedBuffer, Buffer, Executable, Layout, Op, PlanInput, Shape};
use tenrec_cpu::{Cpu, SimdLevel};

/// Creates a step that applies `op` to the value ids and shapes in `operands`, and has a result of `shape`.
fn create_step(op: Op, operands: &[(usize, &[usize])], shape: &[usize]) -> Step {
    let inputs = operands.iter().map(|&(id, shape)| Operand { id, shape: Shape::from(shape) }).collect();
    Step { op: Some(op), inputs, shape: Shape::from(shape), program: Program::default() }
}

fn compile_plan(plan: Plan) -> Arc<dyn Executable> {
    Cpu::with(SimdLevel::best(), 3).compile_verified(plan).unwrap()
}

fn create_buffer(elements: impl IntoIterator<Item = u32>) -> Buffer {
    AlignedBuffer::from_slice(&Vec::from_iter(elements)).unwrap().into()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum BaseUse {
    Donated,
    Shared,
    /// Donated, but another reference to the buffer exists.
    Aliased,
    /// Donated, but it is also an output of the plan.
    AlsoOutput,
}

#[test]
fn update_slice_runs_in_place_only_on_a_donated_base_with_no_other_use() {
    let uses = [BaseUse::Donated, BaseUse::Shared, BaseUse::Aliased, BaseUse::AlsoOutput];
    for (mut random, base_use) in generate_cases(40).zip(uses.into_iter().cycle()) {
        let shape @ [outer, len, inner] = random.shape(200_000);
        let (count, offset) = (random.dim(len), random.0.i32(-2..=len as i32 + 2));
        let (base_len, update_len) = (outer * len * inner, outer * count * inner);
        let reverse = Op::View(Layout::new(base_len - 1, [(base_len, -1)]));
        let steps = vec![
            create_step(Op::UpdateSlice, &[(0, &shape), (1, &[outer, count, inner]), (2, &[])], &shape),
            create_step(reverse, &[(3, &[base_len])], &[base_len]),
        ];
        let outputs = if base_use == BaseUse::AlsoOutput { vec![3, 4, 0] } else { vec![3, 4] };
        let executable = compile_plan(Plan { inputs: vec![base_len, update_len, 1], steps, outputs });

        let (mut base, update) = (create_buffer(0..base_len as u32), create_buffer((0..update_len as u32).map(|i| !i)));
        let mut expected = base.to_vec();
        for (matrix, update) in expected.chunks_mut(len * inner).zip(update.chunks(count * inner)) {
            matrix[offset.clamp(0, (len - count) as i32) as usize * inner..][..update.len()].copy_from_slice(update);
        }
        let (address, offset) = (base.as_ptr(), create_buffer([offset as u32]));
        let alias = (base_use == BaseUse::Aliased).then(|| base.clone());
        let input = if base_use == BaseUse::Shared { PlanInput::Shared(&base) } else { PlanInput::Donated(&mut base) };
        let outputs =
            executable.run(&mut [input, PlanInput::Shared(&update), PlanInput::Shared(&offset)], None).unwrap();
        drop(alias);

        assert!(outputs[0][..] == expected && outputs[1].iter().eq(expected.iter().rev()), "{base_use:?}, {shape:?}");
        assert_eq!(outputs[0].as_ptr() == address, base_use == BaseUse::Donated, "{base_use:?}");
        assert!(base_use == BaseUse::Donated || base.iter().copied().eq(0..base_len as u32), "{base_use:?}");
    }
}

#[test]
fn the_workspace_for_repeated_appends_follows_the_result() {
    const ROW_LEN: usize = 4096;
    const ROW_COUNT: usize = 200;
    let append_row = |id: usize| {
        create_step(Op::Concat, &[(id, &[1, (id + 1) * ROW_LEN]), (0, &[1, ROW_LEN])], &[1, (id + 2) * ROW_LEN])
    };
    let plan = Plan {
        inputs: vec![ROW_LEN],
        steps: (0..ROW_COUNT - 1).map(append_row).collect(),
        outputs: vec![ROW_COUNT - 1],
    };
    let (executable, row) = (compile_plan(plan), create_buffer(0..ROW_LEN as u32));
    assert!(
        executable.workspace_bytes() <= (8 << 20) + 3 * 4 * ROW_COUNT * ROW_LEN,
        "{}",
        executable.workspace_bytes()
    );
    let outputs = executable.run(&mut [PlanInput::Shared(&row)], None).unwrap();
    assert!(outputs[0].iter().eq(row.iter().cycle().take(ROW_COUNT * ROW_LEN)));
}

#[test]
fn retained_bytes_include_the_twiddle_factors_of_an_fft() {
    for len in [1 << 14, 10_007] {
        let steps = vec![create_step(Op::Fft { is_inverse: false }, &[(0, &[1, len, 2])], &[1, len, 2])];
        let retained_bytes = compile_plan(Plan { inputs: vec![2 * len], steps, outputs: vec![1] }).retained_bytes();
        assert!((8 * len..128 * len).contains(&retained_bytes), "{retained_bytes} bytes for {len} points");
    }
}
