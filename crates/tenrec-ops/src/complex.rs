//! The lowering of complex64 arithmetic, and the Fourier transform.
//!
//! Linear operations run as float32 primitives on the parts. Other functions run on the host in float64, in which no
//! intermediate result of float32 arguments overflows.

use crate::checks::{check_dtype, check_min_rank};
use crate::host::HostCall;
use num_complex::Complex64;
use tenrec_core::{DType, Elem, HostArgs, HostFn, Result, shape};
use tenrec_engine::{GraphBuilder, Value};

/// The estimated scalar operations of one transcendental function.
const OPERATIONS_PER_ELEMENT: usize = 100;
/// `tanh` is within float32 rounding of ±1 past this real part, and its `sinh` and `cosh` are still finite.
const TANH_SATURATION: f64 = 100.0;

/// Returns the discrete Fourier transform of the complex64 `x` along its last axis. The inverse divides by the length.
pub fn fft(graph: &GraphBuilder, x: &Value, is_inverse: bool) -> Result<Value> {
    check_dtype("input", x, DType::Complex64)?;
    check_min_rank("input", x, 1)?;
    let [row_count, len, _] = shape::split_at_axis(x.shape(), x.rank() - 1);
    let spectrum = graph.fft(&graph.bitcast(x, &[row_count, len, 2], DType::Float32)?, is_inverse)?;
    graph.bitcast(&spectrum, x.shape(), DType::Complex64)
}

/// Returns the real and the imaginary part of `z`.
pub fn split_parts(graph: &GraphBuilder, z: &Value) -> Result<[Value; 2]> {
    Ok([graph.real(z)?, graph.imag(z)?])
}

/// Views `z`, of rank 1 or more, as float32 with its last dimension doubled. Any other dtype is returned as it is.
pub fn interleave_parts(graph: &GraphBuilder, z: &Value) -> Result<Value> {
    if z.dtype() != DType::Complex64 {
        return Ok(z.clone());
    }
    let mut shape = tenrec_core::Shape::from(z.shape());
    shape[z.rank() - 1] = shape[z.rank() - 1].saturating_mul(2);
    graph.bitcast(z, &shape, DType::Float32)
}

/// Applies `apply` to the real parts of `a` and `b` and to their imaginary parts, and returns both results.
pub fn apply_to_parts(
    graph: &GraphBuilder,
    [a, b]: [&Value; 2],
    apply: &dyn Fn(&Value, &Value) -> Result<Value>,
) -> Result<[Value; 2]> {
    Ok([apply(&graph.real(a)?, &graph.real(b)?)?, apply(&graph.imag(a)?, &graph.imag(b)?)?])
}

/// Extends the bilinear float32 function `multiply`, such as a matmul, to the complex `a` and `b`.
pub fn apply_bilinear(
    graph: &GraphBuilder,
    [a, b]: [&Value; 2],
    multiply: &dyn Fn(&Value, &Value) -> Result<Value>,
) -> Result<Value> {
    let ([a_real, a_imag], [b_real, b_imag]) = (split_parts(graph, a)?, split_parts(graph, b)?);
    let real = graph.map(Elem::Sub, &[&multiply(&a_real, &b_real)?, &multiply(&a_imag, &b_imag)?], DType::Float32)?;
    let imag = graph.map(Elem::Add, &[&multiply(&a_real, &b_imag)?, &multiply(&a_imag, &b_real)?], DType::Float32)?;
    graph.complex(&real, &imag)
}

/// Applies the complex extension of `elem` to one or two `inputs`, which broadcast. Returns `None` if it has none.
pub fn apply_complex_elem(graph: &GraphBuilder, elem: Elem, inputs: &[&Value]) -> Result<Option<Value>> {
    if get_complex_function(elem).is_none() {
        return Ok(None);
    }
    let shape = &shape::broadcast(inputs[0].shape(), inputs[inputs.len() - 1].shape())?;
    let inputs = inputs.iter().map(|input| graph.broadcast(input, shape)).collect::<Result<Vec<_>>>()?;
    let call = HostCall {
        function: &COMPLEX_MAP,
        params: &[f64::from(elem as u8)],
        shape,
        dtype: DType::Complex64,
        parallel_rank: shape.len(),
        operations_per_element: OPERATIONS_PER_ELEMENT,
    };
    call.defer(graph, &Vec::from_iter(&inputs)).map(Some)
}

