//! Special functions that the host evaluates one element at a time, in float64.

use crate::graph::SpecialFunction;
use std::f64::consts::{FRAC_2_SQRT_PI, PI, SQRT_2};
use tenrec_core::{DType, HostArgs, HostFn, Result};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, HostCall};

/// The asymptotic series of the digamma function is used from this argument, where its error is below 1e-15.
const DIGAMMA_SERIES_START: f64 = 10.0;
/// `B(2k) / 2k` for the Bernoulli numbers `B` and `k` from 1.
const DIGAMMA_COEFFICIENTS: [f64; 7] =
    [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0, 1.0 / 12.0];
/// The steps of Newton's method that invert the error function to float64 precision.
const NEWTON_STEP_COUNT: usize = 8;

macro_rules! declare_host_functions {
    ($($variant:ident => $evaluate:expr,)*) => {
        fn get_host_function(function: SpecialFunction) -> &'static HostFn {
            match function {
                $(SpecialFunction::$variant => {
                    static FUNCTION: HostFn =
                        HostFn { name: stringify!($variant), run: |args, output| map_elements(args, output, $evaluate) };
                    &FUNCTION
                })*
            }
        }
    };
}

declare_host_functions! {
    Erfc => libm::erfc,
    LogGamma => libm::lgamma,
    Digamma => compute_digamma,
    InverseErf => |x| invert_erf(x.abs(), 1.0 - x.abs()).copysign(x),
    NormalQuantile => |p| SQRT_2 * invert_erf((2.0 * p - 1.0).abs(), 2.0 * p.min(1.0 - p)).copysign(p - 0.5),
}

/// Applies `function` to each element of the float tensor `x`.
pub fn evaluate_special_function(graph: &GraphBuilder, function: SpecialFunction, x: &Value) -> Result<Value> {
    ops::check_float("x", x)?;
    let call = HostCall {
        function: get_host_function(function),
        params: &[],
        shape: x.shape(),
        dtype: DType::Float64,
        parallel_rank: x.rank(),
        operations_per_element: 60,
    };
    graph.cast(&call.defer(graph, &[&graph.cast(x, DType::Float64)?])?, x.dtype())
}

fn map_elements(args: &HostArgs<'_>, output: &mut [u32], evaluate: fn(f64) -> f64) -> Result<()> {
    let elements = args.input::<[u32; 2]>(0)[args.rows.clone()].iter().map(|&bits| evaluate(bytemuck::cast(bits)));
    output.as_chunks_mut::<2>().0.iter_mut().zip(elements).for_each(|(bits, element)| *bits = bytemuck::cast(element));
    Ok(())
}

/// The derivative of the logarithm of the gamma function. It is NaN at the poles.
fn compute_digamma(mut x: f64) -> f64 {
    if x <= 0.0 {
        // The reflection formula.
        return if x == x.floor() { f64::NAN } else { compute_digamma(1.0 - x) - PI / (PI * (x - x.round())).tan() };
    }
    let mut recurrence_sum = 0.0;
    while x < DIGAMMA_SERIES_START {
        recurrence_sum += 1.0 / x;
        x += 1.0;
    }
    let series = DIGAMMA_COEFFICIENTS.iter().rev().fold(0.0, |sum, coefficient| (sum + coefficient) / (x * x));
    x.ln() - 0.5 / x - series - recurrence_sum
}

/// Returns the non-negative `z` with `erf(z) = erf`. `erfc` is `1 - erf`, which has more precision in the tail.
fn invert_erf(erf: f64, erfc: f64) -> f64 {
    if erfc <= 0.0 {
        return if erfc == 0.0 { f64::INFINITY } else { f64::NAN };
    }
    let get_slope = |z: f64| FRAC_2_SQRT_PI * (-z * z).exp();
    if erf < 0.5 {
        return (0..NEWTON_STEP_COUNT).fold(0.0, |z, _| z + (erf - libm::erf(z)) / get_slope(z));
    }
    // The logarithm of the tail is concave, so the steps descend monotonically from this upper bound.
    let upper_bound = (-erfc.ln()).sqrt();
    (0..NEWTON_STEP_COUNT).fold(upper_bound, |z, _| z + (libm::erfc(z) / erfc).ln() * libm::erfc(z) / get_slope(z))
}
