//! The ops on the CPU backend, in the dtypes and with the options that TF.js's kernels do not reach.

mod arithmetic;
mod detection;
mod indexing;
mod segments;
mod support;
mod windows;
