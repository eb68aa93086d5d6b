//! The stage for single and batched matrix multiplication.

use crate::lhs::{Lhs, RowGrid};
use crate::multiply::GemmOptions;
use crate::panels::{PanelLayout, RhsMatrix};
use std::ops::Range;
use tenrec_core::{Buffer, Result};
use tenrec_cpu_simd::{MatrixViewMut, Scratch, SimdLevel, scale_range, split_by_period, with_denormals_flushed};
use tenrec_cpu_stage::{CostModel, Epilogue, ParallelFor, Stage, StageArgs, StageSpec, WeightsInput};

/// An RHS of up to this many elements (32 KB) is as fast to read unpacked.
const MAX_UNPACKED_RHS_LEN: usize = 8 << 10;
/// With up to this many LHS rows, packing an RHS that is used once costs more than it saves.
const MAX_UNPACKED_ROWS: usize = 36;

/// Returns `[m, k, n]` for operands of the shapes `lhs` and `rhs`, whose first dimension is the batch.
pub fn get_product_dims([lhs, rhs]: [[usize; 3]; 2], transposed: [bool; 2]) -> [usize; 3] {
    let [m, k] = if transposed[0] { [lhs[2], lhs[1]] } else { [lhs[1], lhs[2]] };
    [m, k, if transposed[1] { rhs[1] } else { rhs[2] }]
}

/// [`Op::MatMul`](tenrec_core::Op::MatMul). Each stage row is a row of one of the products.
pub struct MatMulStage {
    batch: usize,
    /// `[m, k, n]` of each product.
    dims: [usize; 3],
    /// Whether each operand has a matrix for each product, instead of one that is broadcast.
    is_batched: [bool; 2],
    transposed: [bool; 2],
    panels: PanelLayout,
    epilogue: Epilogue,
}

impl MatMulStage {
    /// Creates the stage for operands of `shapes`. `epilogue` builds the epilogue for an output width. Also returns
    /// whether the caller must swap the two operands.
    pub fn new(
        level: SimdLevel,
        shapes: [[usize; 3]; 2],
        [is_lhs_transposed, is_rhs_transposed]: [bool; 2],
        epilogue: &mut dyn FnMut(usize) -> Epilogue,
    ) -> (MatMulStage, bool) {
        let [a, b] = shapes;
        let [m, k, n] = get_product_dims(shapes, [is_lhs_transposed, is_rhs_transposed]);
        // A vector is its own transpose. So `row * Bᵀ` is `B * column`, and `Aᵀ * column` is `row * A`, and neither
        // needs a transposing pack.
        let swap = (m == 1 && is_rhs_transposed && n > 1) || (n == 1 && is_lhs_transposed && m > 1);
        let (dims, transposed) = if swap {
            ([n, k, m], [false; 2])
        } else {
            ([m, k, n], [is_lhs_transposed && m > 1, is_rhs_transposed && n > 1])
        };
        let mut is_batched = shapes.map(|shape| shape[0] > 1);
        is_batched.swap(0, usize::from(swap));
        let panels = PanelLayout::new(level, 1, k, dims[2], !transposed[0]).with_row_count(a[0].max(b[0]) * dims[0]);
        (MatMulStage { batch: a[0].max(b[0]), dims, is_batched, transposed, panels, epilogue: epilogue(dims[2]) }, swap)
    }

    fn prefers_unpacked(&self) -> bool {
        let [m, k, n] = self.dims;
        let rows = if self.is_batched[1] { m } else { m * self.batch };
        !self.transposed[1]
            && self.panels.supports_unpacked()
            && (k * n <= MAX_UNPACKED_RHS_LEN || rows <= MAX_UNPACKED_ROWS)
    }

