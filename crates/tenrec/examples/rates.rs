//! Times single operations on tensors that are already on a device, at three sizes each.
//!
//! `cargo run --release --example rates -- [cpu|gpu] [FILTER]`

use std::time::{Duration, Instant};
use tenrec::{Device, Padding, Result, Tensor, Window};

/// The minimum duration of a round of queued calls, which amortizes the wait for a GPU.
const MIN_ROUND_DURATION: Duration = Duration::from_millis(20);
const ROUND_COUNT: usize = 5;

/// The input shapes and the floating-point operations of one call. With 0 operations, the rate is in bytes per second.
type Workload = (Vec<Vec<usize>>, usize);

struct Case {
    name: &'static str,
    sides: [usize; 3],
    get_workload: fn(usize) -> Workload,
    call: fn(&[Tensor]) -> Result<Tensor>,
}

const SIDES: [usize; 3] = [256, 2048, 8192];

fn describe_square(side: usize) -> Workload {
    (vec![vec![side, side]], 0)
}

fn create_same_window() -> Window {
    Window { padding: Padding::Same, ..Window::default() }
}

const CASES: [Case; 11] = [
    Case {
        name: "matmul",
        sides: [256, 1024, 4096],
        get_workload: |side| (vec![vec![side, side]; 2], 2 * side.pow(3)),
        call: |x| x[0].matmul(&x[1]),
    },
    Case {
        name: "vector by matrix",
        sides: SIDES,
        get_workload: |side| (vec![vec![side, side], vec![1, side]], 0),
        call: |x| x[1].matmul(&x[0]),
    },
    Case {
        name: "conv 3x3",
        sides: [14, 56, 448],
        get_workload: |side| (vec![vec![1, side, side, 128], vec![3, 3, 128, 128]], 2 * 9 * (128 * side).pow(2)),
        call: |x| x[0].conv2d(&x[1], create_same_window()),
    },
    Case {
        name: "depthwise 3x3",
        sides: [14, 112, 640],
        get_workload: |side| (vec![vec![1, side, side, 128], vec![3, 3, 128, 1]], 0),
        call: |x| x[0].depthwise_conv2d(&x[1], create_same_window()),
    },
    Case {
        name: "elementwise chain",
        sides: SIDES,
        get_workload: describe_square,
        call: |x| (((&x[0] * 1.5)? + 0.25)?.exp()? - &x[0])?.relu(),
    },
    Case { name: "sum all", sides: SIDES, get_workload: describe_square, call: |x| x[0].sum(&[0, 1], false) },
    Case { name: "sum rows", sides: SIDES, get_workload: describe_square, call: |x| x[0].sum(&[1], false) },
    Case { name: "sum columns", sides: SIDES, get_workload: describe_square, call: |x| x[0].sum(&[0], false) },
    Case { name: "softmax", sides: SIDES, get_workload: describe_square, call: |x| x[0].softmax() },
    Case { name: "transpose", sides: SIDES, get_workload: describe_square, call: |x| x[0].transpose(&[1, 0]) },
    Case {
        name: "top 5",
        sides: SIDES,
        get_workload: describe_square,
        call: |x| x[0].top_k(5).map(|[values, _]| values),
    },
];

fn create_random_tensor(device: &Device, shape: &[usize]) -> Result<Tensor> {
    let mut random = fastrand::Rng::with_seed(shape[0] as u64);
    let values = Vec::from_iter((0..shape.iter().product()).map(|_| random.f32()));
    let tensor = (Tensor::new(&values, shape)?.to(device) - 0.5)?;
    tensor.compute().map(|()| tensor)
}

/// Returns the seconds for one `call` in the fastest round.
fn measure_seconds(device: &Device, call: impl Fn() -> Result<Tensor>) -> Result<f64> {
    let time_round = |call_count: u32| {
        let start = Instant::now();
        (0..call_count).try_for_each(|_| call()?.compute())?;
        device.finish().map(|()| start.elapsed())
    };
    time_round(1)?;
    let mut call_count = 1;
    while time_round(call_count)? < MIN_ROUND_DURATION {
        call_count *= 2;
    }
    (0..ROUND_COUNT)
        .try_fold(f64::INFINITY, |best, _| Ok(best.min((time_round(call_count)? / call_count).as_secs_f64())))
}

fn main() -> Result<()> {
    let argument = |index| std::env::args().nth(index);
    let device: Device = argument(1).as_deref().unwrap_or("cpu").parse()?;
    let filter = argument(2).unwrap_or_default();
    println!("{device}");
    for case in CASES.iter().filter(|case| case.name.contains(&filter)) {
        print!("{:18}", case.name);
        for side in case.sides {
            let (shapes, flops) = (case.get_workload)(side);
            let inputs = shapes.iter().map(|shape| create_random_tensor(&device, shape)).collect::<Result<Vec<_>>>()?;
            let element_count = inputs.iter().map(Tensor::size).sum::<usize>() + (case.call)(&inputs)?.size();
            let (work, unit) = if flops > 0 { (flops, "GFLOP/s") } else { (4 * element_count, "GB/s") };
            let seconds = measure_seconds(&device, || (case.call)(&inputs))?;
            print!(" | {side:4} {:8.3} ms {:5.0} {unit:7}", seconds * 1e3, work as f64 / seconds / 1e9);
        }
        println!();
    }
    Ok(())
}
