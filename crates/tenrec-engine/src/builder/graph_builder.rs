//! The graph builder's state, and the creation and reading of nodes.

use crate::lazy::{LazyNode, NodeState, PendingOp, Trace, Value};
use crate::planner::HAS_WIDE_DTYPES;
use crate::scheduler::Scheduler;
use bytemuck::Pod;
use tenrec_core::{AlignedBuffer, Buffer, DType, Error, HostOp, Op, Result, Shape, ensure, shape, unsupported};

/// A result of this size (256 MB) is allocated at the call, so that the call is what fails if memory is insufficient.
/// An elementwise function of an operand of the same size is exempt, so that it can be fused.
const MIN_CHECKED_ALLOCATION_BYTES: u64 = 256 << 20;

/// Builds a lazy graph of primitives. Each method checks its arguments and returns a [`Value`] without computing it.
///
/// Operands that must have the same dtype are never converted implicitly: use [`GraphBuilder::cast`].
pub struct GraphBuilder {
    pub(crate) scheduler: Scheduler,
    is_eager: bool,
}

impl GraphBuilder {
    pub(crate) fn new(scheduler: Scheduler, is_eager: bool) -> GraphBuilder {
        GraphBuilder { scheduler, is_eager }
    }

    /// Creates a tensor that owns `buffer`, which holds its elements and then zeros up to a multiple of 4 bytes.
    pub fn from_buffer(&self, buffer: impl Into<Buffer>, shape: &[usize], dtype: DType) -> Result<Value> {
        ensure!(dtype != DType::String, "expected strings for dtype string, got numbers");
        check_enabled(dtype)?;
        let (buffer, size) = (buffer.into(), shape::checked_size(shape)?);
        let expected_len = dtype.get_storage_len(size);
        let is_valid = buffer.len() == expected_len || buffer.device_buffer().is_some();
        ensure!(is_valid, "expected {} bytes for {dtype}{shape:?}, got {}", 4 * expected_len as u64, 4 * buffer.len());
        let node = LazyNode::new(size, dtype, None, NodeState::Evaluated(buffer));
        self.scheduler.count_upload(node.size_bytes());
        Ok(Value { node, shape: shape.into() })
    }

    /// Creates a tensor from a copy of `elements`, which have the memory layout of `dtype`.
    pub fn from_slice<T: Pod>(&self, elements: &[T], shape: &[usize], dtype: DType) -> Result<Value> {
        let (expected, actual) =
            (shape::checked_size(shape)? as u64 * dtype.size_bytes() as u64, size_of_val(elements));
        let is_valid = actual as u64 == expected || dtype == DType::String;
        ensure!(is_valid, "expected {expected} bytes for {dtype}{shape:?}, got {actual} in {} values", elements.len());
        self.from_buffer(AlignedBuffer::from_slice(elements)?, shape, dtype)
    }

    /// Computes the numeric `value` and returns its storage in host memory. Only the nodes that it depends on run.
    ///
    /// The storage of a dtype that is narrower than 32 bits is padded to a multiple of 4 bytes.
    pub fn read(&self, value: &Value) -> Result<Buffer> {
        self.scheduler.evaluate(&value.node)?.to_host()
    }

    /// Like [`GraphBuilder::read`], and copies exactly the elements of `value` to a vector of `T`.
    pub fn read_to_vec<T: Pod>(&self, value: &Value) -> Result<Vec<T>> {
        Ok(self.read(value)?.cast::<T>()[..value.node.size_bytes() as usize / size_of::<T>()].to_vec())
    }

    /// [`Op::Host`]. The `inputs` may be empty, and the function is not called for an empty result.
    pub fn host(&self, op: HostOp, inputs: &[&Value], shape: &[usize], dtype: DType) -> Result<Value> {
        let size = shape::checked_size(shape)?;
        ensure!(size == 0 || size.is_multiple_of(op.rows), "shape {shape:?} does not divide into {} rows", op.rows);
        self.add_node(Op::Host(op), inputs, shape, dtype)
    }

    /// Returns the result of `op` on `inputs`, none of which is empty unless the result is.
    pub(super) fn add_node(&self, op: Op, inputs: &[&Value], shape: &[usize], dtype: DType) -> Result<Value> {
        let size = shape::checked_size(shape)?;
        ensure!(inputs.iter().all(|x| x.dtype() != DType::String), "expected a numeric dtype, got string");
        check_enabled(dtype)?;
        if size == 0 || dtype == DType::String {
            return self.from_buffer(AlignedBuffer::default(), shape, dtype);
        }
        let size_bytes = size as u64 * dtype.size_bytes() as u64;
        let is_huge = size_bytes >= MIN_CHECKED_ALLOCATION_BYTES
            && !(matches!(op, Op::Map(_)) && inputs.iter().any(|input| input.size() == size));
        let trace = Trace::inherit(inputs.iter().filter_map(|input| input.node.get_open_trace()));
        let inputs = inputs.iter().map(|input| (input.node.clone(), input.shape.clone())).collect();
        let pending = PendingOp { op, inputs, shape: Shape::from(shape), was_left_pending: false };
        let node = LazyNode::new(size, dtype, trace, NodeState::Pending(pending));
        let defers_huge_results = self.scheduler.has_background_thread;
        if node.trace.is_none() && (self.is_eager || (is_huge && !defers_huge_results)) {
            self.scheduler.evaluate(&node)?;
        } else {
            if is_huge && defers_huge_results {
                probe_allocation(size_bytes)?;
            }
            self.scheduler.enqueue(&node);
        }
        Ok(Value { node, shape: shape.into() })
    }
}

/// Returns an error unless `size_bytes` can be allocated now. It touches no page.
fn probe_allocation(size_bytes: u64) -> Result<()> {
    let (bytes, mut probe) = (usize::try_from(size_bytes).unwrap_or(usize::MAX), Vec::<u8>::new());
    probe.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
    std::hint::black_box(&probe);
    Ok(())
}

/// Requires `dtype` to be supported by this build.
fn check_enabled(dtype: DType) -> Result<()> {
    if !HAS_WIDE_DTYPES && matches!(dtype, DType::Uint32 | DType::Int64 | DType::Uint64 | DType::Float64) {
        return Err(unsupported!("dtype {dtype} requires the Cargo feature wide-dtypes"));
    }
    Ok(())
}

/// Requires `x` to be a float, an integer or a bool.
pub(super) fn check_real(x: &Value) -> Result<()> {
    ensure!(x.dtype().is_real(), "expected a real dtype, got {}", x.dtype());
    Ok(())
}

/// Requires `a` and `b` to have the same dtype, and returns it.
pub(super) fn get_common_dtype(a: &Value, b: &Value) -> Result<DType> {
    ensure!(a.dtype() == b.dtype(), "expected matching dtypes, got {} and {}", a.dtype(), b.dtype());
    Ok(a.dtype())
}
