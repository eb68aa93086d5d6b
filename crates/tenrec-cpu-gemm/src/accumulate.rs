//! The inner loops of the GEMM microkernel, which sum the products of one register tile over `k`.

use crate::call::MicrokernelArgs;
use crate::tile_shape::TileShape;
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_simd::{HAS_PREFETCH, Prefetcher, hide_provenance};

/// The state that carries over from each tile of a call to the next.
pub struct TileLoopState {
    /// The first list of [`NonzeroIndices`](crate::nonzeros::NonzeroIndices) for the next tile, or null to visit every `k`.
    pub next_list: *const u16,
    pub prefetcher: Prefetcher,
}

/// The `KR` that means the lane count of the instruction set.
pub const FULL_VECTOR: usize = 0;

/// Loads `KR` consecutive elements of the LHS and repeats them across a vector.
///
/// # Safety
/// `address` is valid for reading that many elements.
#[inline(always)]
unsafe fn load_lhs<S: TileIsa, const KR: usize>(simd: S, address: *const f32) -> Vector<S> {
    // SAFETY: the caller's contract.
    unsafe {
        match KR {
            1 => simd.splat(*address),
            2 | 4 => simd.read_repeated::<KR>(address),
            _ => simd.read(address),
        }
    }
}

/// One iteration: adds `load_lhs(row)` times the vectors at `rhs` to each row of `tile`.
///
/// # Safety
/// `rhs` is valid for reading `NR_VECTORS` vectors.
#[inline(always)]
unsafe fn multiply_add<S: TileIsa, const NR_VECTORS: usize, const MR: usize>(
    simd: S,
    tile: &mut [[Vector<S>; NR_VECTORS]; MR],
    rhs: *const f32,
    load_lhs: impl Fn(usize) -> Vector<S>,
) {
    let mut rhs_vectors = [simd.splat(0.0); NR_VECTORS];
    for (v, weight) in rhs_vectors.iter_mut().enumerate() {
        // SAFETY: the caller's contract.
        *weight = unsafe { simd.read(rhs.add(v * S::LANES)) };
    }
    for (row, sums) in tile.iter_mut().enumerate() {
        let lhs_vector = load_lhs(row);
        for v in 0..NR_VECTORS {
            sums[v] = if NR_VECTORS > 1 {
                simd.mul_add_in_order(lhs_vector, rhs_vectors[v], sums[v])
            } else {
                simd.mul_add(lhs_vector, rhs_vectors[v], sums[v])
            };
        }
    }
}

/// Whether a tile has so many multiply-adds for each load that a prefetch in each iteration is nearly free.
const fn should_prefetch(nr_vectors: usize, rows: usize) -> bool {
    HAS_PREFETCH && nr_vectors > 1 && nr_vectors * rows >= 8
}

/// The number of values of `k` in one iteration of the unrolled loop, which prefetches after every second one.
const UNROLL_FACTOR: usize = 4;

/// Whether a tile of `mr` rows has an unrolled loop. With wide vectors, the loop's counters take a tenth of its time.
pub const fn should_unroll(lane_count: usize, shape: TileShape, mr: usize) -> bool {
    lane_count >= 8 && shape.kr == 1 && should_prefetch(shape.nr_vectors, mr)
}

/// Whether consecutive values of `k` are adjacent in both operands, which the unrolled loop requires.
#[inline(always)]
pub fn is_contiguous(args: &MicrokernelArgs<'_>, lane_count: usize, shape: TileShape) -> bool {
    args.lhs.k_stride() == 1 && args.rhs_stride == shape.nr_vectors * lane_count
}

/// Returns the accumulators of the tile whose LHS rows are at `row_offsets`.
///
/// # Safety
/// `args` pass [`CheckedCall::new`](crate::call::CheckedCall::new) for this tile shape, and have these rows.
#[inline(always)]
pub unsafe fn accumulate_dense<S: TileIsa, const KR: usize, const NR_VECTORS: usize, const MR: usize>(
    simd: S,
    args: &MicrokernelArgs<'_>,
    row_offsets: [usize; MR],
    prefetcher: &mut Prefetcher,
) -> [[Vector<S>; NR_VECTORS]; MR] {
    let kr = if KR == FULL_VECTOR { S::LANES } else { KR };
    let (data, segments, kc, k_stride) = (args.lhs.data(), args.lhs.segments(), args.lhs.kc(), args.lhs.k_stride());
    let mut tile = [[simd.splat(0.0); NR_VECTORS]; MR];
    if should_prefetch(NR_VECTORS, MR) {
        prefetcher.select_next_range();
    }
    let (mut rhs, rhs_stride, mut cursor) = (args.rhs.as_ptr(), args.rhs_stride, prefetcher.cursor);
    let shape = TileShape { kr: KR, nr_vectors: NR_VECTORS };
    let is_unrolled = should_unroll(S::LANES, shape, MR) && is_contiguous(args, S::LANES, shape);
    let unrolled_count = if is_unrolled { kc - kc % UNROLL_FACTOR } else { 0 };
    // SAFETY: the caller's contract.
    unsafe {
        for &segment in segments {
            let mut lhs = data.as_ptr().add(segment);
            if const { should_unroll(S::LANES, TileShape { kr: KR, nr_vectors: NR_VECTORS }, MR) } {
                for _ in 0..unrolled_count / UNROLL_FACTOR {
                    for k in 0..UNROLL_FACTOR {
                        multiply_add(
                            simd,
                            &mut tile,
                            rhs.add(k * NR_VECTORS * S::LANES),
                            #[inline(always)]
                            |row| simd.splat(*lhs.add(row_offsets[row]).add(k)),
                        );
                        if k % 2 == 1 {
                            cursor.advance();
                        }
                    }
                    lhs = hide_provenance(lhs.wrapping_add(UNROLL_FACTOR));
                    rhs = rhs.wrapping_add(UNROLL_FACTOR * NR_VECTORS * S::LANES);
                }
            }
            for _ in unrolled_count..kc / kr {
                multiply_add(
                    simd,
                    &mut tile,
                    rhs,
                    #[inline(always)]
                    |row| load_lhs::<S, KR>(simd, lhs.add(row_offsets[row])),
                );
                lhs = lhs.wrapping_add(if KR == 1 { k_stride } else { kr });
                rhs = rhs.wrapping_add(rhs_stride);
                if should_prefetch(NR_VECTORS, MR) {
                    cursor.advance();
                }
            }
            if KR == FULL_VECTOR && !kc.is_multiple_of(kr) {
                multiply_add(
                    simd,
                    &mut tile,
                    rhs,
                    #[inline(always)]
                    |row| simd.read_partial(lhs.add(row_offsets[row]), kc % kr),
                );
                rhs = rhs.wrapping_add(rhs_stride);
            }
        }
    }
    prefetcher.cursor = cursor;
    tile
}

