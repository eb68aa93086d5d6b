//! Methods that combine elements along axes.

use crate::dispatch::{kernel_call, widen_integers};
use crate::tensor::Tensor;
use tenrec_core::{ArgReduceOp, invalid};
use tenrec_kernels::promotion::{self, promote_bool, promote_factors, promote_to_float};
use tenrec_model::Result;
use tenrec_ops::{self as ops, Reduction, ScanOptions};

macro_rules! declare_reductions {
    ($($method:ident: $reduction:ident, $kernel:literal, $axes_attr:literal;)*) => {$(
        #[doc = concat!("The kernel `", $kernel, "` over `axes`, which remain with size 1 if `keep_dims`.")]
        pub fn $method(&self, axes: &[isize], keep_dims: bool) -> Result<Tensor> {
            self.device.dispatch(kernel_call!($kernel, &[self], $axes_attr: axes, "keepDims": keep_dims), &|graph| {
                promotion::reduce(graph, Reduction::$reduction, &self.value, &widen_integers(axes), keep_dims)
            })
        }
    )*};
}

/// Reductions, scans and products. A negative axis counts from the last dimension.
impl Tensor {
    declare_reductions! {
        sum: Sum, "Sum", "axis";
        prod: Product, "Prod", "axis";
        mean: Mean, "Mean", "axis";
        max: Max, "Max", "reductionIndices";
        min: Min, "Min", "axis";
        all: All, "All", "axis";
        any: Any, "Any", "axis";
    }

    /// Returns the int32 index of the first maximum along `axis`.
    pub fn argmax(&self, axis: isize) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("ArgMax", &[self], "axis": axis), &|graph| {
            ops::arg_reduce(graph, ArgReduceOp::Max, &self.value, axis as i64)
        })
    }

    /// Returns the int32 index of the first minimum along `axis`.
    pub fn argmin(&self, axis: isize) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("ArgMin", &[self], "axis": axis), &|graph| {
            ops::arg_reduce(graph, ArgReduceOp::Min, &self.value, axis as i64)
        })
    }

    /// Returns the cumulative sum along `axis`.
    pub fn cumsum(&self, axis: isize) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Cumsum", &[self], "axis": axis), &|graph| {
            ops::cumsum(graph, &promote_bool(graph, &self.value)?, axis as i64, ScanOptions::default())
        })
    }

    /// Returns the cumulative product along `axis`.
    pub fn cumprod(&self, axis: isize) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Cumprod", &[self], "axis": axis), &|graph| {
            ops::cumprod(graph, &promote_bool(graph, &self.value)?, axis as i64, ScanOptions::default())
        })
    }

    /// Returns the softmax along the last axis.
    pub fn softmax(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Softmax", &[self]), &|graph| {
            ops::softmax(graph, &promote_to_float(graph, &self.value)?, -1)
        })
    }

    /// Returns the logarithm of the softmax along the last axis.
    pub fn log_softmax(&self) -> Result<Tensor> {
        self.device.create_tensor(|graph| ops::log_softmax(graph, &promote_to_float(graph, &self.value)?, &[-1]))
    }

    /// Returns the discrete Fourier transform of a complex tensor along the last axis.
    pub fn fft(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("FFT", &[self]), &|graph| ops::fft(graph, &self.value, false))
    }

    /// The inverse of [`Tensor::fft`].
    pub fn ifft(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("IFFT", &[self]), &|graph| ops::fft(graph, &self.value, true))
    }

    /// Returns the `k` largest elements along the last axis in descending order, and their int32 indices.
    pub fn top_k(&self, k: usize) -> Result<[Tensor; 2]> {
        let outputs = self.device.dispatch_list(kernel_call!("TopK", &[self], "k": k), &|graph| {
            Ok(ops::top_k(graph, &self.value, k)?.into())
        })?;
        outputs.try_into().map_err(|outputs| invalid!("TopK: expected two outputs, got {outputs:?}").into())
    }

    /// Multiplies the matrices in the last two dimensions. The other dimensions broadcast.
    pub fn matmul(&self, other: &Tensor) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("BatchMatMul", &[self, other]), &|graph| {
            let [a, b] = promote_factors(graph, &self.value, &other.value)?;
            ops::matmul(graph, &a, &b, [false; 2])
        })
    }

    /// Evaluates the Einstein summation `equation` of two tensors, such as `"ij,jk->ik"`.
    pub fn einsum(&self, equation: &str, other: &Tensor) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Einsum", &[self, other], "equation": equation), &|graph| {
            ops::einsum(graph, equation, &promote_factors(graph, &self.value, &other.value)?)
        })
    }
}
