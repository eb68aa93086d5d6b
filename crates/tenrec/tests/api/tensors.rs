use tenrec::kernel::{Elem, Kernel};
use tenrec::{DType, Device, Error, Padding, Result, Tensor, Window};

fn create_floats(values: &[f32], shape: &[usize]) -> Tensor {
    Tensor::new(values, shape).unwrap()
}

#[test]
fn methods_and_operators_return_the_expected_values() -> Result<()> {
    let x = create_floats(&[1.0, -2.0, 3.0, 4.0], &[2, 2]);
    let (image, ones) = (x.reshape(&[1, 2, 2, 1])?, Tensor::full(1.0, &[2, 2, 1, 1])?);
    let same = Window { padding: Padding::Same, ..Window::default() };
    let top_padding = Window { padding: Padding::Explicit([[1, 0], [0, 0]]), ..Window::default() };
    let cases: Vec<(Result<Tensor>, &[usize], &[f32])> = vec![
        (&x + &x, &[2, 2], &[2.0, -4.0, 6.0, 8.0]),
        (1.0 - &x, &[2, 2], &[0.0, 3.0, -2.0, -3.0]),
        ((&x * 3)? / 2.0, &[2, 2], &[1.5, -3.0, 4.5, 6.0]),
        ((&x % 3).and_then(|y| -y), &[2, 2], &[-1.0, -1.0, 0.0, -1.0]),
        ((!x.greater(2)?)?.select(&x, 0.0), &[2, 2], &[1.0, -2.0, 0.0, 0.0]),
        (x.clip(0.0, 3.5), &[2, 2], &[1.0, 0.0, 3.0, 3.5]),
        (x.leaky_relu(0.5), &[2, 2], &[1.0, -1.0, 3.0, 4.0]),
        (x.sum(&[-1], false), &[2], &[-1.0, 7.0]),
        (x.max(&[0], true), &[1, 2], &[3.0, 4.0]),
        (x.argmin(1), &[2], &[1.0, 0.0]),
        (x.cumprod(0), &[2, 2], &[1.0, -2.0, 3.0, -8.0]),
        (x.zeros_like()?.log_softmax()?.exp(), &[2, 2], &[0.5; 4]),
        (x.top_k(1).map(|[_, indices]| indices), &[2, 1], &[0.0, 1.0]),
        (x.einsum("ij,ij->i", &x), &[2], &[5.0, 25.0]),
        (x.transpose(&[1, 0])?.reverse(&[0])?.slice(&[0, 1], &[-1, 1]), &[2, 1], &[4.0, 3.0]),
        (
            x.expand_dims(0)?.tile(&[1, 1, 2])?.squeeze(&[])?.split(&[3, 1], 1).map(|mut parts| parts.remove(1)),
            &[2, 1],
            &[-2.0, 4.0],
        ),
        (x.unstack(0)?[0].pad(&[[1, 0]], 9.0), &[3], &[9.0, 1.0, -2.0]),
        (x.gather(&Tensor::range(1, 2)?, 1), &[2, 1], &[-2.0, 4.0]),
        (Tensor::range(0, 2)?.one_hot(2), &[2, 2], &[1.0, 0.0, 0.0, 1.0]),
        (Tensor::concat(&[&x, &x], 1)?.mean(&[0], false), &[4], &[2.0, 1.0, 2.0, 1.0]),
        (Tensor::stack(&[&x, &x], -1)?.prod(&[2], false), &[2, 2], &[1.0, 4.0, 9.0, 16.0]),
        (x.cast(DType::Complex64)?.fft()?.real(), &[2, 2], &[-1.0, 3.0, 7.0, -1.0]),
        (image.conv2d(&ones, same), &[1, 2, 2, 1], &[6.0, 2.0, 7.0, 4.0]),
        (image.depthwise_conv2d(&ones, top_padding), &[1, 2, 1, 1], &[-1.0, 6.0]),
        (x.reshape(&[1, 1, 1, 4])?.conv2d(&x.reshape(&[1, 1, 2, 2])?, same), &[1, 1, 1, 2], &[-5.0, 10.0]),
        (image.max_pool([2, 1], Window::default()), &[1, 1, 2, 1], &[3.0, 4.0]),
        (image.avg_pool([1, 2], Window::default()), &[1, 2, 1, 1], &[-0.5, 3.5]),
        (image.resize_bilinear([1, 1]), &[1, 1, 1, 1], &[1.5]),
        (image.resize_nearest([1, 1]), &[1, 1, 1, 1], &[4.0]),
    ];
    for (index, (result, shape, expected)) in cases.into_iter().enumerate() {
        let actual = result?.cast(DType::Float32)?;
        let is_close = actual.to_vec::<f32>()?.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(actual.shape() == shape && is_close, "case {index} is {actual:?} {:?}", actual.to_vec::<f32>()?);
    }
    Ok(())
}

#[test]
fn element_types_round_trip() -> Result<()> {
    assert_eq!(Tensor::new(&[true, false], &[2])?.to_vec::<bool>()?, [true, false]);
    assert_eq!((Tensor::scalar(i32::MAX)? - 1)?.to_scalar::<i32>()?, i32::MAX - 1);
    assert_eq!(Tensor::scalar([1.0, 2.0])?.imag()?.to_scalar::<f32>()?, 2.0);
    assert_eq!(Tensor::full(String::from("é"), &[2])?.to_vec::<String>()?, ["é", "é"]);
    assert!(Tensor::scalar(vec![0xff])?.to_vec::<String>().is_err());
    Ok(())
}

#[test]
fn errors_name_their_cause() {
    let (x, device) = (create_floats(&[1.0, 2.0], &[2]), Device::cpu().unwrap());
    let cases = [
        (Tensor::new(&[1.0], &[2]).err(), "expected 8 bytes for float32[2], got 4"),
        ((&x + create_floats(&[0.0; 3], &[3])).err(), "Add: shapes [2] and [3] do not broadcast"),
        (x.to_vec::<i32>().err(), "cannot read float32[2] as int32"),
        (x.to_scalar::<f32>().err(), "expected a tensor of one element"),
        (Tensor::zeros(&[1 << 20, 1 << 20], DType::Int32).err(), "exceeds the limit"),
        (device.run("Unknown", &[], &[]).err(), "no kernel \"Unknown\""),
        (device.run("Cumsum", &[&x], &[("axes", 0.into())]).err(), "got \"axes\""),
        (device.run("Exp", &[&x, &x], &[]).err(), "got 2 inputs"),
        ("tpu".parse::<Device>().err(), "got \"tpu\""),
    ];
    for (error, expected) in cases {
        assert!(matches!(&error, Some(Error::Compute(cause)) if cause.to_string().contains(expected)), "{error:?}");
    }
}

#[test]
fn a_kernel_is_replaced_on_one_device_only() -> Result<()> {
    let device = Device::cpu_with_threads(1);
    device.register(Kernel::new("Exp", &["x"], &[], |call| call.map(Elem::Neg, &[&*call.input("x")?], DType::Float32)));
    let x = Tensor::scalar(2.0)?;
    assert_eq!(x.to(&device).exp()?.to_scalar::<f32>()?, -2.0);
    assert_eq!(device.run("Exp", &[&x], &[])?[0].to_scalar::<f32>()?, -2.0);
    assert!(x.exp()?.to_scalar::<f32>()? > 7.0);
    device.register(Kernel::new("Sum", &["x"], &["axis", "keepDims"], |call| {
        call.float(call.attr("axis").number()? as f32)
    }));
    assert_eq!(x.to(&device).sum(&[-3], false)?.to_scalar::<f32>()?, -3.0);
    Ok(())
}
