//! Matrix multiplication (GEMM) of an `M` by `K` LHS with a `K` by `N` RHS. Dense convolutions also run on it.
//!
//! The LHS is never packed. Each of its rows is an offset and a list of contiguous segments, so the patches of an image
//! are read in place, as in XNNPACK's indirect GEMM. The RHS is split into *panels* of a few vectors of columns, which
//! are packed once if it holds weights. The microkernel computes a tile of `mr` rows of one panel in registers, over
//! `kc` elements of each segment.

mod accumulate;
mod call;
mod float16;
mod int_matmul;
mod lhs;
mod matmul;
mod microkernel;
mod multiply;
mod nonzeros;
mod panels;
mod small_matmul;
mod tile_shape;

pub use int_matmul::IntMatMulStage;
pub use lhs::{Lhs, RowGrid};
pub use matmul::MatMulStage;
pub use multiply::GemmOptions;
pub use panels::{PanelLayout, Rhs, RhsMatrix};
pub use small_matmul::SmallMatMulStage;