    fn get_lhs<'a>(&self, args: &StageArgs<'a>, batch_index: usize, first_row: usize) -> Lhs<'a> {
        let [m, k, _] = self.dims;
        let start = if self.is_batched[0] { batch_index * m * k } else { 0 };
        if self.transposed[0] {
            Lhs {
                data: args.inputs[0].get_from(start + first_row),
                rows: RowGrid::linear(1),
                segments: &[0],
                k_stride: m,
            }
        } else {
            Lhs {
                data: args.inputs[0].get_from(start + first_row * k),
                rows: RowGrid::linear(k),
                segments: &[0],
                k_stride: 1,
            }
        }
    }
}

impl Stage for MatMulStage {
    fn name(&self) -> String {
        let [m, k, n] = self.dims;
        format!("MatMul {} x [{m}, {k}] x [{k}, {n}]", self.batch)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let [m, k, n] = self.dims;
        let rows = self.batch * m;
        let packing_ns = if self.is_batched[1] { self.batch as f64 * (100.0 + 0.1 * (k * n) as f64) } else { 0.0 };
        let ns = rows as f64 * self.panels.estimate_row_ns(costs, self.epilogue.step_count()) + packing_ns;
        let row_alignment = if self.is_batched[1] && self.batch >= 8 { m } else { 6 };
        let (column_splits, flops) = (self.panels.column_splits(), 2.0 * (rows * n) as f64 * k as f64);
        StageSpec {
            row_alignment,
            column_splits,
            supports_row_stride: true,
            is_tiling_invariant: true,
            flops,
            weight_len: self.panels.packed_len(),
            ..StageSpec::new(rows, n, ns)
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        let [m, k, n] = self.dims;
        let batch_indices = rows.start / m..rows.end.div_ceil(m);
        match input {
            0 if !self.transposed[0] && (self.is_batched[0] || self.batch == 1) => Some(scale_range(&rows, k)),
            0 | 1 => self.is_batched[input].then(|| scale_range(&batch_indices, k * [m, n][input])),
            _ => Some(self.epilogue.get_input_range(input, rows)),
        }
    }

    fn packs_weights(&self) -> bool {
        !self.is_batched[1]
    }

    fn pack_weights(&self, weights: WeightsInput<'_>, thread_pool: &dyn ParallelFor) -> Result<Option<Buffer>> {
        let pack = || {
            self.panels.pack_all(RhsMatrix { data: weights.elements, is_transposed: self.transposed[1] }, thread_pool)
        };
        match weights.buffer {
            _ if self.prefers_unpacked() && weights.elements.len() <= MAX_UNPACKED_RHS_LEN => Ok(None),
            Some(buffer) if buffer.mark_used() => {
                buffer.get_or_pack(&(self.panels.clone(), self.transposed[1]), pack).map(Some)
            }
            _ if self.prefers_unpacked() => Ok(None),
            _ => Ok(Some(pack()?.into())),
        }
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let [m, k, n] = self.dims;
        let needs_packing = self.is_batched[1] && !self.prefers_unpacked();
        let mut scratch = needs_packing.then(|| Scratch::new(self.panels.packed_len())).transpose()?;
        with_denormals_flushed(|| {
            for (batch_index, rows) in split_by_period(args.rows.clone(), m) {
                let data = args.inputs[1].get_from(if self.is_batched[1] { batch_index * k * n } else { 0 });
                let matrix = RhsMatrix { data, is_transposed: self.transposed[1] };
                let rhs = match args.packed_weights {
                    Some(packed) => self.panels.as_rhs(packed),
                    None => self.panels.pack_into_scratch(matrix, &args.columns, scratch.as_deref_mut()),
                };
                let out_rows = batch_index * m + rows.start..batch_index * m + rows.end;
                let epilogue = self.epilogue.bind(args.inputs, out_rows.clone(), args.columns.clone());
                let out_rows = out_rows.start - args.rows.start..out_rows.end - args.rows.start;
                let options =
                    GemmOptions::new(&epilogue, args.prefetch_hints.slice_for_rows(out_rows.clone(), args.rows.len()));
                self.panels.multiply(
                    self.get_lhs(args, batch_index, rows.start),
                    rhs,
                    args.columns.clone(),
                    options,
                    out.rows_mut(out_rows),
                )?;
            }
            Ok(())
        })
    }
}
