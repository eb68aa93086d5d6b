//! Matrix multiplication and Einstein summation.

use super::fused::apply_epilogue;
use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion::promote_factors;
use tenrec_core::{DType, Result, ensure};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, DataFormat, UnaryOp};

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("BatchMatMul", &["a", "b"], &["transposeA", "transposeB"], matmul),
        Kernel::new(
            "_FusedMatMul",
            &["a", "b", "bias", "preluActivationWeights"],
            &["transposeA", "transposeB", "activation", "leakyreluAlpha"],
            |call| apply_epilogue(call, matmul(call)?, DataFormat::ChannelsLast),
        ),
        Kernel::new("Einsum", &[], &["equation"], einsum).variadic(),
    ]
}

/// As in tfjs-node, the transpose of a complex operand is its conjugate transpose.
fn matmul(call: &Call) -> Result<Value> {
    let transposed = [call.attr("transposeA").boolean()?, call.attr("transposeB").boolean()?];
    let mut operands = promote_factors(call, call.input("a")?.value(), call.input("b")?.value())?;
    for (operand, is_transposed) in operands.iter_mut().zip(transposed) {
        if is_transposed && operand.dtype() == DType::Complex64 {
            *operand = ops::unary(call, UnaryOp::Conj, operand)?;
        }
    }
    ops::matmul(call, &operands[0], &operands[1], transposed)
}

/// Rejects the equations that TF.js rejects. tfjs-core's suite matches the messages.
fn check_equation(equation: &str, tensor_count: usize) -> Result<()> {
    ensure!(equation.matches("->").count() == 1, "equation is '{equation}'. Expecting exactly one '->'");
    ensure!(!equation.contains("..."), "equation '{equation}' has an ellipsis, which is not supported");
    for term in equation.split([',', '>']) {
        let mut labels = term.char_indices().filter(|(_, label)| !label.is_whitespace());
        let has_repeated_label = labels.any(|(offset, label)| term[..offset].contains(label));
        ensure!(!has_repeated_label, "equation '{equation}' repeats a label in one term, which is not implemented yet");
    }
    ensure!(tensor_count <= 2, "equation '{equation}' has more than 2 input tensors");
    Ok(())
}

fn einsum(call: &Call) -> Result<Value> {
    let (tensors, equation) = (call.input_list()?, call.attr("equation").string()?);
    check_equation(equation, tensors.len())?;
    ops::einsum(call, equation, &promote_factors(call, &tensors[0], &tensors[tensors.len() - 1])?[..tensors.len()])
}