/// Like [`accumulate_dense`] for the only row of a product, which is at `row_offset`. That is bound by the memory that
/// the RHS comes from, so it reads several parts of each segment concurrently.
///
/// # Safety
/// `args` pass [`CheckedCall::new`](crate::call::CheckedCall::new) for this tile shape, and have these rows.
#[inline(always)]
pub unsafe fn accumulate_split<S: TileIsa, const NR_VECTORS: usize>(
    simd: S,
    args: &MicrokernelArgs<'_>,
    row_offset: usize,
) -> [Vector<S>; NR_VECTORS] {
    const PART_COUNT: usize = 4;
    let (kc, k_stride, rhs_stride) = (args.lhs.kc(), args.lhs.k_stride(), args.rhs_stride);
    let (mut parts, part_len) = ([[[simd.splat(0.0); NR_VECTORS]]; PART_COUNT], kc / PART_COUNT);
    for (index, &segment) in args.lhs.segments().iter().enumerate() {
        macro_rules! accumulate {
            ($sums:expr, $k:expr) => {
                // SAFETY: the caller's contract, and `k` is less than `kc`.
                unsafe {
                    let lhs = simd.splat(*args.lhs.data().as_ptr().add(segment + row_offset + $k * k_stride));
                    let rhs = args.rhs.as_ptr().add((index * kc + $k) * rhs_stride);
                    multiply_add(
                        simd,
                        $sums,
                        rhs,
                        #[inline(always)]
                        |_| lhs,
                    );
                }
            };
        }
        for k in 0..part_len {
            for (part, sums) in parts.iter_mut().enumerate() {
                accumulate!(sums, part * part_len + k);
            }
        }
        for k in PART_COUNT * part_len..kc {
            accumulate!(&mut parts[0], k);
        }
    }
    let [[mut total], [second], [third], [fourth]] = parts;
    for v in 0..NR_VECTORS {
        total[v] = (total[v] + second[v]) + (third[v] + fourth[v]);
    }
    total
}

/// Like [`accumulate_dense`], but visits only the values of `k` in the lists at `next_list`, and advances it.
///
/// # Safety
/// As for [`accumulate_dense`], and `next_list` points to the lists of this tile.
#[inline(always)]
pub unsafe fn accumulate_sparse<S: TileIsa, const NR_VECTORS: usize, const MR: usize>(
    simd: S,
    args: &MicrokernelArgs<'_>,
    row_offsets: [usize; MR],
    TileLoopState { next_list, prefetcher }: &mut TileLoopState,
) -> [[Vector<S>; NR_VECTORS]; MR] {
    let (data, segments, kc) = (args.lhs.data(), args.lhs.segments(), args.lhs.kc());
    let mut tile = [[simd.splat(0.0); NR_VECTORS]; MR];
    if should_prefetch(NR_VECTORS, MR) {
        prefetcher.select_next_range();
    }
    let (mut rhs, mut cursor) = (args.rhs.as_ptr(), prefetcher.cursor);
    // SAFETY: the caller's contract.
    unsafe {
        for &segment in segments {
            let list = std::slice::from_raw_parts(next_list.add(1), usize::from(**next_list));
            let rows = row_offsets.map(|offset| hide_provenance(data.as_ptr().add(segment + offset)));
            for k in list.iter().map(|&k| usize::from(k)) {
                multiply_add(
                    simd,
                    &mut tile,
                    rhs.add(k * NR_VECTORS * S::LANES),
                    #[inline(always)]
                    |row| simd.splat(*rows[row].add(k)),
                );
                if should_prefetch(NR_VECTORS, MR) {
                    cursor.advance();
                }
            }
            *next_list = list.as_ptr_range().end;
            rhs = rhs.wrapping_add(kc * NR_VECTORS * S::LANES);
        }
    }
    prefetcher.cursor = cursor;
    tile
}
