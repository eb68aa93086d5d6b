//! The shaders for 8-bit and 16-bit dtypes and for slice updates. Their storage must equal the CPU's, padding included.

use crate::support::{create_shared_engine, profile_steps};
use fastrand::Rng;
use std::sync::Arc;
use tenrec_core::{DType, Elem, Result};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};

const PACKED_DTYPES: [DType; 6] = [DType::Bool, DType::Int8, DType::Uint8, DType::Int16, DType::Uint16, DType::Float16];

/// Asserts that `build` has the same storage on the GPU as on the CPU and takes no host step. Returns the GPU's steps.
#[track_caller]
fn assert_matches_cpu(case: impl std::fmt::Debug, build: impl Fn(&Engine) -> Result<Value>) -> Vec<String> {
    let (cpu, gpu) = (Engine::new(Arc::new(Cpu::new())), create_shared_engine());
    let expected = cpu.read(&build(&cpu).unwrap()).unwrap();
    let (actual, step_names) = profile_steps(&gpu, || build(&gpu).unwrap());
    assert_eq!(actual.len(), expected.len(), "{case:?}");
    for (index, (actual, expected)) in actual.iter().zip(expected.iter()).enumerate() {
        assert!(actual == expected, "{case:?}: expected {expected:#x} at u32 {index}, got {actual:#x}");
    }
    assert!(
        !step_names.is_empty() && step_names.iter().all(|name| name.starts_with("gpu: ")),
        "{case:?}: {step_names:?}"
    );
    step_names
}

/// Creates a tensor with random bits. A bool is 0 or 1.
fn create_random(engine: &Engine, seed: u64, shape: &[usize], dtype: DType) -> Result<Value> {
    let (mut rng, max_byte) = (Rng::with_seed(seed), if dtype == DType::Bool { 1 } else { u8::MAX });
    let size_bytes = shape.iter().product::<usize>() * dtype.size_bytes();
    engine.from_slice(&Vec::from_iter((0..size_bytes).map(|_| rng.u8(..=max_byte))), shape, dtype)
}

#[test]
fn packs_and_unpacks_every_length() {
    for dtype in PACKED_DTYPES {
        let wide_dtype = dtype.compute_dtype();
        for len in (1..=33).chain([4099, 70_001]) {
            assert_matches_cpu(("pack", dtype, len), |e| {
                e.cast(&create_random(e, len as u64, &[len], wide_dtype)?, dtype)
            });
            assert_matches_cpu(("unpack", dtype, len), |e| {
                e.cast(&create_random(e, len as u64, &[len], dtype)?, wide_dtype)
            });
        }
    }
}

#[test]
fn decodes_every_float16() {
    let bits = Vec::from_iter(0..=u16::MAX);
    assert_matches_cpu("decode", |e| e.cast(&e.from_slice(&bits, &[bits.len()], DType::Float16)?, DType::Float32));
}

#[test]
fn rounds_to_the_nearest_even_float16() {
    // Every sign, exponent and float16 significand, with the other 13 bits at, and on both sides of, 0 and the tie.
    let bits = Vec::from_iter(
        (0..1u32 << 19).flat_map(|high| [0, 1, 0xfff, 0x1000, 0x1001, 0x1fff].map(|low| high << 13 | low)),
    );
    let encode = |e: &Engine| e.cast(&e.from_slice(&bits, &[bits.len()], DType::Float32)?, DType::Float16);
    assert_matches_cpu("encode", encode);
    assert_matches_cpu("round trip", |e| e.cast(&encode(e)?, DType::Float32));
}

#[test]
fn moves_packed_elements_at_any_alignment() {
    for (seed, dtype) in (0..).zip(PACKED_DTYPES.repeat(4)) {
        let mut rng = Rng::with_seed(seed);
        let shape = [rng.usize(2..90), rng.usize(2..90)];
        let create_input = |e: &Engine| create_random(e, seed, &shape, dtype);
        assert_matches_cpu(("transpose", dtype, shape), |e| e.transpose(&create_input(e)?, &[1, 0]));
        assert_matches_cpu(("slice", dtype, shape), |e| e.view(&create_input(e)?, shape[1] + 1, &[shape[1] - 1], &[1]));
    }
}

