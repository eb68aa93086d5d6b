use tenrec::{DType, Device, Element, Result, Tensor, f16};

fn assert_round_trip<T: Element + PartialEq + std::fmt::Debug>(elements: [T; 3]) {
    let tensor = Tensor::from_slice(&elements, &[3]).unwrap();
    assert_eq!(tensor.dtype(), T::DTYPE);
    assert_eq!(tensor.reverse(&[0]).unwrap().to_vec::<T>().unwrap(), Vec::from_iter(elements.into_iter().rev()));
}

#[test]
fn every_number_type_round_trips() {
    macro_rules! check_limits {
        ($($number:ty),*) => { $(assert_round_trip([<$number>::MIN, <$number>::from(true), <$number>::MAX]);)* };
    }
    check_limits!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);
    assert_round_trip([f16::MIN, f16::ONE, f16::MAX]);
}

#[test]
fn untyped_literals_are_float32_and_int32() -> Result<()> {
    let (floats, integers) = (Tensor::new(&[1.0], &[1])?, Tensor::new(&[1], &[1])?);
    let results = [
        Tensor::scalar(1.0)?,
        Tensor::full(1.0, &[2])?,
        (&floats + 6.0)?,
        (2.0 * &floats)?.relu()?,
        (&integers * 0.5)?,
    ];
    assert_eq!(results.map(|result| result.dtype()), [DType::Float32; 5]);
    assert_eq!([(&integers + 1)?.dtype(), floats.greater(0)?.select(1, 0)?.dtype()], [DType::Int32; 2]);
    Ok(())
}

#[test]
fn a_number_takes_the_dtype_of_the_tensor_if_it_fits() -> Result<()> {
    assert_eq!((Tensor::from_slice(&[1.0f64], &[])? + 0.1)?.to_scalar::<f64>()?, 1.1);
    assert_eq!((Tensor::scalar(f16::ONE)? * 0.5)?.to_scalar::<f16>()?, f16::from_f32(0.5));
    assert_eq!((Tensor::scalar(250u8)? + 10)?.to_scalar::<u8>()?, 4);
    assert_eq!((Tensor::scalar(250u8)? + 1000)?.to_scalar::<i32>()?, 1250);
    assert_eq!((Tensor::scalar(1)? + (1i64 << 60))?.to_scalar::<i64>()?, (1 << 60) + 1);
    Ok(())
}

#[test]
fn wide_integers_promote_to_float64() -> Result<()> {
    let x = Tensor::new(&[1i64 << 40, 1], &[2])?;
    assert_eq!(x.mean(&[0], false)?.to_scalar::<f64>()?, 549_755_813_888.5);
    assert_eq!(Device::cpu()?.run("Mean", &[&x], &[])?[0].to_scalar::<f64>()?, 549_755_813_888.5);
    Ok(())
}

#[test]
fn f32_and_i32_read_every_width_of_their_kind() -> Result<()> {
    assert_eq!(Tensor::from_slice(&[0.1f64], &[])?.to_scalar::<f32>()?, 0.1);
    assert_eq!(Tensor::scalar(-7i64)?.to_scalar::<i32>()?, -7);
    assert!(Tensor::scalar(1i64 << 31)?.to_scalar::<i32>().is_err());
    assert!(Tensor::scalar(1)?.to_scalar::<u8>().is_err());
    Ok(())
}
