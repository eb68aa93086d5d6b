//! The interface between the scheduler and the kernels.

use crate::cost_model::CostModel;
use crate::parallel::ParallelFor;
use std::ops::Range;
use tenrec_core::{AlignedBuffer, Buffer, Result};
use tenrec_cpu_simd::{InputView, MatrixViewMut, PrefetchHints};

/// How the output of a stage may be partitioned, and what it costs.
///
/// The output is a matrix of `row_count * matrix_rows_per_row` rows and `width` columns. A *stage row* is the unit
/// that the scheduler partitions. For a convolution it is one row of the output image, each matrix row is a pixel, and
/// each column is a channel.
#[derive(Clone)]
pub struct StageSpec {
    /// The number of stage rows.
    pub row_count: usize,
    /// The number of matrix rows in a stage row.
    pub matrix_rows_per_row: usize,
    /// The number of columns.
    pub width: usize,
    /// A range of stage rows is most efficient if its length is a multiple of this.
    pub row_alignment: usize,
    /// The ascending columns at which the output may be split between tasks.
    pub column_splits: Vec<usize>,
    /// Whether it accepts an output whose row stride is greater than `width`.
    pub supports_row_stride: bool,
    /// Whether each output has the same bits for any partition of the rows.
    pub is_tiling_invariant: bool,
    /// The estimated duration on one thread.
    pub estimated_ns: f64,
    /// The floating-point operations of the direct algorithm.
    pub flops: f64,
    /// The number of elements, such as packed weights, that every call of [`Stage::run`] reads in full.
    pub weight_len: usize,
}

impl StageSpec {
    /// An output of `row_count` by `width` elements that may be split only between rows.
    pub fn new(row_count: usize, width: usize, estimated_ns: f64) -> StageSpec {
        StageSpec {
            row_count,
            matrix_rows_per_row: 1,
            width,
            row_alignment: 1,
            column_splits: Vec::new(),
            supports_row_stride: false,
            is_tiling_invariant: false,
            estimated_ns,
            flops: 0.0,
            weight_len: 0,
        }
    }

    /// The number of elements in a stage row.
    #[inline]
    pub fn row_len(&self) -> usize {
        self.matrix_rows_per_row * self.width
    }

    /// The number of elements in the output.
    #[inline]
    pub fn output_len(&self) -> usize {
        self.row_count * self.row_len()
    }
}

/// The arguments of [`Stage::run`].
#[derive(Clone)]
pub struct StageArgs<'a> {
    /// Each view contains at least the range that [`Stage::get_input_range`] returns for `rows`.
    pub inputs: &'a [InputView<'a>],
    /// The result of [`Stage::pack_weights`].
    pub packed_weights: Option<&'a [f32]>,
    /// The memory that this thread accesses next, which a compute-bound stage may prefetch.
    pub prefetch_hints: PrefetchHints,
    /// The stage rows to compute.
    pub rows: Range<usize>,
    /// The columns to compute. Each end is 0, the width, or one of [`StageSpec::column_splits`].
    pub columns: Range<usize>,
}

/// Input 1 of a stage that [packs weights](Stage::packs_weights).
pub struct WeightsInput<'a> {
    /// The unpacked weights.
    pub elements: &'a [f32],
    /// The buffer that holds `elements`, if they outlive the run and a packed form can be cached with them.
    pub buffer: Option<&'a Buffer>,
}

impl WeightsInput<'_> {
    /// Returns the packed form that `key` identifies. Calls `pack` only on a cache miss.
    pub fn get_or_pack<K: Send + Eq + Clone + 'static>(
        &self,
        key: &K,
        pack: impl FnOnce() -> Result<AlignedBuffer>,
    ) -> Result<Option<Buffer>> {
        match self.buffer {
            Some(buffer) => buffer.get_or_pack(key, pack).map(Some),
            None => Ok(Some(pack()?.into())),
        }
    }
}

/// A kernel for fixed shapes that can compute any range of the rows of its output.
pub trait Stage: Send + Sync {
    /// The algorithm and the shapes, for profiles.
    fn name(&self) -> String;

    /// Returns the shape, the possible partitions and the cost of its output.
    fn get_spec(&self, costs: &CostModel) -> StageSpec;

    /// Returns a range of offsets in input number `input` that contains every element that the non-empty range of
    /// stage `rows` reads. `None` means the whole input.
    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>>;

    /// Whether [`Stage::pack_weights`] must be called before [`Stage::run`].
    fn packs_weights(&self) -> bool {
        false
    }

    /// Converts `weights` to the kernel's layout, once for all rows. Returns `None` if the kernel reads them unpacked.
    fn pack_weights(&self, _weights: WeightsInput<'_>, _thread_pool: &dyn ParallelFor) -> Result<Option<Buffer>> {
        Ok(None)
    }

    /// Writes all of `out`, which has the matrix rows of `args.rows` and the columns of `args.columns`.
    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()>;

    /// The heap bytes of its lookup tables, whose size depends on the shapes.
    fn retained_bytes(&self) -> usize {
        0
    }
}
