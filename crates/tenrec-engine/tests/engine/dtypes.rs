//! Compares each primitive, for every real dtype, with a loop over exact scalars.

use crate::support::{create_engine, create_floats, create_tensor, read_floats, read_scalars};
use fastrand::Rng;
use tenrec_core::{ArgReduceOp, DType, Elem, NumberKind, PoolOp, ReduceOp, Scalar, Scan, ScatterReduction};
use tenrec_core::{Window, WindowAxis, shape};
use tenrec_engine::{Engine, Value};

/// A value with its expected elements.
struct Tensor {
    value: Value,
    elements: Vec<Scalar>,
}

struct Case {
    engine: Engine,
    rng: Rng,
    dtype: DType,
}

/// Returns several seeded cases for each real dtype that satisfies `is_selected`.
fn create_cases(is_selected: impl Fn(DType) -> bool) -> impl Iterator<Item = Case> {
    let dtypes = DType::ALL.iter().copied().filter(move |&dtype| dtype.is_real() && is_selected(dtype));
    dtypes.flat_map(|dtype| (0..6).map(move |seed| Case { engine: create_engine(), rng: Rng::with_seed(seed), dtype }))
}

impl Case {
    /// Integers use all their bits. Floats are small multiples of a power of two, so that their sums are exact, and a
    /// float64 has bits that a float32 would lose.
    fn create_random(&mut self, shape: &[usize]) -> Tensor {
        let mut create_element = || match self.dtype {
            DType::Bool => Scalar::from(self.rng.bool()),
            DType::Float64 => Scalar::Float(f64::from(self.rng.i32(-4..=4)) * (1.0 + 0.5f64.powi(20))),
            dtype if dtype.is_float() => Scalar::Float(f64::from(self.rng.i32(-4..=4)) / 2.0),
            dtype => Scalar::from(self.rng.u64(..)).cast(dtype),
        };
        let elements = Vec::from_iter((0..shape::size(shape)).map(|_| create_element()));
        Tensor { value: create_tensor(&self.engine, &elements, shape, self.dtype), elements }
    }

    fn create_dims<const N: usize>(&mut self) -> [usize; N] {
        [0; N].map(|_| self.rng.usize(1..=9))
    }

    fn create_indices(&mut self, count: usize, len: usize, shape: &[usize]) -> (Value, Vec<usize>) {
        let indices = Vec::from_iter((0..count).map(|_| self.rng.i32(0..len as i32)));
        let value = self.engine.from_slice(&indices, shape, DType::Int32).unwrap();
        (value, indices.into_iter().map(|index| index as usize).collect())
    }

    #[track_caller]
    fn assert_elements(&self, value: tenrec_core::Result<Value>, get_expected: impl Fn(usize) -> Scalar) {
        let value = value.unwrap();
        let expected = Vec::from_iter((0..value.size()).map(|index| get_expected(index).cast(value.dtype())));
        assert_eq!(read_scalars(&self.engine, &value), expected, "{value:?} from {}", self.dtype);
    }

    fn select(&self, float: Elem, int: Elem) -> Elem {
        if self.dtype.is_float() { float } else { int }
    }
}

fn add(a: Scalar, b: Scalar) -> Scalar {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_add(b)),
        _ => Scalar::Float(a.to_f64() + b.to_f64()),
    }
}

fn multiply(a: Scalar, b: Scalar) -> Scalar {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_mul(b)),
        _ => Scalar::Float(a.to_f64() * b.to_f64()),
    }
}

fn sum(elements: impl Iterator<Item = Scalar>) -> Scalar {
    elements.fold(Scalar::Int(0), add)
}

#[test]
fn casts_between_all_real_dtypes() {
    for mut case in create_cases(|_| true) {
        let len = case.rng.usize(1..200);
        let x = case.create_random(&[len]);
        for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_real()) {
            case.assert_elements(case.engine.cast(&x.value, dtype), |index| x.elements[index]);
        }
    }
}

#[test]
fn wraps_or_rounds_each_result_of_a_chain() {
    for mut case in create_cases(|dtype| dtype != DType::Bool) {
        let ([rows, columns], dtype) = (case.create_dims(), case.dtype);
        let (x, y) = (case.create_random(&[rows, columns]), case.create_random(&[columns]));
        let product = case.engine.map(case.select(Elem::Mul, Elem::IntMul), &[&x.value, &y.value], dtype).unwrap();
        let is_less = case.engine.map(case.select(Elem::Less, Elem::IntLess), &[&product, &x.value], DType::Bool);
        case.assert_elements(case.engine.map(Elem::Select, &[&is_less.unwrap(), &product, &x.value], dtype), |index| {
            let product = multiply(x.elements[index], y.elements[index % columns]).cast(dtype);
            if product < x.elements[index] { product } else { x.elements[index] }
        });
    }
}

