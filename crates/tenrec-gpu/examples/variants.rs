//! Times the variants of each kernel on the GPU, by planning the same operation for several device limits.
//!
//! `cargo run --release --example variants -- [FILTER]`
//!
//! The first column has the kernels for software drivers, and each other those for that many saturating invocations.

use std::sync::Arc;
use tenrec_core::{DType, Elem, NumberKind, ReduceOp, Result, Scan, ScatterReduction, Window, WindowAxis};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_gpu::{DeviceLimits, Gpu};

const SATURATING_INVOCATIONS: [usize; 5] = [1, 1 << 14, 1 << 16, 1 << 17, 1 << 18];
const ROUND_COUNT: usize = 8;

/// `[m, k, n]`: layers of small models, and then large products.
const MATMUL_SHAPES: [[usize; 3]; 13] = [
    [1, 1280, 1000],
    [1, 4096, 4096],
    [49, 960, 160],
    [49, 160, 960],
    [196, 512, 512],
    [784, 144, 32],
    [3136, 24, 144],
    [12544, 32, 16],
    [128, 384, 1536],
    [512, 8192, 512],
    [1024, 1024, 1024],
    [2048, 2048, 2048],
    [4096, 4096, 4096],
];
/// The side of the image and its input and output channels, for a 3x3 filter.
const CONV_SHAPES: [[usize; 3]; 5] = [[112, 3, 32], [8, 384, 384], [14, 128, 128], [56, 64, 64], [448, 128, 128]];
const DEPTHWISE_SHAPES: [[usize; 2]; 3] = [[14, 384], [56, 144], [640, 128]];
const MATRIX_SHAPES: [[usize; 2]; 2] = [[128, 384], [4096, 4096]];

type Call = fn(&Engine, &[Value]) -> Result<Value>;

struct Case {
    name: String,
    input_shapes: Vec<Vec<usize>>,
    /// With 0, the rate is in bytes per second.
    flops: usize,
    call: Call,
}

const WINDOW: Window = {
    let axis = WindowAxis { size: 3, pad: 1, ..WindowAxis::POINTWISE };
    Window { y: axis, x: axis }
};

fn get_image_size(image: &Value) -> [usize; 2] {
    [image.shape()[1], image.shape()[2]]
}

fn reduce_as(engine: &Engine, x: &Value, shape: [usize; 3]) -> Result<Value> {
    engine.reduce(ReduceOp::Sum, &x.reshape(&shape)?)
}

/// Scatters the rows of `x` to the indices that its first column gives.
fn scatter_rows(engine: &Engine, x: &Value) -> Result<Value> {
    let row_count = x.shape()[0];
    let scaled =
        engine.map(Elem::Mul, &[&engine.view(x, 0, &[row_count], &[1])?, &engine.float(100.0)?], DType::Float32)?;
    engine.scatter(ScatterReduction::Add(NumberKind::Float), x, &engine.cast(&scaled, DType::Int32)?, x)
}

const CUMSUM: Scan =
    Scan { is_product: false, number_kind: NumberKind::Float, is_exclusive: false, is_reversed: false };

/// Operations on one matrix.
const MATRIX_CALLS: [(&str, Call); 11] = [
    ("exp", |e, x| e.map(Elem::Exp, &[&x[0]], DType::Float32)),
    ("is finite", |e, x| e.map(Elem::IsFinite, &[&x[0]], DType::Bool)),
    ("sum all", |e, x| reduce_as(e, &x[0], [1, x[0].size(), 1])),
    ("sum rows", |e, x| reduce_as(e, &x[0], [x[0].shape()[0], x[0].shape()[1], 1])),
    ("sum columns", |e, x| reduce_as(e, &x[0], [1, x[0].shape()[0], x[0].shape()[1]])),
    ("softmax", |e, x| e.softmax(&x[0])),
    ("transpose", |e, x| e.transpose(&x[0], &[1, 0])),
    ("cumsum", |e, x| e.scan(CUMSUM, &x[0].reshape(&[x[0].shape()[0], x[0].shape()[1], 1])?)),
    ("top 5", |e, x| e.top_k(&x[0], 5)),
    ("scatter", |e, x| scatter_rows(e, &x[0])),
    ("fft", |e, x| e.fft(&x[0].reshape(&[x[0].shape()[0], x[0].shape()[1] / 2, 2])?, false)),
];

