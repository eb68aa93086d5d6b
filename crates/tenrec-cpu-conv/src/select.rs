//! The choice of the convolution algorithm.

use crate::direct::DirectConv;
use crate::winograd::list_winograd_stages;
use tenrec_cpu_simd::SimdLevel;
use tenrec_cpu_stage::{ConvGeometry, CostModel, Epilogue, Stage};

/// Returns the stage that `costs` estimate to be the fastest for a convolution.
pub fn create_conv_stage(
    level: SimdLevel,
    costs: &CostModel,
    geometry: ConvGeometry,
    epilogue: Epilogue,
) -> Box<dyn Stage> {
    let direct: Box<dyn Stage> = Box::new(DirectConv::new(level, geometry, epilogue.clone(), true));
    let estimate_ns = |stage: &dyn Stage| {
        let spec = stage.get_spec(costs);
        spec.estimated_ns + spec.weight_len as f64 * costs.cold_weight_ns
    };
    let candidates = std::iter::once(direct).chain(list_winograd_stages(level, geometry, &epilogue));
    candidates.min_by(|a, b| estimate_ns(&**a).total_cmp(&estimate_ns(&**b))).expect("direct is always a candidate")
}
