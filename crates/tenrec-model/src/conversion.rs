//! Converts tensors between dtypes at the boundary of a model.

use tenrec_core::{DType, HostArgs, HostFn, HostOp, Result, Scalar, ensure};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the dtype that TF.js has for `dtype`: float32 for any float, and int32 for any integer.
pub fn to_tfjs_dtype(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() => DType::Float32,
        _ if dtype.is_integer() => DType::Int32,
        _ => dtype,
    }
}

/// Converts `x` to `dtype`. If `x` is an int64, uint64 or uint32 tensor, an element that an integer `dtype` cannot hold
/// is an error, no later than the first read of the result. Any other conversion is a cast, as in tfjs-node.
pub fn convert_checked(graph: &GraphBuilder, x: &Value, dtype: DType) -> Result<Value> {
    let can_overflow = matches!(x.dtype(), DType::Int64 | DType::Uint64 | DType::Uint32) && dtype.is_integer();
    if !can_overflow || x.dtype() == dtype {
        return graph.cast(x, dtype);
    }
    let params = [x.dtype(), dtype].map(|dtype| f64::from(dtype as u8)).into();
    let op = HostOp { function: &NARROW_INTEGERS, kernel: "Cast", params, rows: 1, work: x.size() };
    graph.host(op, &[x], x.shape(), dtype)
}

static NARROW_INTEGERS: HostFn = HostFn { name: "NarrowIntegers", run: narrow_integers };

/// `args.params` has the indices in [`DType::ALL`] of the input's dtype and of the result's.
fn narrow_integers(args: &HostArgs<'_>, output: &mut [u32]) -> Result<()> {
    let [from, to] = [0, 1].map(|index| DType::ALL[args.params[index] as usize]);
    let (input, output) = (args.input::<u8>(0), bytemuck::cast_slice_mut(output));
    for index in 0..input.len() / from.size_bytes() {
        let element = Scalar::load(from, input, index);
        ensure!(element.cast(to) == element, "the {from} value {} does not fit {to}", element.to_i128());
        element.store(to.compute_dtype(), output, index);
    }
    Ok(())
}
