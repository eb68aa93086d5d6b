//! Compares each kernel with a float64 reference on seeded random shapes, at every SIMD level that the CPU supports,
//! on one and on several threads. `TENREC_TEST_ROUNDS=10` runs ten times as many cases.

mod backend;
mod conv_windows;
mod convolutions;
mod elementwise;
mod harness;
mod matmul;
mod memory;
mod movement;
mod networks;
mod reductions;
mod reference;
