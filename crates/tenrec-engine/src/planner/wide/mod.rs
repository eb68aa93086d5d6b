//! Host functions for the arithmetic that backends lack: float64, int64, uint64 and uint32, and integer matmul.
//!
//! Each primitive has one generic loop over [`Scalar`]s, which hold every element exactly.

mod elementwise;

use crate::graph::Node;
use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};
use elementwise::apply_elem;
use std::cmp::Ordering;
use tenrec_core::{
    ArgReduceOp, DType, Elem, HostArgs, HostFn, HostOp, Layout, NumberKind, Op, ReduceOp, Result, Scalar, shape,
};

/// Whether this build supports uint32, int64, uint64 and float64, which the Cargo feature `wide-dtypes` enables.
pub const HAS_WIDE_DTYPES: bool = cfg!(feature = "wide-dtypes");

/// The index in [`HostOp::params`] of the first attribute, after the dtypes of the result and of up to 3 operands.
const FIRST_ATTRIBUTE: usize = 4;
/// The estimated scalar operations for one element of a generic loop, including its loads and stores.
const OPERATIONS_PER_ELEMENT: usize = 10;

static MAP: HostFn = HostFn { name: "WideMap", run: run_map };
static CAST: HostFn = HostFn { name: "WideCast", run: run_cast };
static REDUCE: HostFn = HostFn { name: "WideReduce", run: run_reduce };
static ARG_REDUCE: HostFn = HostFn { name: "WideArgReduce", run: run_arg_reduce };
static SCAN: HostFn = HostFn { name: "WideScan", run: run_scan };
static TOP_K: HostFn = HostFn { name: "WideTopK", run: run_top_k };
static SCATTER_ADD: HostFn = HostFn { name: "WideScatterAdd", run: run_scatter_add };
static MATMUL: HostFn = HostFn { name: "WideMatMul", run: run_matmul };

/// Returns the elementwise function that combines two elements for `op`.
fn get_combining_elem(op: ReduceOp, kind: NumberKind) -> Elem {
    let [float, int] = match op {
        ReduceOp::Sum => [Elem::Add, Elem::IntAdd],
        ReduceOp::Product => [Elem::Mul, Elem::IntMul],
        ReduceOp::Max => [Elem::Max, Elem::IntMax],
        ReduceOp::Min => [Elem::Min, Elem::IntMin],
    };
    if kind == NumberKind::Float { float } else { int }
}

/// Returns the host function that computes `node` from operands of `operand_dtypes`. The shape of its result is that
/// of `node` with one more dimension, for the `u32`s of an element.
pub(super) fn create_host_op(node: &Node, operand_dtypes: &[DType]) -> HostOp {
    let (size, operand_size) = (node.size(), shape::size(&node.inputs[0].shape));
    let (function, attributes, row_count): (&'static HostFn, [usize; 3], usize) = match node.op {
        Op::MatMul { transposed: [a, b] } => (&MATMUL, [a.into(), b.into(), 0], node.shape[0] * node.shape[1]),
        _ if !HAS_WIDE_DTYPES => unreachable!("the graph builder rejects wide dtypes"),
        Op::Map(elem) => (&MAP, [elem as usize, 0, 0], size),
        Op::Cast => (&CAST, [0; 3], size),
        Op::Reduce(op, kind) => (&REDUCE, [get_combining_elem(op, kind) as usize, 0, 0], size),
        Op::ArgReduce(op, _) => (&ARG_REDUCE, [usize::from(op == ArgReduceOp::Max), 0, 0], size),
        Op::Scan(scan) => {
            let elem =
                get_combining_elem(if scan.is_product { ReduceOp::Product } else { ReduceOp::Sum }, scan.number_kind);
            (&SCAN, [elem as usize, scan.is_exclusive.into(), scan.is_reversed.into()], node.shape[0])
        }
        Op::TopK(_) => (&TOP_K, [0; 3], node.shape[0]),
        Op::Scatter(_) => {
            (&SCATTER_ADD, [get_combining_elem(ReduceOp::Sum, node.dtype.number_kind()) as usize, 0, 0], 1)
        }
        _ => unreachable!("the graph builder rejects any other primitive of {}", node.dtype),
    };
    let operation_count = match node.op {
        Op::MatMul { .. } => size.saturating_mul(operand_size / node.inputs[0].shape[0] / node.shape[1]),
        _ => size.max(operand_size).saturating_mul(OPERATIONS_PER_ELEMENT),
    };
    let dtypes = [node.dtype].into_iter().chain(operand_dtypes.iter().copied().cycle()).take(FIRST_ATTRIBUTE);
    let params = dtypes.map(|dtype| dtype as usize).chain(attributes).map(|param| param as f64).collect();
    HostOp { function, kernel: function.name, params, rows: row_count, work: operation_count }
}

