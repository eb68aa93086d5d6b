//! Step placement, and behavior at a device's limits and after its loss.

use crate::support::{create_engine, profile_steps};
use crate::test_driver::TestDriver;
use std::sync::Arc;
use tenrec_core::{DType, Elem, Error, HostArgs, HostFn, HostOp, Result};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_gpu::{Driver, ShaderSource, ShaderStage, WgpuDriver};

/// Returns `0, -1, -2, ...` with shape `[1, len, 1]`, as the pending result of one step.
fn create_negated_range(engine: &Engine, len: usize) -> Value {
    let x = engine.from_slice(&Vec::from_iter(0..len as i32), &[1, len, 1], DType::Int32).unwrap();
    engine.map(Elem::IntNeg, &[&x], DType::Int32).unwrap()
}

/// Returns the last element of the result of `build`, and `gpu` or `host` for each step that computed it.
fn profile_placement(engine: &Engine, build: impl FnOnce() -> Value) -> (i32, Vec<String>) {
    let (result, step_names) = profile_steps(engine, build);
    (*result.cast().last().unwrap(), step_names.iter().map(|name| name.split(':').next().unwrap().into()).collect())
}

/// It is named like an op that has a shader.
static ROTATE: HostFn = HostFn { name: "Rotate", run: rotate_elements };

fn rotate_elements(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    result.copy_from_slice(args.inputs[0]);
    result.rotate_right(1);
    Ok(())
}

#[test]
fn small_tensors_and_custom_host_functions_run_on_the_host() {
    let engine = create_engine(WgpuDriver::open().unwrap(), 100);
    assert_eq!(profile_placement(&engine, || create_negated_range(&engine, 100)), (-99, vec!["host".into()]));
    assert_eq!(profile_placement(&engine, || create_negated_range(&engine, 101)), (-100, vec!["gpu".into()]));
    let build_rotation = || {
        let op = HostOp { function: &ROTATE, kernel: "Rotate", params: Arc::new([]), rows: 1, work: 101 };
        let rotated = engine.host(op, &[&create_negated_range(&engine, 101)], &[101], DType::Int32).unwrap();
        engine.map(Elem::IntAbs, &[&rotated], DType::Int32).unwrap()
    };
    assert_eq!(profile_placement(&engine, build_rotation), (99, ["gpu", "host", "gpu"].map(String::from).into()));
}

#[test]
fn a_tensor_past_the_binding_limit_runs_on_the_host() {
    let (engine, _) = TestDriver::create_engine(Some(WgpuDriver::open().unwrap()), ShaderStage::Compute, 1024);
    assert_eq!(profile_placement(&engine, || create_negated_range(&engine, 1024)), (-1023, vec!["gpu".into()]));
    assert_eq!(profile_placement(&engine, || create_negated_range(&engine, 1025)), (-1024, vec!["host".into()]));
}

#[test]
fn out_of_memory_is_an_error_until_tensors_are_dropped() {
    let (engine, state) = TestDriver::create_engine(Some(WgpuDriver::open().unwrap()), ShaderStage::Compute, 1 << 20);
    state.lock().unwrap().memory_limit_bytes = 48_000;
    let (first, second) = (create_negated_range(&engine, 4096), create_negated_range(&engine, 4096 + 1024));
    engine.read(&first).unwrap();
    assert!(matches!(engine.read(&second), Err(Error::OutOfMemory { .. })));
    drop(first);
    assert_eq!(engine.read(&second).unwrap().cast::<i32>()[5000], -5000);
}

#[test]
fn a_lost_device_is_a_device_error() {
    let driver = WgpuDriver::open().unwrap();
    let (device, engine) = (driver.device().clone(), create_engine(driver, 0));
    let evaluated = create_negated_range(&engine, 100);
    engine.evaluate(&evaluated).unwrap();
    device.destroy();
    let with_new_shader = engine.map(Elem::IntAbs, &[&evaluated], DType::Int32).unwrap();
    for value in [with_new_shader, evaluated, create_negated_range(&engine, 200)] {
        let error = engine.read(&value).err().unwrap();
        assert!(matches!(&error, Error::Device(message) if message.starts_with("the GPU ")), "{error:?}");
    }
}

#[test]
fn an_invalid_shader_is_an_internal_error_and_the_device_stays_usable() {
    let mut driver = WgpuDriver::open().unwrap();
    let sources = ["fn main( {", "@compute @workgroup_size(1) fn main() {}", "fn main() { x; }"];
    let shaders = sources.map(|wgsl| ShaderSource { wgsl: wgsl.into(), input_count: 0 });
    // SAFETY: the valid shader has no statement.
    let results = unsafe { driver.create_pipelines(&shaders) };
    assert!(matches!(results[..], [Err(Error::Internal(_)), Ok(_), Err(Error::Internal(_))]), "{results:?}");
    let engine = create_engine(driver, 0);
    assert_eq!(engine.read_to_vec::<i32>(&create_negated_range(&engine, 3)).unwrap(), [0, -1, -2]);
}

#[test]
fn other_backends_can_read_its_results() {
    let engine = create_engine(WgpuDriver::open().unwrap(), 0);
    let x = create_negated_range(&engine, 50);
    assert!(engine.evaluate(&x).unwrap().device_buffer().is_some());
    for other in [Engine::new(Arc::new(Cpu::new())), create_engine(WgpuDriver::open().unwrap(), 0)] {
        assert_eq!(profile_placement(&other, || other.map(Elem::IntAbs, &[&x], DType::Int32).unwrap()).0, 49);
    }
}
