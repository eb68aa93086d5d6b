//! The stage for a fused elementwise program. It interprets one function at a time over chunks that fit in L1.

use crate::elementwise::{apply_elementwise, estimate_vector_ns};
use smallvec::SmallVec;
use std::ops::Range;
use tenrec_core::plan::{Arg, Program};
use tenrec_core::{Axis, Elem, Layout, Result};
use tenrec_cpu_simd::{InputView, MAX_LANES, MatrixViewMut, Scratch, SimdLevel, chunk_range, copy_strided};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// The elements in a chunk. A longer one amortizes the dispatch of each function, and its temporaries take more of L1.
const CHUNK_LEN: usize = 1024;

/// How a load is read. A *slot* is a temporary of [`CHUNK_LEN`] elements.
enum LoadMode {
    Contiguous,
    Scalar,
    /// It repeats every `period` elements, so it is expanded once into two slots, starting at `slot`.
    Periodic {
        period: usize,
        slot: usize,
    },
    /// It is copied into this slot for each chunk.
    Gathered(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum MapOperand {
    Load(usize),
    Slot(usize),
}

struct MapOperation {
    elem: Elem,
    args: SmallVec<MapOperand, 3>,
    /// The slot of its result, or `usize::MAX` for the last operation, which writes the stage's output.
    slot: usize,
}

/// Evaluates a [`Program`] at `len` indices. Each row is one element.
pub struct MapStage {
    level: SimdLevel,
    len: usize,
    loads: Vec<(Layout, LoadMode)>,
    operations: Vec<MapOperation>,
    slot_count: usize,
}

impl MapStage {
    /// Creates the stage for the instructions from `first_instruction` on. Also returns, for each input of the stage,
    /// its index in `program.loads`. The index `program.loads.len()` is the value before `first_instruction`.
    pub fn new(level: SimdLevel, program: &Program, first_instruction: usize, len: usize) -> (MapStage, Vec<usize>) {
        let mut map = MapStage { level, len, loads: Vec::new(), operations: Vec::new(), slot_count: 0 };
        let (mut used_loads, mut free_slots) = (Vec::new(), Vec::new());
        for (index, instruction) in program.instructions.iter().enumerate().skip(first_instruction) {
            let operand = |arg: &Arg| {
                let load = match *arg {
                    Arg::Result(producer) if producer >= first_instruction => {
                        return MapOperand::Slot(map.operations[producer - first_instruction].slot);
                    }
                    Arg::Load(load) => load,
                    _ => program.loads.len(),
                };
                MapOperand::Load(used_loads.iter().position(|&used_load| used_load == load).unwrap_or_else(|| {
                    used_loads.push(load);
                    map.add_load(program.loads.get(load).map_or(Layout::identity(len), |load| load.layout.clone()))
                }))
            };
            let args: SmallVec<MapOperand, 3> = instruction.args.iter().map(operand).collect();
            let is_last = index + 1 == program.instructions.len();
            let slot = if is_last { usize::MAX } else { free_slots.pop().unwrap_or_else(|| map.add_slots(1)) };
            let is_read_later = |arg| program.instructions[index + 1..].iter().any(|later| later.args.contains(arg));
            for (arg, operand) in instruction.args.iter().zip(&args) {
                if let MapOperand::Slot(slot) = operand
                    && !is_read_later(arg)
                    && !free_slots.contains(slot)
                {
                    free_slots.push(*slot);
                }
            }
            map.operations.push(MapOperation { elem: instruction.elem, args, slot });
        }
        (map, used_loads)
    }

    /// Reserves `count` consecutive slots and returns the first.
    fn add_slots(&mut self, count: usize) -> usize {
        self.slot_count += count;
        self.slot_count - count
    }

    fn add_load(&mut self, layout: Layout) -> usize {
        let mode = match *layout.axes() {
            _ if layout.is_scalar() => LoadMode::Scalar,
            _ if layout.is_contiguous() => LoadMode::Contiguous,
            [Axis { stride: 0, len }, ..] if self.len / len <= CHUNK_LEN && self.len >= 4 * CHUNK_LEN => {
                LoadMode::Periodic { period: self.len / len, slot: self.add_slots(2) }
            }
            _ => LoadMode::Gathered(self.add_slots(1)),
        };
        self.loads.push((layout, mode));
        self.loads.len() - 1
    }

    fn run_chunk(&self, inputs: &[InputView<'_>], chunk: Range<usize>, slots: &mut [f32], out: &mut [f32]) {
        for ((layout, mode), input) in self.loads.iter().zip(inputs) {
            if let LoadMode::Gathered(slot) = mode {
                copy_strided(self.level, *input, layout, chunk.start, &mut slots[slot * CHUNK_LEN..][..chunk.len()]);
            }
        }
        for MapOperation { elem, args, slot } in &self.operations {
            // The target slot is no operand's slot, so each operand lies before or after it.
            let (before, rest) = slots.split_at_mut(slot.saturating_mul(CHUNK_LEN).min(slots.len()));
            let (target, after) = if rest.is_empty() { (&mut *out, rest) } else { rest.split_at_mut(CHUNK_LEN) };
            let get_temporaries = |offset: usize| {
                if offset < before.len() { &before[offset..] } else { &after[offset - before.len() - CHUNK_LEN..] }
            };
            let mut slices: [&[f32]; Elem::MAX_ARITY] = Default::default();
            for (slice, arg) in slices.iter_mut().zip(args) {
                *slice = match *arg {
                    MapOperand::Slot(slot) => &get_temporaries(slot * CHUNK_LEN)[..chunk.len()],
                    MapOperand::Load(load) => match &self.loads[load] {
                        (layout, LoadMode::Contiguous) => {
                            &inputs[load].get_from(layout.offset() + chunk.start)[..chunk.len()]
                        }
                        (layout, LoadMode::Scalar) => &inputs[load].get_from(layout.offset())[..1],
                        (_, LoadMode::Periodic { period, slot }) => {
                            &get_temporaries(slot * CHUNK_LEN + chunk.start % period)[..chunk.len()]
                        }
                        (_, LoadMode::Gathered(slot)) => &get_temporaries(slot * CHUNK_LEN)[..chunk.len()],
                    },
                };
            }
            apply_elementwise(self.level, *elem, &slices, &mut target[..chunk.len()]);
        }
    }
}

impl Stage for MapStage {
    fn name(&self) -> String {
        let names: Vec<_> = self.operations.iter().map(|operation| format!("{:?}", operation.elem)).collect();
        format!("{} [{}]", names.join("+"), self.len)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let arithmetic_ns: f64 = self.operations.iter().map(|operation| estimate_vector_ns(operation.elem)).sum();
        let estimate_load_ns = |(layout, mode): &(Layout, LoadMode)| match (mode, layout.axes().last()) {
            (LoadMode::Contiguous, _) => costs.element_access_ns,
            (LoadMode::Gathered(_), Some(inner)) => costs.element_access_ns + 1.5 / inner.len as f64,
            _ => 0.0,
        };
        let element_ns = arithmetic_ns / self.level.lane_count() as f64
            + costs.element_access_ns
            + self.loads.iter().map(estimate_load_ns).sum::<f64>();
        let flops = (self.len as f64) * self.operations.len() as f64;
        StageSpec {
            is_tiling_invariant: true,
            row_alignment: MAX_LANES,
            flops,
            ..StageSpec::new(self.len, 1, element_ns * self.len as f64)
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        let (layout, mode) = &self.loads[input];
        Some(layout.get_input_range(if let LoadMode::Periodic { .. } = mode { 0..self.len } else { rows }))
    }

    fn run(&self, stage_args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let out = out.into_slice();
        if self.slot_count == 0 {
            self.run_chunk(stage_args.inputs, stage_args.rows.clone(), &mut [], out);
            return Ok(());
        }
        let mut slots = Scratch::new(self.slot_count * CHUNK_LEN)?;
        for ((layout, mode), input) in self.loads.iter().zip(stage_args.inputs) {
            if let LoadMode::Periodic { period, slot } = *mode {
                let repeated = &mut slots[slot * CHUNK_LEN..][..period + CHUNK_LEN.min(out.len())];
                copy_strided(self.level, *input, layout, 0, &mut repeated[..period]);
                let mut filled_len = period;
                while filled_len < repeated.len() {
                    repeated.copy_within(..filled_len.min(repeated.len() - filled_len), filled_len);
                    filled_len *= 2;
                }
            }
        }
        for (chunk, out) in chunk_range(stage_args.rows.clone(), CHUNK_LEN).zip(out.chunks_mut(CHUNK_LEN)) {
            self.run_chunk(stage_args.inputs, chunk, &mut slots, out);
        }
        Ok(())
    }
}