#[test]
fn moves_elements_at_static_positions() {
    for mut case in create_cases(|_| true) {
        let [rows, columns] = case.create_dims();
        let (x, fill) = (case.create_random(&[rows, columns]), case.create_random(&[]).elements[0]);
        let get = |row: usize, column: usize| x.elements[row * columns + column];
        case.assert_elements(case.engine.transpose(&x.value, &[1, 0]), |index| get(index % rows, index / rows));
        let last_row = case.engine.view(&x.value, (rows - 1) * columns, &[columns], &[1]);
        case.assert_elements(last_row, |index| get(rows - 1, index));
        let doubled = case.engine.concat(&[x.value.clone(), x.value.clone()], 1);
        case.assert_elements(doubled, |index| get(index / (2 * columns), index % columns));
        case.assert_elements(case.engine.pad(&x.value, &[[1, 0], [0, 2]], fill), |index| {
            let (row, column) = (index / (columns + 2), index % (columns + 2));
            if row == 0 || column >= columns { fill } else { get(row - 1, column) }
        });
    }
}

#[test]
fn moves_elements_at_run_time_positions() {
    for mut case in create_cases(|_| true) {
        let ([len, count], inner) = (case.create_dims(), [1, 3, 4, 8][case.rng.usize(..4)]);
        let (x, updates) = (case.create_random(&[len, inner]), case.create_random(&[count, inner]));
        let (indices, rows) = case.create_indices(count, len, &[count]);
        let engine = &case.engine;
        let gathered =
            engine.gather(&x.value.reshape(&[1, 1, len, inner]).unwrap(), &indices.reshape(&[1, count]).unwrap());
        case.assert_elements(gathered, |index| x.elements[rows[index / inner] * inner + index % inner]);
        case.assert_elements(engine.scatter(ScatterReduction::Replace, &x.value, &indices, &updates.value), |index| {
            let update = rows.iter().rposition(|&row| row == index / inner);
            update.map_or(x.elements[index], |update| updates.elements[update * inner + index % inner])
        });
        let (count, offset) = (count.min(len), case.rng.i32(-2..12));
        let (start, offset) = ((offset.max(0) as usize).min(len - count) * inner, engine.int(offset).unwrap());
        case.assert_elements(engine.dynamic_slice(&x.value, 0, &offset, count), |index| x.elements[start + index]);
        let update = engine.view(&updates.value, 0, &[count, inner], &[inner as isize, 1]).unwrap();
        case.assert_elements(engine.update_slice(&x.value, &update, 0, &offset), |index| {
            if (start..start + count * inner).contains(&index) {
                updates.elements[index - start]
            } else {
                x.elements[index]
            }
        });
    }
}

#[test]
fn reduces_scans_and_ranks() {
    for mut case in create_cases(|dtype| dtype != DType::Bool) {
        let [outer, len, inner] = case.create_dims();
        let (x, engine) = (case.create_random(&[outer, len, inner]), &case.engine);
        let get_column = |index: usize| {
            Vec::from_iter((0..len).map(|i| x.elements[(index / inner * len + i) * inner + index % inner]))
        };
        let find_maximum =
            |column: &[Scalar]| (0..len).fold(0, |best, i| if column[i] > column[best] { i } else { best });
        case.assert_elements(engine.reduce(ReduceOp::Sum, &x.value), |index| sum(get_column(index).into_iter()));
        case.assert_elements(engine.reduce(ReduceOp::Max, &x.value), |index| {
            get_column(index)[find_maximum(&get_column(index))]
        });
        case.assert_elements(engine.arg_reduce(ArgReduceOp::Max, &x.value), |index| {
            find_maximum(&get_column(index)).into()
        });
        let scan = Scan { is_product: false, number_kind: NumberKind::Int, is_exclusive: true, is_reversed: true };
        case.assert_elements(engine.scan(scan, &x.value), |index| {
            sum(get_column(index / (len * inner) * inner + index % inner).into_iter().skip(index / inner % len + 1))
        });
        let mut positions = Vec::from_iter(0..x.elements.len());
        positions.sort_by(|&a, &b| x.elements[b].partial_cmp(&x.elements[a]).unwrap());
        let row = x.value.reshape(&[1, positions.len()]).unwrap();
        case.assert_elements(engine.top_k(&row, len), |index| positions[index].into());
    }
}

#[test]
fn multiplies_matrices_and_scatters_sums() {
    for mut case in create_cases(|dtype| dtype != DType::Bool) {
        let ([m, k, n], transposed) = (case.create_dims(), [case.rng.bool(), case.rng.bool()]);
        let a = case.create_random(&if transposed[0] { [2, k, m] } else { [2, m, k] });
        let b = case.create_random(&if transposed[1] { [1, n, k] } else { [1, k, n] });
        case.assert_elements(case.engine.matmul(&a.value, &b.value, transposed), |index| {
            let (batch, row, column) = (index / (m * n), index / n % m, index % n);
            sum((0..k).map(|step| {
                let a_index = batch * m * k + if transposed[0] { step * m + row } else { row * k + step };
                multiply(
                    a.elements[a_index],
                    b.elements[if transposed[1] { column * k + step } else { step * n + column }],
                )
            }))
        });
        let (base, updates) = (case.create_random(&[m, n]), case.create_random(&[k, n]));
        let ((indices, rows), reduction) =
            (case.create_indices(k, m, &[k]), ScatterReduction::Add(case.dtype.number_kind()));
        case.assert_elements(case.engine.scatter(reduction, &base.value, &indices, &updates.value), |index| {
            let matching = (0..k).filter(|&update| rows[update] == index / n);
            add(base.elements[index], sum(matching.map(|update| updates.elements[update * n + index % n])))
        });
    }
}