/// Decodes the parameters that [`create_host_op`] encoded.
struct Call<'a>(&'a HostArgs<'a>);

impl<'a> Call<'a> {
    fn result_dtype(&self) -> DType {
        DType::ALL[self.0.params[0] as usize]
    }

    fn get_attribute(&self, index: usize) -> usize {
        self.0.params[FIRST_ATTRIBUTE + index] as usize
    }

    fn elem(&self) -> Elem {
        Elem::ALL[self.get_attribute(0)]
    }

    /// Returns a function from an index to that element of operand `operand`.
    fn get_reader(&self, operand: usize) -> impl Fn(usize) -> Scalar + 'a {
        let (dtype, bytes) = (DType::ALL[self.0.params[1 + operand] as usize], self.0.input(operand));
        move |index| Scalar::load(dtype, bytes, index)
    }

    /// The shape of the first operand.
    fn operand_dims<const N: usize>(&self) -> [usize; N] {
        self.0.shapes[0][..].try_into().expect("the graph builder checks ranks")
    }

    fn store(&self, result: &mut [u32], index: usize, element: Scalar) {
        element.store(self.result_dtype().compute_dtype(), cast_slice_mut(result), index);
    }

    /// Fills `result`, whose rows are single elements, with `get_element` of each row-major index.
    fn fill_result(&self, result: &mut [u32], get_element: &dyn Fn(usize) -> Scalar) -> Result<()> {
        self.0.rows.clone().enumerate().for_each(|(row, index)| self.store(result, row, get_element(index)));
        Ok(())
    }
}

fn run_map(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (call, shape) = (Call(args), &args.shape[..args.shape.len() - 1]);
    let readers = args.shapes.iter().enumerate().map(|(operand, operand_shape)| {
        let (read, layout) = (call.get_reader(operand), Layout::broadcast(operand_shape, shape));
        let is_broadcast = shape::size(operand_shape) != shape::size(shape);
        move |index| read(if is_broadcast { layout.get_offset(index) } else { index })
    });
    let (readers, elem) = (Vec::from_iter(readers), call.elem());
    call.fill_result(result, &|index| {
        apply_elem(elem, [0, 1, 2].map(|operand| readers.get(operand).map_or(Scalar::Int(0), |read| read(index))))
    })
}

fn run_cast(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let call = Call(args);
    let (read, dtype) = (call.get_reader(0), call.result_dtype());
    // A packed dtype is stored as a wider one here, which would round twice.
    call.fill_result(result, &|index| if dtype.is_packed() { read(index).cast(dtype) } else { read(index) })
}

/// Returns the elements that the element `index` of an `[outer, inner]` reduction of the first operand combines.
fn read_reduced_elements(call: &Call<'_>, index: usize) -> impl Iterator<Item = Scalar> {
    let ([_, len, inner], read) = (call.operand_dims(), call.get_reader(0));
    (0..len).map(move |position| read((index / inner * len + position) * inner + index % inner))
}

fn run_reduce(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let call = Call(args);
    let elem = call.elem();
    call.fill_result(result, &|index| {
        read_reduced_elements(&call, index).reduce(|a, b| apply_elem(elem, [a, b, b])).expect("no operand is empty")
    })
}

fn run_arg_reduce(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let call = Call(args);
    let better = if call.get_attribute(0) == 1 { Ordering::Greater } else { Ordering::Less };
    call.fill_result(result, &|index| {
        let numbers = read_reduced_elements(&call, index).enumerate().filter(|(_, x)| !x.to_f64().is_nan());
        let best = numbers.reduce(|best, next| if next.1.partial_cmp(&best.1) == Some(better) { next } else { best });
        best.map_or(0, |(position, _)| position).into()
    })
}

fn run_scan(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let call = Call(args);
    let ([_, len, inner], read, elem) = (call.operand_dims(), call.get_reader(0), call.elem());
    let [is_exclusive, is_reversed] = [1, 2].map(|index| call.get_attribute(index) == 1);
    let identity = Scalar::from(matches!(elem, Elem::Mul | Elem::IntMul));
    for column in args.rows.start * inner..args.rows.end * inner {
        let mut total = identity;
        for step in 0..len {
            let position = if is_reversed { len - 1 - step } else { step };
            let index = (column / inner * len + position) * inner + column % inner;
            let next = apply_elem(elem, [total, read(index), identity]);
            call.store(result, index - args.rows.start * len * inner, if is_exclusive { total } else { next });
            total = next;
        }
    }
    Ok(())
}

