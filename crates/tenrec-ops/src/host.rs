//! Computation on the host: fallible allocation, constant tensors, and Rust functions as steps of a plan.

use bytemuck::{Pod, Zeroable};
use tenrec_core::{AlignedBuffer, DType, Error, HostArgs, HostFn, HostOp, Result, Scalar, Shape, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Like [`Vec::with_capacity`], but returns an error if the allocation fails.
pub fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    let bytes = capacity.saturating_mul(size_of::<T>());
    vector.try_reserve_exact(capacity).map_err(|_| Error::OutOfMemory { bytes })?;
    Ok(vector)
}

/// Returns `len` copies of `element`, or an error if the allocation fails.
pub fn try_repeat<T: Clone>(element: T, len: usize) -> Result<Vec<T>> {
    let mut vector = try_with_capacity(len)?;
    vector.resize(len, element);
    Ok(vector)
}

/// Creates a tensor of the real `dtype` whose element at each row-major index is `get_element(index)`,
/// [cast](Scalar::cast) to that dtype.
pub fn generate(
    graph: &GraphBuilder,
    shape: &[usize],
    dtype: DType,
    get_element: &mut dyn FnMut(usize) -> Scalar,
) -> Result<Value> {
    let size = shape::checked_size(shape)?;
    let mut buffer = AlignedBuffer::zeroed(dtype.get_storage_len(size))?;
    let bytes = buffer.cast_mut();
    (0..size).for_each(|index| get_element(index).store(dtype, bytes, index));
    graph.from_buffer(buffer, shape, dtype)
}

/// A faster [`generate`] for a 32-bit `dtype`, where `get_bits` returns the encoding of each element.
pub(crate) fn generate_bits(
    graph: &GraphBuilder,
    shape: &[usize],
    dtype: DType,
    mut get_bits: impl FnMut(usize) -> u32,
) -> Result<Value> {
    let mut buffer = AlignedBuffer::new(shape::checked_size(shape)?)?;
    buffer.iter_mut().enumerate().for_each(|(index, element)| *element = get_bits(index));
    graph.from_buffer(buffer, shape, dtype)
}

/// Creates the int32 tensor of `shape` that counts up from `start`.
pub(crate) fn create_iota(graph: &GraphBuilder, start: usize, shape: &[usize]) -> Result<Value> {
    generate_bits(graph, shape, DType::Int32, |index| (start + index) as u32)
}

/// Creates an int32 vector.
pub(crate) fn create_int_vector(graph: &GraphBuilder, elements: &[i32]) -> Result<Value> {
    graph.from_slice(elements, &[elements.len()], DType::Int32)
}

/// A call of a host function, which reads and writes each tensor in its [compute dtype](DType::compute_dtype).
pub struct HostCall<'a> {
    /// The function. Errors are attributed to its name.
    pub function: &'static HostFn,
    /// Its attributes, which are part of the key of the plan cache.
    pub params: &'a [f64],
    /// The shape of the result.
    pub shape: &'a [usize],
    /// The dtype of the result.
    pub dtype: DType,
    /// The number of leading dimensions of `shape` that form the rows which threads partition.
    pub parallel_rank: usize,
    /// The estimated scalar operations for one element of the result.
    pub operations_per_element: usize,
}