#[test]
fn convolves_and_pools_without_narrowing() {
    for mut case in create_cases(|dtype| matches!(dtype, DType::Float64 | DType::Int64 | DType::Float16)) {
        let [len, channels] = case.create_dims();
        let (x, filter) = (case.create_random(&[1, 1, len, channels]), case.create_random(&[1, 3, channels]));
        let window = Window { y: WindowAxis::POINTWISE, x: WindowAxis { size: 3, pad: 1, ..WindowAxis::POINTWISE } };
        let get_taps = |pixel: usize| (0..3).filter(move |tap| (1..=len).contains(&(pixel + tap)));
        let get_input = |pixel: usize, tap: usize, channel: usize| x.elements[(pixel + tap - 1) * channels + channel];
        let convolve = |pixel, channel| {
            sum(get_taps(pixel)
                .map(|tap| multiply(get_input(pixel, tap, channel), filter.elements[tap * channels + channel])))
        };
        let depthwise = case.engine.depthwise(&x.value, &filter.value, window, [1, len]);
        case.assert_elements(depthwise, |index| convolve(index / channels, index % channels));
        let conv = case.engine.conv(&x.value, &filter.value.reshape(&[1, 3, channels, 1]).unwrap(), window, [1, len]);
        case.assert_elements(conv, |pixel| sum((0..channels).map(|channel| convolve(pixel, channel))));
        if case.dtype.is_float() {
            case.assert_elements(case.engine.pool(PoolOp::Max, &x.value, window, [1, len]), |index| {
                let inputs = get_taps(index / channels).map(|tap| get_input(index / channels, tap, index % channels));
                inputs.map(Scalar::to_f64).fold(f64::NEG_INFINITY, f64::max).into()
            });
        }
    }
}

/// The float64 and int64 loops must agree with the CPU's 32-bit kernels, including on NaN, infinities and zero.
#[test]
fn wide_elementwise_functions_agree_with_the_32_bit_ones() {
    let engine = create_engine();
    let floats = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.5, -0.75, 2.5, -3.0, 7.0].map(Scalar::from);
    let ints = [0, 1, -1, 2, -3, 5, -7, 6, 9].map(Scalar::from);
    for &elem in Elem::ALL
        .iter()
        .filter(|elem| !elem.is_composite() && !matches!(elem, Elem::ToInt | Elem::IntToFloat | Elem::Select))
    {
        let name = format!("{elem:?}");
        let (elements, dtypes) = if name.starts_with("Int") {
            (ints, [DType::Int32, DType::Int64])
        } else {
            (floats, [DType::Float32, DType::Float64])
        };
        let is_predicate = name.starts_with("Is") || name.contains("Equal") || name.contains("Less");
        let [narrow, wide] = dtypes.map(|dtype| {
            let shapes = [&[9][..], &[9, 1], &[9, 1, 1]];
            let args = Vec::from_iter(
                shapes[..elem.arity()].iter().map(|shape| create_tensor(&engine, &elements, shape, dtype)),
            );
            let result = engine.map(elem, &Vec::from_iter(&args), if is_predicate { DType::Bool } else { dtype });
            read_scalars(&engine, &result.unwrap())
        });
        for (index, (narrow, wide)) in narrow.iter().zip(wide).map(|(a, b)| (a.to_f64(), b.to_f64())).enumerate() {
            let is_close =
                narrow == wide || (narrow - wide).abs() <= 1e-5 * wide.abs() || (narrow.is_nan() && wide.is_nan());
            assert!(is_close, "{name} at {index}: {narrow} in 32 bits, {wide} in 64");
        }
    }
}

#[test]
fn moves_complex_numbers_whole() {
    let engine = create_engine();
    let z =
        engine.complex(&create_floats(&engine, &[1.0, 2.0, 3.0]), &create_floats(&engine, &[4.0, 5.0, 6.0])).unwrap();
    let reversed = engine.pad(&engine.view(&z, 2, &[3], &[-1]).unwrap(), &[[0, 1]], 9).unwrap();
    assert_eq!(read_floats(&engine, &reversed), [3.0, 6.0, 2.0, 5.0, 1.0, 4.0, 9.0, 0.0]);
    assert_eq!(read_floats(&engine, &engine.imag(&reversed).unwrap()), [6.0, 5.0, 4.0, 0.0]);
}