fn list_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add_case = |name, input_shapes, flops, call: Call| cases.push(Case { name, input_shapes, flops, call });
    for [m, k, n] in MATMUL_SHAPES {
        let shapes = vec![vec![1, m, k], vec![1, k, n]];
        add_case(format!("matmul {m}x{k}x{n}"), shapes, 2 * m * k * n, |e, x| e.matmul(&x[0], &x[1], [false; 2]));
    }
    for [side, inputs, outputs] in CONV_SHAPES {
        let (image, flops) = (vec![1, side, side, inputs], 18 * side * side * inputs * outputs);
        let shapes = vec![image.clone(), vec![3, 3, inputs, outputs]];
        let call: Call = |e, x| e.conv(&x[0], &x[1], WINDOW, get_image_size(&x[0]));
        add_case(format!("conv {side} {inputs}>{outputs}"), shapes, flops, call);
        let shapes = vec![image, vec![1, side, side, outputs]];
        let call: Call = |e, x| e.conv_filter_grad(&x[0], &x[1], WINDOW);
        add_case(format!("filter grad {side} {inputs}>{outputs}"), shapes, flops, call);
    }
    for [side, channels] in DEPTHWISE_SHAPES {
        let shapes = vec![vec![1, side, side, channels], vec![3, 3, channels]];
        let call: Call = |e, x| e.depthwise(&x[0], &x[1], WINDOW, get_image_size(&x[0]));
        add_case(format!("depthwise {side} {channels}"), shapes, 0, call);
    }
    for ((name, call), [rows, columns]) in
        MATRIX_CALLS.into_iter().flat_map(|row| MATRIX_SHAPES.map(|shape| (row, shape)))
    {
        add_case(format!("{name} {rows}x{columns}"), vec![vec![rows, columns]], 0, call);
    }
    cases
}

/// Returns the seconds of the fastest round of `case`, and the name of its slowest step with the number of steps.
fn measure_case(engine: &Engine, case: &Case, inputs: &[Value]) -> Result<(f64, String)> {
    let mut best = (f64::INFINITY, String::new());
    for _ in 0..ROUND_COUNT {
        engine.start_profile()?;
        engine.evaluate(&(case.call)(engine, inputs)?)?;
        let steps = engine.finish_profile()?;
        let seconds = steps.iter().map(|step| step.seconds).sum();
        if let Some(slowest) = steps.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).filter(|_| seconds < best.0)
        {
            best = (seconds, format!("{} /{}", slowest.name.rsplit(' ').next().unwrap_or_default(), steps.len()));
        }
    }
    Ok(best)
}

fn main() -> Result<()> {
    let (gpu, filter) = (Gpu::from_env(Arc::new(Cpu::new()))?.with_host_elements(0), std::env::args().nth(1));
    let hardware = DeviceLimits { is_software: false, ..gpu.info().limits };
    let limits =
        SATURATING_INVOCATIONS.map(|saturating_invocations| DeviceLimits { saturating_invocations, ..hardware });
    let engines = [DeviceLimits::SOFTWARE].into_iter().chain(limits).map(|limits| gpu.clone().with_limits(limits));
    let engines = Vec::from_iter(engines.map(|gpu| Engine::new(Arc::new(gpu))));
    println!("{}: {:?}", gpu.info().name, gpu.info().limits);
    println!("microseconds, rate, kernel / dispatches, for software and for {SATURATING_INVOCATIONS:?} invocations");
    let mut random = fastrand::Rng::with_seed(0);
    for case in list_cases().iter().filter(|case| filter.as_ref().is_none_or(|filter| case.name.contains(filter))) {
        let create_input = |shape: &Vec<usize>| {
            let elements = Vec::from_iter((0..shape.iter().product()).map(|_: usize| random.f32()));
            engines[0].from_slice(&elements, shape, DType::Float32)
        };
        let inputs = case.input_shapes.iter().map(create_input).collect::<Result<Vec<_>>>()?;
        let result = (case.call)(&engines[0], &inputs)?;
        let size_bytes = inputs.iter().chain([&result]).map(|value| value.size() * value.dtype().size_bytes()).sum();
        drop(result);
        let (work, unit) = if case.flops > 0 { (case.flops, "GFLOP/s") } else { (size_bytes, "GB/s") };
        print!("{:24} {unit:7}", case.name);
        for engine in &engines {
            let (seconds, kernel) = measure_case(engine, case, &inputs)?;
            print!(" | {:7.1} {:5.0} {kernel:12}", seconds * 1e6, work as f64 / seconds / 1e9);
        }
        println!();
    }
    Ok(())
}
