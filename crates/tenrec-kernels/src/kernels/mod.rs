//! The built-in kernels. Each module lists one family.

mod complex;
mod conv;
mod create;
mod elementwise;
mod fused;
mod image;
mod indexing;
mod linear_algebra;
mod movement;
mod normalize;
mod pool;
mod reduce;
mod search;
mod sparse;
mod strings;
mod window_attrs;

use crate::kernel::Kernel;

const FAMILIES: &[fn() -> Vec<Kernel>] = &[
    complex::list_kernels,
    conv::list_kernels,
    create::list_kernels,
    elementwise::list_kernels,
    image::list_kernels,
    indexing::list_kernels,
    linear_algebra::list_kernels,
    movement::list_kernels,
    normalize::list_kernels,
    pool::list_kernels,
    reduce::list_kernels,
    search::list_kernels,
    sparse::list_kernels,
    strings::list_kernels,
];

pub fn list_builtin_kernels() -> impl Iterator<Item = Kernel> {
    FAMILIES.iter().flat_map(|list_kernels| list_kernels())
}
