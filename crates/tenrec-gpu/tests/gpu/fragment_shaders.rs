//! Validates the fragment shader of each primitive with naga, and translates it to GLSL for WebGL2. No shader is executed.

use crate::test_driver::TestDriver;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use tenrec_core::{
    ArgReduceOp, DType, Elem, Error, NumberKind, PoolOp, ReduceOp, Resize, Result, Scan, Window, WindowAxis,
};
use tenrec_engine::{Engine, Value};
use tenrec_gpu::{ShaderStage, translate_to_glsl};

fn create_zeros(engine: &Engine, shape: &[usize], dtype: DType) -> Result<Value> {
    engine.from_slice(&vec![0u8; shape.iter().product::<usize>() * dtype.size_bytes()], shape, dtype)
}

/// Evaluates each result of `build` alone, and checks every shader that they compile.
fn assert_shaders_translate(build: impl Fn(&Engine) -> Result<Vec<Value>>) {
    let (engine, state) = TestDriver::create_engine(None, ShaderStage::Fragment, 1 << 26);
    for value in build(&engine).unwrap() {
        assert!(engine.evaluate(&value).unwrap().device_buffer().is_some(), "{value:?} was computed on the host");
    }
    for source in state.lock().unwrap().pipeline_sources.values() {
        let module =
            naga::front::wgsl::parse_str(source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
        let validation = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
        validation.unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
        let glsl = translate_to_glsl(source).unwrap();
        // naga translates a `select` with a vector condition to `mix`, which GLSL ES 3.00 has only for floats.
        assert!(glsl.starts_with("#version 300 es") && !glsl.contains("mix("), "{glsl}");
    }
}

#[test]
fn elementwise_functions_translate() {
    assert_shaders_translate(|e| {
        let x = create_zeros(e, &[9], DType::Float32)?;
        Elem::ALL
            .iter()
            .filter(|elem| !elem.is_composite())
            .map(|&elem| e.map(elem, &[&x; 3][..elem.arity()], DType::Float32))
            .collect()
    });
}

#[test]
fn packed_dtypes_translate() {
    for dtype in DType::ALL.iter().copied().filter(|dtype| dtype.is_packed()) {
        assert_shaders_translate(|e| {
            let (packed, wide_dtype) = (create_zeros(e, &[5, 7], dtype)?, dtype.compute_dtype());
            let narrow = || e.cast(&create_zeros(e, &[35], wide_dtype)?, dtype);
            Ok(vec![
                narrow()?,
                e.cast(&narrow()?, wide_dtype)?,
                e.cast(&packed, wide_dtype)?,
                e.transpose(&packed, &[1, 0])?,
            ])
        });
    }
}

#[test]
fn movements_reductions_and_matmuls_translate() {
    for inner in [7, 8] {
        assert_shaders_translate(|e| {
            let (x, rows) =
                (create_zeros(e, &[2, 300, inner], DType::Float32)?, create_zeros(e, &[2, 300], DType::Float32)?);
            Ok(vec![
                e.concat(&[x.clone(), x.clone()], 2)?,
                e.pad(&x, &[[0, 0], [1, 2], [0, 0]], 0.0)?,
                e.update_slice(&x, &create_zeros(e, &[2, 3, inner], DType::Float32)?, 1, &e.int(1)?)?,
                e.dynamic_slice(&x, 1, &e.int(1)?, 3)?,
                e.reduce(ReduceOp::Sum, &x)?,
                e.arg_reduce(ArgReduceOp::Min, &x)?,
                e.softmax(&rows)?,
                e.top_k(&rows, 2)?,
                e.top_k(&rows, 50)?,
                e.scan(
                    Scan { is_product: false, number_kind: NumberKind::Float, is_exclusive: true, is_reversed: true },
                    &x,
                )?,
                e.fft(&create_zeros(e, &[2, 67 * inner, 2], DType::Float32)?, false)?,
                e.matmul(&x, &x, [true, false])?,
                e.matmul(&x, &x, [false, true])?,
                e.matmul(&x, &create_zeros(e, &[1, inner, inner], DType::Float32)?, [false, false])?,
            ])
        });
    }
}

#[test]
fn window_primitives_translate() {
    let axis = WindowAxis { size: 3, pad: 1, ..WindowAxis::POINTWISE };
    let (window, size) = (Window { y: axis, x: axis }, [6, 6]);
    for channels in [3, 4] {
        assert_shaders_translate(|e| {
            let x = create_zeros(e, &[1, 6, 6, channels], DType::Float32)?;
            let resize = |bilinear, align_corners| {
                e.resize(Resize { bilinear, align_corners, half_pixel_centers: false }, &x, [9, 9])
            };
            Ok(vec![
                e.conv(&x, &create_zeros(e, &[3, 3, channels, channels], DType::Float32)?, window, size)?,
                e.depthwise(&x, &create_zeros(e, &[3, 3, channels], DType::Float32)?, window, size)?,
                e.conv_filter_grad(&x, &x, window)?,
                e.depthwise_filter_grad(&x, &x, window)?,
                e.pool(PoolOp::Max, &x, window, size)?,
                e.pool(PoolOp::Average, &x, window, size)?,
                e.max_pool_grad(&x, &x, window)?,
                resize(true, false)?,
                resize(false, false)?,
                resize(false, true)?,
            ])
        });
    }
}

#[test]
fn an_invalid_shader_is_an_internal_error() {
    assert!(matches!(translate_to_glsl("fn main( {"), Err(Error::Internal(_))));
}
