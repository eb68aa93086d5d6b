//! Fourier transforms of rows, by `rustfft`.

use rustfft::FftDirection;
use std::ops::Range;
use std::sync::Arc;
use tenrec_core::{Error, Result};
use tenrec_cpu_simd::{MatrixViewMut, Scratch, scale_range};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// An upper bound on the `f32`s of tables that `rustfft` allocates for each point.
const MAX_TABLE_LEN_PER_POINT: usize = 24;

/// [`Op::Fft`](tenrec_core::Op::Fft).
pub struct FftStage {
    row_count: usize,
    len: usize,
    direction: FftDirection,
    plan: Result<Arc<dyn rustfft::Fft<f32>>>,
}

impl FftStage {
    /// Plans the transform of `row_count` rows of `len` complex numbers.
    pub fn new(row_count: usize, len: usize, is_inverse: bool) -> FftStage {
        let direction = if is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
        // `rustfft` aborts if an allocation fails, so check first that the memory is available.
        let table_len = len.saturating_mul(MAX_TABLE_LEN_PER_POINT);
        let reservation = Vec::<f32>::new()
            .try_reserve(table_len)
            .map_err(|_| Error::OutOfMemory { bytes: table_len.saturating_mul(4) });
        FftStage { row_count, len, direction, plan: reservation.map(|()| plan_fft(len, direction)) }
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn plan_fft(len: usize, direction: FftDirection) -> Arc<dyn rustfft::Fft<f32>> {
    rustfft::FftPlanner::new().plan_fft(len, direction)
}

/// `FftPlanner`'s algorithms would be an eighth of the wasm module, so this uses the fewest that cover every length.
#[cfg(target_arch = "wasm32")]
fn plan_fft(len: usize, direction: FftDirection) -> Arc<dyn rustfft::Fft<f32>> {
    use rustfft::algorithm::butterflies::{Butterfly2, Butterfly4};
    use rustfft::algorithm::{BluesteinsAlgorithm, Dft, Radix4};
    /// Up to this length, the direct DFT is faster than Bluestein's two longer transforms.
    const MAX_DFT_LEN: usize = 16;
    if len > 1 && len.is_power_of_two() {
        let base = match len.ilog2() % 2 {
            0 => Arc::new(Butterfly4::new(direction)) as Arc<dyn rustfft::Fft<f32>>,
            _ => Arc::new(Butterfly2::new(direction)),
        };
        Arc::new(Radix4::new_with_base((len / base.len()).ilog2() / 2, base))
    } else if len <= MAX_DFT_LEN {
        Arc::new(Dft::new(len, direction))
    } else {
        Arc::new(BluesteinsAlgorithm::new(len, plan_fft((2 * len - 1).next_power_of_two(), direction)))
    }
}

impl Stage for FftStage {
    fn retained_bytes(&self) -> usize {
        // A power of two needs only twiddle factors, which take up to two complex numbers for each point.
        4 * self.len * if self.len.is_power_of_two() { 4 } else { MAX_TABLE_LEN_PER_POINT }
    }

    fn name(&self) -> String {
        format!("FFT [{}, {}]", self.row_count, self.len)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let flops = 5.0 * (self.row_count * self.len) as f64 * (self.len as f64).log2().max(1.0);
        StageSpec { flops, ..StageSpec::new(self.row_count, 2 * self.len, flops * 0.03) }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, 2 * self.len))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let (plan, out) = (self.plan.clone()?, out.into_slice());
        let mut scratch = Scratch::new(2 * plan.get_immutable_scratch_len())?;
        let from = bytemuck::cast_slice(args.inputs[0].get_rows(args.rows.clone(), 2 * self.len));
        plan.process_immutable_with_scratch(
            from,
            bytemuck::cast_slice_mut(out),
            bytemuck::cast_slice_mut(&mut scratch),
        );
        if self.direction == FftDirection::Inverse {
            out.iter_mut().for_each(|element| *element /= self.len as f32);
        }
        Ok(())
    }
}
