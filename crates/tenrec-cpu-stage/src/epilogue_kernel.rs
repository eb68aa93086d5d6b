//! The SIMD code that applies an epilogue to a register tile and stores the tile. It is inlined into each microkernel.

use crate::epilogue::BoundEpilogue;
use crate::epilogue_op::{EpilogueOp, HAS_RARE_OPS, MAX_EPILOGUE_STEPS};
use std::mem::MaybeUninit;
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_simd::{
    hide_provenance, max_or_nan, min_or_nan, prelu, prelu_min_max, relu6, scale_negative_part, shifted_relu6, sigmoid,
};

struct LoadedStep<S: TileIsa, const N: usize> {
    op: EpilogueOp,
    /// The operand's first row, which is the whole operand unless it is a matrix.
    vectors: [Vector<S>; N],
    elements: *const f32,
    row_stride: usize,
    width: usize,
}

/// An epilogue for a strip of up to `N` vectors of columns. Its operands are loaded once for all tiles of the strip.
pub struct LoadedEpilogue<S: TileIsa, const N: usize> {
    steps: [MaybeUninit<LoadedStep<S, N>>; MAX_EPILOGUE_STEPS],
    len: usize,
}

/// The columns of a register tile that are in use.
#[derive(Clone, Copy)]
pub struct TileWidth {
    /// The number of vectors in each row.
    pub vector_count: usize,
    /// The number of lanes in use in the last vector.
    pub last_lane_count: usize,
}

impl TileWidth {
    /// Calls `visit` with the row, the vector index and the lane count of each vector of a tile of `ROWS` rows. Without
    /// fast masks, the common case of whole vectors is compiled separately.
    #[inline(always)]
    pub fn for_each_vector<S: TileIsa, const ROWS: usize>(self, mut visit: impl FnMut(usize, usize, usize)) {
        macro_rules! visit_all {
            ($last_lane_count:expr) => {
                for row in 0..ROWS {
                    for v in 0..self.vector_count {
                        visit(row, v, if v + 1 == self.vector_count { $last_lane_count } else { S::LANES });
                    }
                }
            };
        }
        if S::HAS_FAST_MASKS || self.last_lane_count != S::LANES {
            visit_all!(self.last_lane_count)
        } else {
            visit_all!(S::LANES)
        }
    }
}

/// Replaces each `x` in `vectors` with `x * sigmoid(x)`.
#[inline(always)]
fn apply_swish<S: TileIsa>(simd: S, vectors: &mut [Vector<S>]) {
    const GROUP_LEN: usize = 4;
    for group in vectors.chunks_mut(GROUP_LEN) {
        // A short group repeats its last vector.
        let mut xs = [group[0]; GROUP_LEN];
        for (index, x) in xs.iter_mut().enumerate() {
            *x = group[index.min(group.len() - 1)];
        }
        let gates = sigmoid(simd, xs);
        for index in 0..GROUP_LEN {
            group[index.min(group.len() - 1)] = xs[index] * gates[index];
        }
    }
}

/// Applies the rare operation `op` to `vectors`, which have the same columns. `operands` are `y` and any extra operands.
#[inline(always)]
fn apply_rare_op<S: TileIsa>(simd: S, op: EpilogueOp, [y, z, w]: [Vector<S>; 3], vectors: &mut [Vector<S>]) {
    macro_rules! map_vectors {
        (|$x:ident| $body:expr) => {
            for vector in vectors {
                let $x = *vector;
                *vector = $body;
            }
        };
    }
    match op {
        EpilogueOp::Max => map_vectors!(|x| max_or_nan(simd, x, y)),
        EpilogueOp::Min => map_vectors!(|x| min_or_nan(simd, x, y)),
        EpilogueOp::PreluAbs => map_vectors!(|x| x + scale_negative_part(simd, x, y)),
        EpilogueOp::PreluReluAbs => {
            map_vectors!(|x| simd.clamp_min(x, simd.splat(0.0)) + scale_negative_part(simd, x, y))
        }
        EpilogueOp::PreluMinMax => map_vectors!(|x| prelu_min_max(simd, x, [y, z, w])),
        _ => unreachable!("the other operations are applied in registers"),
    }
}

