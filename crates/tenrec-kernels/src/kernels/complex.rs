//! Kernels that create and split complex numbers, and the Fourier transforms.

use crate::kernel::Kernel;
use tenrec_core::DType::Complex64;
use tenrec_ops::{self as ops, UnaryOp};

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("Complex", &["real", "imag"], &[], |call| {
            call.complex(&call.input("real")?.float()?, &call.input("imag")?.float()?)
        }),
        Kernel::new("Real", &["input"], &[], |call| call.real(call.input("input")?.value())),
        Kernel::new("Imag", &["input"], &[], |call| call.imag(call.input("input")?.value())),
        Kernel::new("ComplexAbs", &["x"], &[], |call| {
            ops::unary(call, UnaryOp::Abs, call.input("x")?.require_dtype(Complex64)?.value())
        }),
        Kernel::new("FFT", &["input"], &[], |call| ops::fft(call, call.input("input")?.value(), false)),
        Kernel::new("IFFT", &["input"], &[], |call| ops::fft(call, call.input("input")?.value(), true)),
    ]
}
