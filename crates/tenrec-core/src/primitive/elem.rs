//! The elementwise functions.

macro_rules! declare_elems {
    ($($arity:literal => { $($(#[$doc:meta])* $name:ident),* $(,)? })*) => {
        /// An elementwise function of one to four arguments.
        ///
        /// Those named `Int…` take integers or bools, and the others take floats. The dtype of the operands sets the
        /// width. A predicate returns 0 or 1. NaN propagates, and integers wrap.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Elem {
            $($($(#[$doc])* $name,)*)*
        }

        impl Elem {
            /// Every function.
            pub const ALL: &[Elem] = &[$($(Elem::$name,)*)*];

            /// The number of arguments.
            pub fn arity(self) -> usize {
                match self {
                    $($(Elem::$name)|* => $arity,)*
                }
            }
        }
    };
}

declare_elems! {
    1 => {
        Abs, Neg, Ceil, Floor, Sqrt, Rsqrt, Relu, Relu6,
        /// Rounds ties to even.
        Round,
        /// Returns 0 for NaN.
        Sign,
        Exp, Expm1, Log, Log1p, Erf, Sigmoid, Softplus, Elu, Selu,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
        IsNan, IsInf, IsFinite,
        /// Truncates and saturates; NaN becomes 0.
        ToInt,
        IntAbs, IntNeg, IntToFloat,
    }
    2 => {
        Add, Sub, Mul, Div, FloorDiv, Pow, Atan2, Hypot, Max, Min,
        /// Takes the sign of the divisor.
        Mod,
        /// `x` where it is not negative, otherwise `x * slope`.
        Prelu,
        /// 1 where `x` is positive, NaN where it is NaN, otherwise the second argument.
        Step,
        Equal, NotEqual, Less, LessEqual,
        IntAdd, IntSub, IntMul, IntMax, IntMin, IntAnd, IntOr,
        /// 0 for a zero divisor.
        IntFloorDiv,
        /// Takes the sign of the divisor; 0 for a zero divisor.
        IntMod,
        /// A negative exponent truncates the exact result toward zero.
        IntPow,
        IntEqual, IntNotEqual, IntLess, IntLessEqual,
        /// `HardSwish(x, shift)` is `x * relu6(x + shift)`: hard swish without its constant factor.
        HardSwish,
        /// `PreluAbs(x, slope)` is `x + (x - |x|) * slope`.
        PreluAbs,
        /// `PreluReluAbs(x, slope)` is `relu(x) + (x - |x|) * slope`.
        PreluReluAbs,
    }
    3 => {
        /// The second argument where the first, an integer or bool, is not zero; otherwise the third. Any dtype.
        Select,
        /// `Clip(x, min, max)` replaces `x` with `min` if it is less, and then with `max` if it is greater.
        Clip,
        /// `HardSwishScaledGate(x, shift, scale)` is `x * (relu6(x + shift) * scale)`.
        HardSwishScaledGate,
        /// `HardSwishScaledInput(x, shift, scale)` is `(x * scale) * relu6(x + shift)`.
        HardSwishScaledInput,
    }
    4 => {
        /// `PreluMinMax(x, low, high, slope)` is `max(low, x) + min(high, x) * slope`.
        PreluMinMax,
    }
}

impl Elem {
    /// The largest [arity](Elem::arity).
    pub const MAX_ARITY: usize = 4;

    /// Whether it stands for an expression of other functions. Only the planner creates these, in float32.
    pub fn is_composite(self) -> bool {
        use Elem::*;
        matches!(self, HardSwish | HardSwishScaledGate | HardSwishScaledInput | PreluAbs | PreluReluAbs | PreluMinMax)
    }
}
