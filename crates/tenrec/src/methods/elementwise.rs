//! Elementwise methods.

use crate::dispatch::kernel_call;
use crate::operand::Operand;
use crate::tensor::Tensor;
use tenrec_core::DType;
use tenrec_kernels::promotion;
use tenrec_model::Result;
use tenrec_ops::{self as ops, BinaryOp, Comparison, UnaryOp};

/// Declares methods whose op has the name of its kernel.
macro_rules! declare_methods {
    (unary: $($method:ident $op:ident),* $(,)?) => {$(
        #[doc = concat!("The kernel `", stringify!($op), "`.")]
        pub fn $method(&self) -> Result<Tensor> {
            self.apply_unary(stringify!($op), UnaryOp::$op)
        }
    )*};
    ($apply:ident($ops:ident): $($method:ident $op:ident),* $(,)?) => {$(
        #[doc = concat!("The kernel `", stringify!($op), "`. The operands broadcast.")]
        pub fn $method(&self, other: impl Operand) -> Result<Tensor> {
            self.$apply(stringify!($op), $ops::$op, other)
        }
    )*};
}

/// Elementwise functions.
impl Tensor {
    declare_methods! {
        unary: abs Abs, acos Acos, acosh Acosh, asin Asin, asinh Asinh, atan Atan, atanh Atanh, ceil Ceil, cos Cos,
        cosh Cosh, elu Elu, erf Erf, exp Exp, expm1 Expm1, floor Floor, is_finite IsFinite, is_inf IsInf, is_nan IsNan,
        log Log, log1p Log1p, reciprocal Reciprocal, relu Relu, relu6 Relu6, round Round, rsqrt Rsqrt, selu Selu,
        sigmoid Sigmoid, sign Sign, sin Sin, sinh Sinh, softplus Softplus, sqrt Sqrt, square Square, tan Tan, tanh Tanh,
    }

    declare_methods! {
        apply_binary(BinaryOp): atan2 Atan2, floor_div FloorDiv, maximum Maximum, minimum Minimum, pow Pow, prelu Prelu,
        squared_difference SquaredDifference, logical_and LogicalAnd, logical_or LogicalOr,
    }

    declare_methods! {
        apply_comparison(Comparison): equal Equal, not_equal NotEqual, less Less, less_equal LessEqual, greater Greater,
        greater_equal GreaterEqual,
    }

    pub(crate) fn apply_unary(&self, kernel_name: &'static str, op: UnaryOp) -> Result<Tensor> {
        self.device.dispatch(kernel_call!(kernel_name, &[self]), &|graph| promotion::unary(graph, op, &self.value))
    }

    pub(crate) fn apply_binary(&self, kernel_name: &'static str, op: BinaryOp, other: impl Operand) -> Result<Tensor> {
        let other = other.into_tensor(self.dtype())?;
        self.device.dispatch(kernel_call!(kernel_name, &[self, &other]), &|graph| {
            promotion::binary(graph, op, &self.value, &other.value)
        })
    }

    fn apply_comparison(
        &self,
        kernel_name: &'static str,
        comparison: Comparison,
        other: impl Operand,
    ) -> Result<Tensor> {
        let other = other.into_tensor(self.dtype())?;
        self.device.dispatch(kernel_call!(kernel_name, &[self, &other]), &|graph| {
            promotion::compare(graph, comparison, &self.value, &other.value)
        })
    }

    /// Returns zeros of the same shape and dtype.
    pub fn zeros_like(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("ZerosLike", &[self]), &|graph| ops::zeros(graph, self.shape(), self.dtype()))
    }

    /// Returns ones of the same shape and dtype.
    pub fn ones_like(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("OnesLike", &[self]), &|graph| graph.full(1, self.shape(), self.dtype()))
    }

    /// Returns the real part of a complex tensor.
    pub fn real(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Real", &[self]), &|graph| graph.real(&self.value))
    }

    /// Returns the imaginary part of a complex tensor.
    pub fn imag(&self) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Imag", &[self]), &|graph| graph.imag(&self.value))
    }

    /// Converts the elements to `dtype`. A float is truncated toward zero for an integer, and an integer wraps.
    pub fn cast(&self, dtype: DType) -> Result<Tensor> {
        self.device.dispatch(kernel_call!("Cast", &[self], "dtype": dtype), &|graph| graph.cast(&self.value, dtype))
    }

    /// Limits each element to `min..=max`.
    pub fn clip(&self, min: impl Into<f64>, max: impl Into<f64>) -> Result<Tensor> {
        let (min, max): (f64, f64) = (min.into(), max.into());
        self.device.dispatch(kernel_call!("ClipByValue", &[self], "clipValueMin": min, "clipValueMax": max), &|graph| {
            ops::clip_to_range(graph, &self.value, min, max)
        })
    }

    /// Multiplies the negative elements by `slope`.
    pub fn leaky_relu(&self, slope: impl Into<f64>) -> Result<Tensor> {
        let slope: f64 = slope.into();
        self.device.dispatch(kernel_call!("LeakyRelu", &[self], "alpha": slope), &|graph| {
            ops::leaky_relu(graph, &promotion::promote_to_float(graph, &self.value)?, slope)
        })
    }

    /// Returns `if_true` where this tensor is true, and `if_false` elsewhere. All three broadcast.
    pub fn select(&self, if_true: impl Operand, if_false: impl Operand) -> Result<Tensor> {
        let dtype = if_true.tensor_dtype().or(if_false.tensor_dtype()).unwrap_or(DType::Bool);
        let (if_true, if_false) = (if_true.into_tensor(dtype)?, if_false.into_tensor(dtype)?);
        // The kernel selects whole rows by a vector condition, where broadcasting selects columns.
        let is_row = self.shape().len() == 1 && if_true.shape().len() > 1;
        let condition =
            if is_row { self.device.create_tensor(|_| ops::expand_dims(&self.value, 0))? } else { self.clone() };
        self.device.dispatch(kernel_call!("Select", &[&condition, &if_true, &if_false]), &|graph| {
            let [if_true, if_false] = promotion::promote_operands(graph, &if_true.value, &if_false.value)?;
            ops::select(graph, &graph.cast(&self.value, DType::Bool)?, &if_true, &if_false)
        })
    }
}
