//! The properties of a device that select among the variants of a kernel.

/// What a device offers to shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLimits {
    /// Whether a CPU emulates the device. Barriers are slow there, so it gets no workgroup kernels.
    pub is_software: bool,
    /// Whether shaders may call WGSL's subgroup functions.
    pub has_subgroups: bool,
    /// The maximum size of a shader's `var<workgroup>` variables.
    pub workgroup_memory_bytes: usize,
    /// The maximum number of invocations in a one-dimensional workgroup.
    pub max_workgroup_invocations: usize,
    /// The estimated number of invocations that keep all its cores busy, which no API reports. A kernel gives up data
    /// reuse for more invocations until it starts about this many.
    pub saturating_invocations: usize,
    /// The number of `rgba32uint` layers that a fragment shader can write, which is at least 4.
    pub max_draw_buffers: usize,
}

impl DeviceLimits {
    /// The limits that every WebGPU device has, including those in compatibility mode.
    pub const WEBGPU_MINIMUM: DeviceLimits = DeviceLimits {
        is_software: false,
        has_subgroups: false,
        workgroup_memory_bytes: 16 << 10,
        max_workgroup_invocations: 128,
        saturating_invocations: 1 << 15,
        max_draw_buffers: 4,
    };

    /// The limits of a software driver.
    pub const SOFTWARE: DeviceLimits = DeviceLimits { is_software: true, ..DeviceLimits::WEBGPU_MINIMUM };

    /// The size of the largest workgroup that a kernel uses. More than 256 invocations would gain nothing.
    pub(crate) fn max_workgroup_size(&self) -> usize {
        if self.max_workgroup_invocations >= 256 { 256 } else { 128 }
    }
}