#[test]
fn fuses_comparisons_and_masks_into_one_dispatch() {
    let shape = [101, 99];
    let create_floats = |e: &Engine, seed| create_random(e, seed, &shape, DType::Float32);
    let is_finite = assert_matches_cpu("isFinite", |e| e.map(Elem::IsFinite, &[&create_floats(e, 0)?], DType::Bool));
    assert_eq!(is_finite, ["gpu: IsFinite"]);
    let conjunction = assert_matches_cpu("and", |e| {
        let is_less = e.map(Elem::Less, &[&create_floats(e, 0)?, &create_floats(e, 1)?], DType::Bool)?;
        e.map(Elem::IntAnd, &[&is_less, &create_random(e, 2, &shape, DType::Bool)?], DType::Bool)
    });
    assert_eq!(conjunction, ["gpu: Less IntAnd"]);
    // The mask has two consumers, and each broadcasts it.
    let selection = assert_matches_cpu("select", |e| {
        let (mask, x) = (create_random(e, 2, &[99], DType::Bool)?, create_floats(e, 0)?);
        let selected = e.map(Elem::Select, &[&mask, &x, &create_floats(e, 1)?], DType::Float32)?;
        e.map(
            Elem::Select,
            &[&mask.reshape(&[99, 1])?, &e.transpose(&selected, &[1, 0])?, &e.float(0.0)?],
            DType::Float32,
        )
    });
    assert_eq!(selection.len(), 1, "{selection:?}");
}

#[test]
fn wraps_or_rounds_after_each_op_within_one_dispatch() {
    for dtype in &PACKED_DTYPES[1..] {
        let [multiply, add] = if dtype.is_float() { [Elem::Mul, Elem::Add] } else { [Elem::IntMul, Elem::IntAdd] };
        let elements = Vec::from_iter((0..9999).map(|index| index as f32 / 77.0));
        let step_names = assert_matches_cpu(dtype, |e| {
            let x = e.cast(&e.from_slice(&elements, &[elements.len()], DType::Float32)?, *dtype)?;
            let square = e.map(multiply, &[&x, &x], *dtype)?;
            let fourth_power = e.map(multiply, &[&square, &square], *dtype)?;
            let sum = e.map(add, &[&fourth_power, &e.scalar(3, *dtype)?], *dtype)?;
            e.cast(&sum, dtype.compute_dtype())
        });
        assert_eq!(step_names.len(), 1, "{dtype}: {step_names:?}");
    }
}

#[test]
fn updates_slices_at_clamped_offsets() {
    for (seed, dtype) in (0..).zip([DType::Float32, DType::Int64, DType::Bool, DType::Float16].repeat(12)) {
        let mut rng = Rng::with_seed(seed);
        let [outer, len, inner] = [rng.usize(1..4), rng.usize(2..40), rng.choice([1, 3, 4, 8, 50]).unwrap()];
        let (count, near_offset) = (rng.usize(1..len), rng.i32(-3..len as i32 + 3));
        let offset = rng.choice([near_offset, near_offset, i32::MIN + 1, i32::MAX]).unwrap();
        assert_matches_cpu((dtype, outer, len, inner, count, offset), |e| {
            // The offset is a uniform for half of the cases of each dtype, and is computed on the device otherwise.
            let offset =
                if seed % 8 < 4 { e.int(offset)? } else { e.map(Elem::IntNeg, &[&e.int(-offset)?], DType::Int32)? };
            let base = create_random(e, seed, &[outer, len, inner], dtype)?;
            e.update_slice(&base, &create_random(e, !seed, &[outer, count, inner], dtype)?, 1, &offset)
        });
    }
}

#[test]
fn fuses_a_slice_update_with_its_producers_and_its_consumer() {
    let step_names = assert_matches_cpu("fused", |e| {
        let create_negated =
            |shape: &[usize]| e.map(Elem::IntNeg, &[&create_random(e, 0, shape, DType::Int32)?], DType::Int32);
        let updated = e.update_slice(&create_negated(&[200, 64])?, &create_negated(&[3, 64])?, 0, &e.int(7)?)?;
        e.map(Elem::IntAbs, &[&updated], DType::Int32)
    });
    assert_eq!(step_names, ["gpu: IntNeg, IntNeg, UpdateSlice, IntAbs"]);
}
