//! Compiles compute pipelines, on several threads.

use super::context::Context;
use crate::driver::{MAX_INPUT_BUFFERS, ShaderSource};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tenrec_core::{Error, Result};

/// The maximum number of threads that compile. Each holds the working memory of the driver's compiler.
const MAX_THREAD_COUNT: usize = 8;

pub(super) struct PipelineCompiler {
    /// Indexed by the number of input buffers.
    pub bind_group_layouts: Vec<wgpu::BindGroupLayout>,
    thread_count: usize,
}

fn create_bind_group_layout(device: &wgpu::Device, input_count: usize) -> wgpu::BindGroupLayout {
    let create_entry = |binding| {
        let ty = match binding {
            0 => wgpu::BufferBindingType::Uniform,
            _ => wgpu::BufferBindingType::Storage { read_only: binding > 1 },
        };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    };
    let entries = &Vec::from_iter((0..2 + input_count as u32).map(create_entry));
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

impl PipelineCompiler {
    pub fn new(context: &Context) -> Result<PipelineCompiler> {
        let create_layout = |input_count| create_bind_group_layout(&context.device, input_count);
        let bind_group_layouts = context.run_command(|| (0..=MAX_INPUT_BUFFERS).map(create_layout).collect())?;
        let thread_count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREAD_COUNT);
        Ok(PipelineCompiler { bind_group_layouts, thread_count })
    }

    /// Returns a result for each of `shaders`.
    ///
    /// # Safety
    ///
    /// As for [`Driver::create_pipelines`](crate::Driver::create_pipelines).
    pub unsafe fn compile_shaders(
        &self,
        context: &Context,
        shaders: &[ShaderSource],
    ) -> Vec<Result<wgpu::ComputePipeline>> {
        let (results, next_index) = (vec![OnceLock::new(); shaders.len()], AtomicUsize::new(0));
        let compile_remaining = || {
            let indices = std::iter::repeat_with(|| next_index.fetch_add(1, Relaxed));
            for index in indices.take_while(|&index| index < shaders.len()) {
                // SAFETY: the caller's guarantee covers each shader.
                results[index].get_or_init(|| unsafe { self.compile_shader(context, &shaders[index]) });
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.thread_count.min(shaders.len()) {
                // If a thread cannot start, the others compile its shaders. LLVM recurses deeply, hence the stack size.
                let builder = std::thread::Builder::new().name("tenrec-shaders".into()).stack_size(8 << 20);
                _ = builder.spawn_scoped(scope, compile_remaining);
            }
            compile_remaining();
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// # Safety
    ///
    /// As for [`PipelineCompiler::compile_shaders`].
    unsafe fn compile_shader(&self, context: &Context, shader: &ShaderSource) -> Result<wgpu::ComputePipeline> {
        context.check_fatal_error()?;
        let device = &context.device;
        let pipeline = context.capture_error(|| {
            let source = wgpu::ShaderSource::Wgsl(shader.wgsl.as_str().into());
            // Shaders load past the end of a buffer and discard the value, so the bounds checks stay.
            let checks =
                wgpu::ShaderRuntimeChecks { force_loop_bounding: false, int_div_checks: false, ..Default::default() };
            // SAFETY: the caller guarantees that the loops terminate and that no divisor is 0.
            let module = unsafe {
                device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: None, source }, checks)
            };
            let bind_group_layouts = &[Some(&self.bind_group_layouts[shader.input_count])];
            let layout_descriptor = wgpu::PipelineLayoutDescriptor { bind_group_layouts, ..Default::default() };
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&device.create_pipeline_layout(&layout_descriptor)),
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        });
        match pipeline {
            Ok(pipeline) => Ok(pipeline),
            Err(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory { bytes: shader.wgsl.len() }),
            Err(cause) => {
                // A lost device can cause validation errors before its loss is reported.
                context.wait_for_submission(None)?;
                Err(Error::Internal(format!("a shader is not valid: {cause}")))
            }
        }
    }
}
