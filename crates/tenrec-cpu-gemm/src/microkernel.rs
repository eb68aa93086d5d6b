//! The GEMM microkernel: one generic register tile of `MR` rows by `NR_VECTORS` vectors, for every instruction set.

use crate::accumulate::{
    FULL_VECTOR, TileLoopState, accumulate_dense, accumulate_sparse, accumulate_split, is_contiguous, should_unroll,
};
use crate::call::{CheckedCall, MicrokernelArgs};
use crate::nonzeros::NonzeroIndices;
use crate::tile_shape::{TileShape, balance_rows};
use std::ops::Range;
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, Prefetcher, prefetch_for_write};
use tenrec_cpu_stage::{LoadedEpilogue, TileWidth};

/// Computes the output of `call`.
pub fn run_microkernel(call: CheckedCall<'_>) {
    let (level, shape, args, mut out) = call.into_parts();
    let iteration_count = args.lhs.segments().len() * shape.count_iterations(args.lhs.kc());
    let is_unrolled = should_unroll(level.tile_lane_count(), shape, TileShape::MAX_MR)
        && is_contiguous(args, level.tile_lane_count(), shape);
    let tile_count =
        out.row_count().div_ceil(shape.get_balanced_max_mr(level.register_count()).unwrap_or(TileShape::MAX_MR));
    let dense_count = (iteration_count * tile_count) >> u32::from(is_unrolled);
    let prefetch_count = args.nonzeros.map_or(dense_count, NonzeroIndices::total_count);
    let prefetcher = Prefetcher::new(args.prefetch_hints, prefetch_count, args.rhs);
    let mut state = TileLoopState { next_list: std::ptr::null(), prefetcher };
    // SAFETY: `CheckedCall::new` checked the contract of `compute_tiles`.
    dispatch_tiles!(level, simd => unsafe { select_microkernel(simd, shape, args, &mut out, &mut state) })
}

/// Covers the rows with tiles of [nearly equal `mr`](balance_rows).
///
/// # Safety
/// As for [`compute_tiles`].
#[inline(always)]
unsafe fn run_balanced_tiles<S: TileIsa, const NR_VECTORS: usize>(
    simd: S,
    args: &MicrokernelArgs<'_>,
    out: &mut MatrixViewMut<'_>,
    state: &mut TileLoopState,
) {
    const fn get_max_mr(nr_vectors: usize, register_count: usize) -> usize {
        // A shape that does not fit in the registers is never selected, but is still compiled.
        if let Some(max_mr) = (TileShape { kr: 1, nr_vectors }).get_balanced_max_mr(register_count) {
            max_mr
        } else {
            0
        }
    }
    let max_mr = const { get_max_mr(NR_VECTORS, S::REGISTERS) };
    let max_mr = args.nonzeros.map_or(max_mr, NonzeroIndices::max_mr);
    let dims = [out.row_count().div_ceil(max_mr), args.lhs.segments().len(), args.lhs.kc()];
    state.next_list = args.nonzeros.map_or(std::ptr::null(), |nonzeros| nonzeros.get_first_list(dims));
    for (rows, mr) in balance_rows(out.row_count(), max_mr).into_iter().filter(|(rows, _)| !rows.is_empty()) {
        macro_rules! match_mr {
            ($($mr:literal)*) => {
                match mr {
                    $($mr if const { $mr <= get_max_mr(NR_VECTORS, S::REGISTERS) } => {
                        // SAFETY: the caller's contract, and the lists were built for these tiles.
                        outline!(simd, unsafe { compute_tiles::<S, 1, NR_VECTORS, $mr>(simd, args, out, rows, state) })
                    })*
                    _ => unreachable!("`balance_rows` returns no `mr` above `max_mr`"),
                }
            };
        }
        match_mr!(1 2 3 4 5 6);
    }
}

