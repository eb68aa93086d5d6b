//! Limits on the size of a model. Exceeding one is an error that names it.

/// The maximum nesting depth of functions, loops or models.
pub const MAX_DEPTH: usize = 32;
/// The maximum number of nodes or layers in a model. Those of a function count once for each call site.
pub const MAX_NODES: usize = 1 << 20;
/// The maximum number of elements in a TensorList or TensorArray.
pub const MAX_LIST_LEN: usize = 1 << 22;
/// The maximum number of iterations of one loop.
pub const MAX_ITERATIONS: usize = 1 << 24;