fn run_top_k(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let call = Call(args);
    let ([_, len], read, k) = (call.operand_dims(), call.get_reader(0), args.shape[1]);
    for (row, indices) in args.rows.clone().zip(result.chunks_exact_mut(k)) {
        // Descending order: NaN first, then by value, then by position.
        let mut keys = Vec::from_iter((0..len).map(|position| (!get_sort_key(read(row * len + position)), position)));
        keys.sort_unstable();
        indices.iter_mut().zip(keys).for_each(|(index, (_, position))| *index = position as u32);
    }
    Ok(())
}

/// Maps `element` to an integer with the same order, in which NaN is the largest and both zeros are equal.
fn get_sort_key(element: Scalar) -> i128 {
    match element {
        Scalar::Int(value) => value,
        Scalar::Float(value) if value.is_nan() => i128::MAX,
        Scalar::Float(value) => i128::from(value.abs().to_bits()) * if value < 0.0 { -1 } else { 1 },
    }
}

fn run_scatter_add(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let call = Call(args);
    let ([len, inner], read_update, elem) = (call.operand_dims(), call.get_reader(2), call.elem());
    result.copy_from_slice(args.inputs[0]);
    for (update, &row) in args.inputs[1].iter().enumerate().filter(|&(_, &row)| (row as usize) < len) {
        for column in 0..inner {
            let index = row as usize * inner + column;
            let sum = Scalar::load(call.result_dtype(), cast_slice(result), index);
            call.store(result, index, apply_elem(elem, [sum, read_update(update * inner + column), sum]));
        }
    }
    Ok(())
}

fn run_matmul(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    // Wrapping arithmetic gives the same bits for signed and unsigned integers.
    match Call(args).result_dtype().compute_dtype() {
        DType::Float64 if HAS_WIDE_DTYPES => multiply_matrices(args, result, |sum: f64, a, b| sum + a * b),
        DType::Int64 | DType::Uint64 if HAS_WIDE_DTYPES => {
            multiply_matrices(args, result, |sum: u64, a, b| sum.wrapping_add(a.wrapping_mul(b)))
        }
        _ => multiply_matrices(args, result, |sum: u32, a, b| sum.wrapping_add(a.wrapping_mul(b))),
    }
    Ok(())
}

/// Computes the requested rows of a batched matmul, where `multiply_add(sum, a, b)` is `sum + a * b`.
fn multiply_matrices<T: Pod>(args: &HostArgs<'_>, result: &mut [u32], multiply_add: impl Fn(T, T, T) -> T) {
    let (call, m, n) = (Call(args), args.shape[1], args.shape[2]);
    let k = shape::size(&args.shapes[0][1..]) / m;
    let [a_row_stride, a_k_stride] = if call.get_attribute(0) == 1 { [1, m] } else { [k, 1] };
    let is_b_transposed = call.get_attribute(1) == 1;
    let (a, b): (&[u8], &[u8]) = (args.input(0), args.input(1));
    let load = |bytes: &[u8], index: usize| pod_read_unaligned(&bytes[index * size_of::<T>()..][..size_of::<T>()]);
    let mut sums = vec![T::zeroed(); n];
    for (row, result_row) in args.rows.clone().zip(result.chunks_exact_mut(n * size_of::<T>() / 4)) {
        let [a_start, b_start] = [(0, m), (1, n)].map(|(operand, len)| row / m % args.shapes[operand][0] * len * k);
        sums.fill(T::zeroed());
        for step in 0..k {
            let a_element = load(a, a_start + row % m * a_row_stride + step * a_k_stride);
            if is_b_transposed {
                for (column, sum) in sums.iter_mut().enumerate() {
                    *sum = multiply_add(*sum, a_element, load(b, b_start + column * k + step));
                }
            } else {
                let b_row = b[(b_start + step * n) * size_of::<T>()..].chunks_exact(size_of::<T>());
                for (sum, b_element) in sums.iter_mut().zip(b_row) {
                    *sum = multiply_add(*sum, a_element, pod_read_unaligned(b_element));
                }
            }
        }
        result_row.copy_from_slice(cast_slice(&sums));
    }
}
