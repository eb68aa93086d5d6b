//! Converts between the storage of dtypes narrower than 32 bits and 32-bit elements.

use bytemuck::{cast_slice, cast_slice_mut};
use std::ops::Range;
use tenrec_core::packing;
use tenrec_core::{DType, Result};
use tenrec_cpu_simd::MatrixViewMut;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// [`Op::Unpack`](tenrec_core::Op::Unpack) or [`Op::Pack`](tenrec_core::Op::Pack). A row is one `u32` of the result.
pub struct PackingStage {
    /// The instruction set.
    pub level: SimdLevel,
    /// The narrow dtype.
    pub dtype: DType,
    /// The number of elements that are converted.
    pub element_count: usize,
    /// Whether it converts to 32 bits, and not from them.
    pub is_unpacking: bool,
}

impl Stage for PackingStage {
    fn name(&self) -> String {
        format!("{} {} {}", if self.is_unpacking { "Unpack" } else { "Pack" }, self.element_count, self.dtype)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let rows = if self.is_unpacking { self.element_count } else { self.dtype.get_storage_len(self.element_count) };
        StageSpec {
            is_tiling_invariant: true,
            row_alignment: MAX_LANES,
            ..StageSpec::new(rows, 1, 2.0 * costs.element_access_ns * self.element_count as f64)
        }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        let elements_per_u32 = 4 / self.dtype.size_bytes();
        Some(match self.is_unpacking {
            true => rows.start / elements_per_u32..rows.end.div_ceil(elements_per_u32),
            false => rows.start * elements_per_u32..self.element_count.min(rows.end * elements_per_u32),
        })
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let input = args.inputs[0].get(self.get_input_range(0, args.rows.clone()).unwrap_or_default());
        let output = cast_slice_mut(out.into_slice());
        if self.is_unpacking {
            let packed = &cast_slice::<f32, u8>(input)[args.rows.start * self.dtype.size_bytes() % 4..];
            dispatch!(self.level, _simd => packing::unpack(self.dtype, packed, output));
        } else {
            dispatch!(self.level, _simd => packing::pack(self.dtype, cast_slice(input), output));
        }
        Ok(())
    }
}