/// Returns the function of `elem` on its principal branch. A unary function ignores its second argument.
fn get_complex_function(elem: Elem) -> Option<fn(Complex64, Complex64) -> Complex64> {
    Some(match elem {
        Elem::Div => |a, b| if b == Complex64::ZERO { a / 0.0 } else { a / b },
        Elem::Pow => |a, b| if b == Complex64::ZERO { Complex64::ONE } else { (b * a.ln()).exp() },
        Elem::Sign => |z, _| if z == Complex64::ZERO { z } else { z / z.norm() },
        Elem::Sqrt => |z, _| z.sqrt(),
        Elem::Rsqrt => |z, _| z.sqrt().inv(),
        Elem::Exp => |z, _| z.exp(),
        // `exp(z) - 1` and `ln(1 + z)` would lose a small `z` to cancellation.
        Elem::Expm1 => |z, _| if z.norm() < 1.0 { 2.0 * (z / 2.0).exp() * (z / 2.0).sinh() } else { z.exp() - 1.0 },
        Elem::Log1p => |z, _| if z.norm() < 1e-5 { z - z * z / 2.0 } else { (z + 1.0).ln() },
        Elem::Log => |z, _| z.ln(),
        Elem::Sigmoid => |z, _| if z.re < 0.0 { z.exp() / (z.exp() + 1.0) } else { ((-z).exp() + 1.0).inv() },
        Elem::Sin => |z, _| z.sin(),
        Elem::Cos => |z, _| z.cos(),
        Elem::Tan => |z, _| Complex64::new(z.re, z.im.clamp(-TANH_SATURATION, TANH_SATURATION)).tan(),
        Elem::Sinh => |z, _| z.sinh(),
        Elem::Cosh => |z, _| z.cosh(),
        Elem::Tanh => |z, _| Complex64::new(z.re.clamp(-TANH_SATURATION, TANH_SATURATION), z.im).tanh(),
        Elem::Asin => |z, _| compute_asin(z),
        Elem::Acos => |z, _| std::f64::consts::FRAC_PI_2 - compute_asin(z),
        Elem::Atan => |z, _| rotate_clockwise(compute_atanh(rotate_counterclockwise(z))),
        Elem::Asinh => |z, _| compute_asinh(z),
        Elem::Acosh => |z, _| z.acosh(),
        Elem::Atanh => |z, _| compute_atanh(z),
        _ => return None,
    })
}

/// Multiplies by `i`, keeping the sign of a zero part, which selects the side of a branch cut.
fn rotate_counterclockwise(z: Complex64) -> Complex64 {
    Complex64::new(-z.im, z.re)
}

/// Multiplies by `-i`, keeping the sign of a zero part.
fn rotate_clockwise(z: Complex64) -> Complex64 {
    Complex64::new(z.im, -z.re)
}

/// Below this magnitude, `asinh(z)` and `atanh(z)` are within float32 rounding of `z`.
const LINEAR_LIMIT: f64 = 1e-4;

fn compute_asinh(z: Complex64) -> Complex64 {
    match z {
        _ if z.norm() < LINEAR_LIMIT => z,
        // The function is odd, and its formula has no cancellation in the right half-plane.
        _ if z.re.is_sign_negative() => -compute_asinh(-z),
        _ => (z + (z * z + 1.0).sqrt()).ln(),
    }
}

fn compute_asin(z: Complex64) -> Complex64 {
    rotate_clockwise(compute_asinh(rotate_counterclockwise(z)))
}

fn compute_atanh(z: Complex64) -> Complex64 {
    if z.norm() < LINEAR_LIMIT { z } else { ((z + 1.0).ln() - (-z + 1.0).ln()) / 2.0 }
}

fn widen([re, im]: [f32; 2]) -> Complex64 {
    Complex64::new(re.into(), im.into())
}

fn narrow(z: Complex64) -> [f32; 2] {
    [z.re as f32, z.im as f32]
}

static COMPLEX_MAP: HostFn = HostFn { name: "ComplexMap", run: run_complex_map };

fn run_complex_map(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let function = get_complex_function(Elem::ALL[args.params[0] as usize]).expect("checked when the node was built");
    let (a, b) = (args.input(0), args.input(args.inputs.len() - 1));
    for (index, element) in args.rows.clone().zip(bytemuck::cast_slice_mut(result)) {
        *element = narrow(function(widen(a[index]), widen(b[index])));
    }
    Ok(())
}

/// Returns the inclusive cumulative product along the middle axis of the complex `[outer, len, inner]`.
pub fn scan_complex_product(graph: &GraphBuilder, z: &Value) -> Result<Value> {
    let (function, shape) = (&COMPLEX_CUMPROD, z.shape());
    HostCall { function, params: &[], shape, dtype: z.dtype(), parallel_rank: 1, operations_per_element: 10 }
        .defer(graph, &[z])
}

static COMPLEX_CUMPROD: HostFn = HostFn { name: "ComplexCumprod", run: run_complex_cumprod };

fn run_complex_cumprod(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (inner, block_len) = (args.shape[2], args.shape[1] * args.shape[2]);
    let blocks = args.input(0).chunks_exact(block_len).skip(args.rows.start);
    for (products, factors) in bytemuck::cast_slice_mut(result).chunks_exact_mut(block_len).zip(blocks) {
        for column in 0..inner {
            let mut product = Complex64::ONE;
            for index in (column..block_len).step_by(inner) {
                product *= widen(factors[index]);
                products[index] = narrow(product);
            }
        }
    }
    Ok(())
}