/// Applies `step`, whose extra operands are in `later_steps`, to `vectors`, which has `row_count` vectors for each vector
/// of columns. All microkernels share this function.
#[inline(always)]
fn apply_rare_step<S: TileIsa, const N: usize>(
    simd: S,
    (step, later_steps): (&LoadedStep<S, N>, &[LoadedStep<S, N>]),
    vectors: &mut [Vector<S>],
    row_count: usize,
) {
    if step.op == EpilogueOp::Swish {
        return outline!(simd, apply_swish(simd, vectors));
    }
    outline!(simd, {
        let [second, third] = [0, 1].map(|index| later_steps.get(index).unwrap_or(step));
        for v in 0..N {
            let Some(column) = vectors.get_mut(v * row_count..(v + 1) * row_count) else { break };
            apply_rare_op(simd, step.op, [step.vectors[v], second.vectors[v], third.vectors[v]], column);
        }
    })
}

impl<S: TileIsa, const N: usize> LoadedEpilogue<S, N> {
    /// Creates an empty epilogue.
    #[inline(always)]
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        LoadedEpilogue { steps: [const { MaybeUninit::uninit() }; MAX_EPILOGUE_STEPS], len: 0 }
    }

    /// Loads the operands of `bound` for the strip of `tile_width` that starts at `column`.
    ///
    /// # Safety
    /// `bound` [covers](BoundEpilogue::covers) those columns, and outlives every use of this epilogue.
    #[inline(always)]
    pub unsafe fn load(&mut self, simd: S, bound: &BoundEpilogue<'_>, column: usize, tile_width: TileWidth) {
        self.len = bound.steps().len();
        for (slot, step) in self.steps.iter_mut().zip(bound.steps()) {
            let elements = step.elements.as_ptr().wrapping_add(column);
            let mut vectors = [simd.splat(step.elements[0]); N];
            if !step.is_scalar && step.op != EpilogueOp::AddNarrowMatrix {
                tile_width.for_each_vector::<S, 1>(
                    #[inline(always)]
                    |_, v, lane_count| {
                        // SAFETY: `Epilogue::bind` sliced the operand to a submatrix that has these columns.
                        vectors[v] = unsafe { simd.read_partial(elements.add(v * S::LANES), lane_count) };
                    },
                );
            }
            slot.write(LoadedStep {
                op: step.op,
                vectors,
                elements,
                row_stride: step.row_stride,
                width: step.width.saturating_sub(column),
            });
        }
    }

    /// Applies the steps to `tile`, which starts at `first_row` of the bound submatrix.
    ///
    /// # Safety
    /// `tile_width` is the one that was loaded, and the bound epilogue covers the rows of the tile.
    #[inline(always)]
    unsafe fn apply<const ROWS: usize>(
        &self,
        simd: S,
        tile: &mut [[Vector<S>; N]; ROWS],
        tile_width: TileWidth,
        first_row: usize,
    ) {
        // SAFETY: `load` initialized `self.len` steps.
        let mut steps = unsafe { self.steps.get_unchecked(..self.len).assume_init_ref() }.iter();
        while let Some(step) = steps.next() {
            macro_rules! map_tile {
                (|$x:ident, $y:pat_param $(, $z:ident)*| $body:expr) => {{
                    $(let $z = &steps.next().unwrap_or(step).vectors;)*
                    for v in 0..tile_width.vector_count {
                        let $y = step.vectors[v];
                        $(let $z = $z[v];)*
                        for row in tile.iter_mut() {
                            let $x = row[v];
                            row[v] = $body;
                        }
                    }
                }};
            }
            macro_rules! combine_matrix {
                ($operator:tt) => {{
                    let first = hide_provenance(step.elements.wrapping_add(first_row * step.row_stride));
                    tile_width.for_each_vector::<S, ROWS>(#[inline(always)] |row, v, lane_count| {
                        // SAFETY: the caller's contract.
                        tile[row][v] = tile[row][v] $operator unsafe {
                            simd.read_partial(first.add(row * step.row_stride + v * S::LANES), lane_count)
                        };
                    })
                }};
            }
            match step.op {
                EpilogueOp::Add => map_tile!(|x, y| x + y),
                EpilogueOp::Sub => map_tile!(|x, y| x - y),
                EpilogueOp::Mul => map_tile!(|x, y| x * y),
                EpilogueOp::AtLeast => map_tile!(|x, y| simd.clamp_min(x, y)),
                EpilogueOp::AtMost => map_tile!(|x, y| simd.clamp_max(x, y)),
                EpilogueOp::Prelu => map_tile!(|x, y| prelu(simd, x, y)),
                EpilogueOp::Relu => map_tile!(|x, _| simd.clamp_min(x, simd.splat(0.0))),
                EpilogueOp::Relu6 => map_tile!(|x, _| relu6(simd, x)),
                EpilogueOp::HardSwish => map_tile!(|x, y| x * shifted_relu6(simd, x, y)),
                EpilogueOp::HardSwishScaledGate => map_tile!(|x, y, z| x * (shifted_relu6(simd, x, y) * z)),
                EpilogueOp::HardSwishScaledInput => map_tile!(|x, y, z| (x * z) * shifted_relu6(simd, x, y)),
                EpilogueOp::Max
                | EpilogueOp::Min
                | EpilogueOp::Swish
                | EpilogueOp::PreluAbs
                | EpilogueOp::PreluReluAbs
                | EpilogueOp::PreluMinMax
                    if HAS_RARE_OPS =>
                {
                    let mut columns = [[simd.splat(0.0); ROWS]; N];
                    for (row, vectors) in tile.iter().enumerate() {
                        (0..N).for_each(|v| columns[v][row] = vectors[v]);
                    }
                    let vectors = columns[..tile_width.vector_count].as_flattened_mut();
                    apply_rare_step(simd, (step, steps.as_slice()), vectors, ROWS);
                    for (row, vectors) in tile.iter_mut().enumerate() {
                        (0..N).for_each(|v| vectors[v] = columns[v][row]);
                    }
                }
                EpilogueOp::ExtraOperand => {}
                EpilogueOp::AddMatrix => combine_matrix!(+),
                EpilogueOp::MulMatrix => combine_matrix!(*),
                EpilogueOp::AddNarrowMatrix if const { S::LANES >= 8 } => {
                    for v in 0..tile_width.vector_count {
                        let lane_count = step.width.saturating_sub(v * S::LANES).min(S::LANES);
                        let mut from = step.elements.wrapping_add(first_row * step.row_stride + v * S::LANES);
                        for row in tile.iter_mut() {
                            // SAFETY: the caller's contract, and no lane past the operand's width is read.
                            row[v] = row[v] + unsafe { simd.read_partial(from, lane_count) };
                            from = from.wrapping_add(step.row_stride);
                        }
                    }
                }
                EpilogueOp::Max
                | EpilogueOp::Min
                | EpilogueOp::Swish
                | EpilogueOp::PreluAbs
                | EpilogueOp::PreluReluAbs
                | EpilogueOp::PreluMinMax
                | EpilogueOp::AddNarrowMatrix => {
                    unreachable!("`EpilogueMatcher` does not emit this operation for this target")
                }
            }
        }
    }

    /// Applies the steps to `tile`, which starts at `first_row` of the bound submatrix, and stores its rows
    /// `row_stride` elements apart from `to`.
    ///
    /// # Safety
    /// `tile_width` is the one that was loaded, the bound epilogue covers the rows, and `to` is valid for writing them.
    #[inline(always)]
    pub unsafe fn apply_and_store<const ROWS: usize>(
        &self,
        simd: S,
        mut tile: [[Vector<S>; N]; ROWS],
        tile_width: TileWidth,
        first_row: usize,
        (to, row_stride): (*mut f32, usize),
    ) {
        // SAFETY: the caller's contract.
        unsafe {
            self.apply(simd, &mut tile, tile_width, first_row);
            let to = hide_provenance(to).cast_mut();
            tile_width.for_each_vector::<S, ROWS>(
                #[inline(always)]
                |row, v, lane_count| {
                    simd.write_partial(to.add(row * row_stride + v * S::LANES), lane_count, tile[row][v])
                },
            );
        }
    }
}