impl HostCall<'_> {
    /// Adds the call on `inputs` to the lazy graph.
    pub fn defer(self, graph: &GraphBuilder, inputs: &[&Value]) -> Result<Value> {
        let op = HostOp {
            function: self.function,
            kernel: self.function.name,
            params: self.params.into(),
            rows: shape::size(&self.shape[..self.parallel_rank]),
            work: shape::size(self.shape).saturating_mul(self.operations_per_element),
        };
        graph.host(op, inputs, self.shape, self.dtype)
    }

    /// Like [`HostCall::defer`], for a function that validates its data. It runs at once if `inputs` are cheap to
    /// compute, so that its error is raised at the call, or if the result is empty, for which no step would run.
    pub(crate) fn run_or_defer(self, graph: &GraphBuilder, inputs: &[&Value]) -> Result<Value> {
        let size = shape::checked_size(self.shape)?;
        if size > 0 && !inputs.iter().all(|input| graph.is_cheap_to_read(input)) {
            return self.defer(graph, inputs);
        }
        let read_input = |input: &&Value| graph.read(&graph.cast(input, input.dtype().compute_dtype())?);
        let buffers = inputs.iter().map(read_input).collect::<Result<Vec<_>>>()?;
        let args = HostArgs {
            inputs: &Vec::from_iter(buffers.iter().map(|buffer| &buffer[..])),
            shapes: &Vec::from_iter(inputs.iter().map(|input| Shape::from(input.shape()))),
            shape: self.shape,
            params: self.params,
            rows: 0..shape::size(&self.shape[..self.parallel_rank]),
        };
        let compute_dtype = self.dtype.compute_dtype();
        let mut result = AlignedBuffer::new(compute_dtype.get_storage_len(size))?;
        (self.function.run)(&args, &mut result)?;
        graph.cast(&graph.from_buffer(result, self.shape, compute_dtype)?, self.dtype)
    }
}

/// Encodes the compute dtype of `x` as a parameter of a host function.
pub(crate) fn encode_dtype(x: &Value) -> f64 {
    f64::from(x.dtype().compute_dtype() as u8)
}

/// Decodes a parameter that [`encode_dtype`] returned.
pub(crate) fn decode_dtype(param: f64) -> DType {
    DType::ALL[param as usize]
}

/// An element of a host function's input. Inputs are aligned to 4 bytes only, even if their elements have 8.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(crate) struct Unaligned<T>(pub T);

/// The Rust type of a real compute dtype.
pub(crate) trait HostNumber: Pod + PartialOrd {
    /// The value that is not greater than any other.
    const LOWEST: Self;

    /// The sum, which wraps for integers.
    fn add(self, other: Self) -> Self;

    /// The product, which wraps for integers.
    fn mul(self, other: Self) -> Self;
}

macro_rules! impl_host_number {
    ($($number:ty: $lowest:ident, $add:path, $mul:path;)*) => {
        $(impl HostNumber for $number {
            const LOWEST: Self = <$number>::$lowest;

            fn add(self, other: Self) -> Self {
                $add(self, other)
            }

            fn mul(self, other: Self) -> Self {
                $mul(self, other)
            }
        })*
    };
}

impl_host_number! {
    f32: NEG_INFINITY, std::ops::Add::add, std::ops::Mul::mul;
    f64: NEG_INFINITY, std::ops::Add::add, std::ops::Mul::mul;
    i32: MIN, i32::wrapping_add, i32::wrapping_mul;
    u32: MIN, u32::wrapping_add, u32::wrapping_mul;
    i64: MIN, i64::wrapping_add, i64::wrapping_mul;
    u64: MIN, u64::wrapping_add, u64::wrapping_mul;
}

/// Calls the generic function `$run` with the [`HostNumber`] of the real compute dtype `$dtype`.
macro_rules! dispatch_dtype {
    ($dtype:expr, $run:ident($($argument:expr),*)) => {
        match $dtype {
            DType::Float32 => $run::<f32>($($argument),*),
            DType::Float64 if tenrec_engine::HAS_WIDE_DTYPES => $run::<f64>($($argument),*),
            DType::Uint32 if tenrec_engine::HAS_WIDE_DTYPES => $run::<u32>($($argument),*),
            DType::Int64 if tenrec_engine::HAS_WIDE_DTYPES => $run::<i64>($($argument),*),
            DType::Uint64 if tenrec_engine::HAS_WIDE_DTYPES => $run::<u64>($($argument),*),
            _ => $run::<i32>($($argument),*),
        }
    };
}

pub(crate) use dispatch_dtype;
