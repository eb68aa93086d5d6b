//! The plans for hardware GPUs start enough invocations. No shader is executed.

use crate::support::{DESKTOP_LIMITS, PHONE_LIMITS};
use crate::test_driver::TestDriver;
use fastrand::Rng;
use std::sync::Arc;
use tenrec_core::{ArgReduceOp, DType, PoolOp, ReduceOp, Result, ScatterReduction, Window, WindowAxis};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_gpu::{DeviceLimits, Gpu, ShaderStage};

/// A product of over a million multiply-adds starts at least this many invocations.
const MIN_INVOCATIONS: usize = 4096;
const MAX_REDUCED_ELEMENTS_PER_INVOCATION: f64 = 256.0;

/// Plans the results of `build` for a desktop GPU and for a phone's, and checks every dispatch.
fn check_occupancy(case_name: &str, build: impl Fn(&Engine) -> Vec<Value>) {
    for limits in [DESKTOP_LIMITS, PHONE_LIMITS] {
        let driver = TestDriver::new(None, ShaderStage::Compute, 1 << 28);
        let state = driver.state.clone();
        let gpu = Gpu::new(driver, Arc::new(Cpu::new()), 0).with_limits(limits);
        let engine = Engine::new(Arc::new(gpu));
        engine.start_profile().unwrap();
        build(&engine).iter().for_each(|value| _ = engine.evaluate(value).unwrap());
        let steps =
            Vec::from_iter(engine.finish_profile().unwrap().into_iter().filter(|step| step.name.starts_with("gpu: ")));
        let invocation_counts = &state.lock().unwrap().invocation_counts;
        assert!(!steps.is_empty() && steps.len() == invocation_counts.len(), "{case_name}: {} steps", steps.len());
        for (step, &count) in steps.iter().zip(invocation_counts) {
            let is_any = |kernels: &[&str]| kernels.iter().any(|kernel| step.name.contains(kernel));
            let is_occupied = if is_any(&["MatMul", "Conv", "Depthwise"]) {
                step.flops <= 2e6 || count >= MIN_INVOCATIONS
            } else {
                // These count one operation for each element that they read.
                !is_any(&["Reduce", "Softmax", "Normalize", "Pool"])
                    || step.flops / count as f64 <= MAX_REDUCED_ELEMENTS_PER_INVOCATION
            };
            assert!(is_occupied, "{case_name}: {count} invocations for {step:?} with {limits:?}");
        }
    }
}

fn create_zeros(engine: &Engine, shape: &[usize]) -> Value {
    engine.from_slice(&vec![0f32; shape.iter().product()], shape, DType::Float32).unwrap()
}

/// Builds the operation of one `line` of `model_shapes.txt`.
fn build_operation(engine: &Engine, line: &str) -> Result<Value> {
    let (op, arguments) = line.split_once(' ').unwrap();
    let parse_shape = |text: &str| Vec::from_iter(text.split('x').map(|dim| dim.parse::<usize>().unwrap()));
    let shapes = Vec::from_iter(arguments.split(' ').map(parse_shape));
    let (x, create_filter) = (create_zeros(engine, &shapes[0]), || create_zeros(engine, &shapes[1]));
    let create_window = |sizes: &[usize], strides: &[usize]| {
        let [y, x] =
            [0, 1].map(|axis| WindowAxis { size: sizes[axis], stride: strides[axis], ..WindowAxis::POINTWISE });
        Window { y, x }
    };
    match (op, &shapes[1..]) {
        ("conv", [filter, size, strides]) => {
            engine.conv(&x, &create_filter(), create_window(filter, strides), [size[0], size[1]])
        }
        ("depthwise", [filter, size, strides]) => {
            engine.depthwise(&x, &create_filter(), create_window(filter, strides), [size[0], size[1]])
        }
        ("matmul", _) => engine.matmul(&x, &create_filter(), [false; 2]),
        ("global_pool", _) => engine.pool(PoolOp::Average, &x, create_window(&shapes[0][1..], &[1, 1]), [1, 1]),
        ("reduce", _) => engine.reduce(ReduceOp::Sum, &x),
        ("arg_reduce", _) => engine.arg_reduce(ArgReduceOp::Max, &x),
        ("softmax", _) => engine.softmax(&x),
        ("top_k", [k]) => engine.top_k(&x, k[0]),
        _ => panic!("unknown operation: {line}"),
    }
}

#[test]
fn the_benchmark_models_occupy_the_gpu() {
    for line in include_str!("model_shapes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        check_occupancy(line, |engine| vec![build_operation(engine, line).unwrap()]);
    }
}

#[test]
fn only_a_software_driver_leaves_a_long_scatter_to_the_host() {
    for limits in [DeviceLimits::SOFTWARE, PHONE_LIMITS] {
        let driver = TestDriver::new(None, ShaderStage::Compute, 1 << 28);
        let engine = Engine::new(Arc::new(Gpu::new(driver, Arc::new(Cpu::new()), 0).with_limits(limits)));
        let (base, updates) = (create_zeros(&engine, &[2, 1]), create_zeros(&engine, &[70_000, 1]));
        let indices = engine.from_slice(&vec![0i32; 70_000], &[70_000], DType::Int32).unwrap();
        let result = engine.scatter(ScatterReduction::Replace, &base, &indices, &updates).unwrap();
        assert_eq!(engine.evaluate(&result).unwrap().device_buffer().is_none(), limits.is_software);
    }
}

#[test]
fn random_shapes_occupy_the_gpu() {
    for seed in 0..40 {
        // Three dimensions of any proportions, whose product is a little over a million.
        let mut random = Rng::with_seed(seed);
        let first = 10f64.powf(4.0 * random.f64()) as usize;
        let second = (1e6 / first as f64).powf(random.f64()) as usize;
        let mut dims = [first, second, random.usize(1_000_001..3_000_000).div_ceil(first * second)];
        random.shuffle(&mut dims);
        let ([m, k, n], transposed) = (dims, [false, random.bool()]);
        check_occupancy(&format!("{dims:?}"), |engine| {
            let zeros = |shape: &[usize]| create_zeros(engine, shape);
            let (x, rhs) = (zeros(&dims), zeros(&if transposed[1] { [1, n, k] } else { [1, k, n] }));
            let window = Window { y: WindowAxis { size: k, ..WindowAxis::POINTWISE }, x: WindowAxis::POINTWISE };
            let results = [
                engine.matmul(&zeros(&[1, m, k]), &rhs, transposed),
                engine.conv(&zeros(&[1, k, m, 1]), &zeros(&[k, 1, 1, n]), window, [1, m]),
                engine.reduce(ReduceOp::Sum, &x),
                engine.arg_reduce(ArgReduceOp::Max, &x),
            ];
            results.into_iter().map(Result::unwrap).collect()
        });
    }
}
