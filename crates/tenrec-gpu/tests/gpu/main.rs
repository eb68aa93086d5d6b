//! The GPU's own tests, and the CPU backend's property tests on a GPU with `host_elements` set to 0.

mod backend;
mod caches;
mod comparison;
#[path = "../../../tenrec-cpu/tests/properties/convolutions.rs"]
mod convolutions;
#[path = "../../../tenrec-cpu/tests/properties/elementwise.rs"]
mod elementwise;
mod exactness;
#[cfg(feature = "glsl")]
mod fragment_shaders;
#[path = "../../../tenrec-cpu/tests/properties/harness.rs"]
mod harness;
mod index_checks;
mod limits;
#[path = "../../../tenrec-cpu/tests/properties/matmul.rs"]
mod matmul;
#[path = "../../../tenrec-cpu/tests/properties/movement.rs"]
mod movement;
#[path = "../../../tenrec-cpu/tests/properties/networks.rs"]
mod networks;
mod occupancy;
mod packing;
#[path = "../../../tenrec-cpu/tests/properties/reductions.rs"]
mod reductions;
#[path = "../../../tenrec-cpu/tests/properties/reference.rs"]
mod reference;
mod replays;
mod residency;
mod support;
mod test_driver;
mod workgroup_kernels;
