//! The tile sizes of Winograd convolution, and the convolutions that each supports.

use crate::winograd::stage::WinogradConv;
use crate::winograd::tiles::SizedTransforms;
use tenrec_core::Window;
use tenrec_cpu_simd::SimdLevel;
use tenrec_cpu_stage::{ConvGeometry, Epilogue, Stage};

/// With fewer input channels, the output transform alone takes longer than the direct algorithm.
const MIN_INPUT_CHANNELS: usize = 8;

/// Returns a stage for each tile size that supports `geometry`.
pub fn list_winograd_stages(level: SimdLevel, geometry: ConvGeometry, epilogue: &Epilogue) -> Vec<Box<dyn Stage>> {
    let ConvGeometry { input, window: Window { y, x }, .. } = geometry;
    let is_dense = [y, x].iter().all(|axis| axis.stride == 1 && axis.dilation == 1);
    // A causal 1-D convolution must not depend on later inputs, not even in its rounding.
    let is_1d = input.height == 1 || input.width == 1;
    if input.channels < MIN_INPUT_CHANNELS || !is_dense || is_1d {
        return Vec::new();
    }
    // Each variant is `[points, outputs]` along y and then along x, and its maximum number of input channels. The
    // rounding error grows with the points and the channels, and stays under 7e-6 relative L2 within these limits.
    macro_rules! list_variants {
        ($([$($size:literal),*] up to $max_channels:literal),*) => {{
            let mut stages = Vec::<Box<dyn Stage>>::new();
            $(if input.channels <= $max_channels {
                let transforms = Box::new(SizedTransforms::<$($size),*> { level, geometry });
                let sizes = [$($size),*];
                let stage = WinogradConv::new(level, geometry, epilogue.clone(), sizes, $max_channels, transforms);
                stages.push(Box::new(stage));
            })*
            stages
        }};
    }
    match (y.size, x.size) {
        (3, 3) => list_variants!([8, 6, 8, 6] up to 192, [6, 4, 6, 4] up to 4096, [4, 2, 4, 2] up to 8192),
        // The wasm module omits the tile sizes that save the least time, which keeps its download small.
        #[cfg(target_arch = "wasm32")]
        (5, 5) => list_variants!([8, 4, 8, 4] up to 256),
        #[cfg(not(target_arch = "wasm32"))]
        (5, 5) => list_variants!([8, 4, 8, 4] up to 256, [6, 2, 6, 2] up to 4096),
        #[cfg(not(target_arch = "wasm32"))]
        (1, 3) => list_variants!([1, 1, 6, 4] up to 8192),
        #[cfg(not(target_arch = "wasm32"))]
        (3, 1) => list_variants!([6, 4, 1, 1] up to 8192),
        (1, 7) => list_variants!([1, 1, 10, 4] up to 1024),
        (7, 1) => list_variants!([10, 4, 1, 1] up to 1024),
        _ => Vec::new(),
    }
}