/// Runs the microkernels for `shape`. A rare shape has only a few values of `mr`, which are used in descending order.
///
/// # Safety
/// As for [`compute_tiles`].
#[inline(always)]
unsafe fn select_microkernel<S: TileIsa>(
    simd: S,
    shape: TileShape,
    args: &MicrokernelArgs<'_>,
    out: &mut MatrixViewMut<'_>,
    state: &mut TileLoopState,
) {
    macro_rules! run_tiles {
        ($kr:expr, $nr_vectors:literal, [$($mr:literal),*]) => {{
            let mut done_count = 0;
            $(let rows = done_count..done_count + (out.row_count() - done_count) / $mr * $mr;
            if !rows.is_empty() {
                done_count = rows.end;
                // SAFETY: the caller's contract.
                outline!(simd, unsafe { compute_tiles::<S, $kr, $nr_vectors, $mr>(simd, args, out, rows, state) });
            })*
            debug_assert_eq!(done_count, out.row_count());
        }};
    }
    macro_rules! run_balanced {
        ($nr_vectors:literal) => {
            // SAFETY: the caller's contract.
            unsafe { run_balanced_tiles::<S, $nr_vectors>(simd, args, out, state) }
        };
    }
    macro_rules! run_by_register_count {
        ($kr:expr, $nr_vectors:literal, $with_32:tt, $with_16:tt, $with_fewer:tt) => {
            if const { S::REGISTERS >= 32 } {
                run_tiles!($kr, $nr_vectors, $with_32)
            } else if const { S::REGISTERS >= 16 } {
                run_tiles!($kr, $nr_vectors, $with_16)
            } else {
                run_tiles!($kr, $nr_vectors, $with_fewer)
            }
        };
    }
    match (if shape.kr == S::LANES { FULL_VECTOR } else { shape.kr }, shape.nr_vectors) {
        (1, 1) => run_by_register_count!(1, 1, [12, 8, 4, 1], [12, 8, 4, 1], [6, 1]),
        (1, 2) => run_balanced!(2),
        (1, 3) => run_balanced!(3),
        (1, 4) if const { S::REGISTERS >= 32 } => run_balanced!(4),
        (2, 3) => run_by_register_count!(2, 3, [8, 4, 1], [4, 1], [3, 1]),
        (4, 1) if const { S::LANES > 4 } => run_tiles!(4, 1, [12, 4, 1]),
        (4, 2) if const { S::LANES > 4 } => run_by_register_count!(4, 2, [12, 4, 1], [6, 1], [4, 1]),
        (FULL_VECTOR, 1) => run_by_register_count!(FULL_VECTOR, 1, [8, 4, 1], [8, 4, 1], [6, 1]),
        (FULL_VECTOR, 2) if const { S::LANES == 4 } => run_by_register_count!(FULL_VECTOR, 2, [6, 1], [6, 1], [4, 1]),
        (FULL_VECTOR, 3) => run_by_register_count!(FULL_VECTOR, 3, [8, 4, 1], [4, 1], [3, 1]),
        _ => unreachable!("`PanelLayout` uses only shapes that have microkernels"),
    }
}

/// Computes `rows` of `out`, whose count is a multiple of `MR`.
///
/// # Safety
/// `args` and `out` pass [`CheckedCall::new`] for this tile shape, and `state.next_list` is null or points to the lists
/// of these tiles.
#[inline(always)]
unsafe fn compute_tiles<S: TileIsa, const KR: usize, const NR_VECTORS: usize, const MR: usize>(
    simd: S,
    args: &MicrokernelArgs<'_>,
    out: &mut MatrixViewMut<'_>,
    rows: Range<usize>,
    state: &mut TileLoopState,
) {
    let kr = if KR == FULL_VECTOR { S::LANES } else { KR };
    let output_vectors = NR_VECTORS.div_ceil(kr);
    let tile_width =
        TileWidth { vector_count: output_vectors, last_lane_count: out.width() - (output_vectors - 1) * S::LANES };
    let (base, stride) = (out.as_mut_ptr(), out.row_stride());
    let (tile_offsets, _) = args.lhs.row_offsets()[rows.clone()].as_chunks::<MR>();
    let mut epilogue = LoadedEpilogue::new();
    // SAFETY: the caller's contract.
    unsafe {
        epilogue.load(simd, args.epilogue, args.origin[1], tile_width);
        for (index, &row_offsets) in tile_offsets.iter().enumerate() {
            let first_row = rows.start + index * MR;
            let to = base.add(first_row * stride);
            // Another core may have read these cache lines last, and gaining ownership of them is slow.
            for row in 0..MR {
                (0..output_vectors * S::LANES)
                    .step_by(MAX_LANES)
                    .for_each(|column| prefetch_for_write(to.add(row * stride).wrapping_add(column)));
            }
            let mut tile = if KR == 1 && NR_VECTORS > 1 && !state.next_list.is_null() {
                accumulate_sparse::<S, NR_VECTORS, MR>(simd, args, row_offsets, state)
            } else if const { KR == 1 && MR == 1 && !S::PREFERS_SMALL_CODE } && args.splits_k {
                [accumulate_split::<S, NR_VECTORS>(simd, args, row_offsets[0]); MR]
            } else {
                accumulate_dense::<S, KR, NR_VECTORS, MR>(simd, args, row_offsets, &mut state.prefetcher)
            };
            for row in &mut tile {
                reduce_kr(simd, row, kr);
            }
            if args.accumulate {
                tile_width.for_each_vector::<S, MR>(
                    #[inline(always)]
                    |row, v, lane_count| {
                        tile[row][v] = tile[row][v] + simd.read_partial(to.add(row * stride + v * S::LANES), lane_count)
                    },
                );
            }
            epilogue.apply_and_store(simd, tile, tile_width, args.origin[0] + first_row, (to, stride));
        }
    }
}

/// Adds each group of `kr` adjacent lanes, which leaves one lane for each column at the start of `row`.
#[inline(always)]
fn reduce_kr<S: TileIsa, const NR_VECTORS: usize>(simd: S, row: &mut [Vector<S>; NR_VECTORS], kr: usize) {
    for round in 0..kr.ilog2() {
        let count = NR_VECTORS.div_ceil(1 << round);
        for v in 0..count.div_ceil(2) {
            row[v] = simd.add_pairs(row[2 * v], if 2 * v + 1 < count { row[2 * v + 1] } else { simd.splat(0.0) });
        }
    }
}
