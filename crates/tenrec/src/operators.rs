//! Rust's operators. They broadcast and can fail, so each returns a `Result`.

use crate::operand::Operand;
use crate::tensor::Tensor;
use std::ops;
use tenrec_model::Result;
use tenrec_ops::{BinaryOp, UnaryOp};

macro_rules! impl_binary_operators {
    ($($operator:ident::$method:ident => $kernel:literal, $op:ident;)*) => {$(
        impl_binary_operators!(@for Tensor, $operator $method $kernel $op);
        impl_binary_operators!(@for &Tensor, $operator $method $kernel $op);

        // With a second float type, the compiler could not infer the type of `(2.0 * &x)?`.
        impl ops::$operator<&Tensor> for f32 {
            type Output = Result<Tensor>;

            fn $method(self, other: &Tensor) -> Result<Tensor> {
                self.into_tensor(other.dtype())?.to(other.device()).apply_binary($kernel, BinaryOp::$op, other)
            }
        }
    )*};
    (@for $tensor:ty, $operator:ident $method:ident $kernel:literal $op:ident) => {
        impl<T: Operand> ops::$operator<T> for $tensor {
            type Output = Result<Tensor>;

            fn $method(self, other: T) -> Result<Tensor> {
                self.apply_binary($kernel, BinaryOp::$op, other)
            }
        }
    };
}

impl_binary_operators! {
    Add::add => "Add", Add;
    Sub::sub => "Sub", Sub;
    Mul::mul => "Multiply", Mul;
    Div::div => "RealDiv", Div;
    Rem::rem => "Mod", FloorMod;
}

macro_rules! impl_unary_operators {
    ($($tensor:ty: $operator:ident::$method:ident => $op:ident;)*) => {$(
        impl ops::$operator for $tensor {
            type Output = Result<Tensor>;

            fn $method(self) -> Result<Tensor> {
                self.apply_unary(stringify!($op), UnaryOp::$op)
            }
        }
    )*};
}

impl_unary_operators! {
    Tensor: Neg::neg => Neg;
    &Tensor: Neg::neg => Neg;
    Tensor: Not::not => LogicalNot;
    &Tensor: Not::not => LogicalNot;
}
