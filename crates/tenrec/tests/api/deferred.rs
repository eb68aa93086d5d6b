//! What is computed at a call, and what is deferred until a read.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tenrec::kernel::{HostArgs, HostFn, HostOp, Kernel};
use tenrec::{Attr, DType, Device, Result, Tensor};

#[test]
fn kernels_with_a_static_output_shape_do_not_compute_their_inputs() -> Result<()> {
    static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
    static COPY: HostFn = HostFn {
        name: "Copy",
        run: |args: &HostArgs<'_>, result: &mut [u32]| {
            CALL_COUNT.fetch_add(1, SeqCst);
            result.copy_from_slice(args.inputs[0]);
            Ok(())
        },
    };
    let device = Device::cpu_with_threads(1);
    device.register(Kernel::new("ExpensiveCopy", &["x"], &[], |call| {
        let (x, op) =
            (call.input("x")?, HostOp { function: &COPY, kernel: "Copy", params: [].into(), rows: 1, work: 1 << 24 });
        call.host(op, &[&x], x.shape(), x.dtype())
    }));
    let (matrix, ones) = (Tensor::new(&[0.0, 0.0, 1.0, 1.0], &[1, 4])?, Tensor::new(&[1], &[1])?);
    let (zeros, scores) = (Tensor::zeros(&[1], DType::Int32)?, Tensor::new(&[1.0], &[1])?);
    type Attrs<'a> = &'a [(&'a str, Attr)];
    // Each case has a kernel, its expensive inputs, the cheap inputs that follow them, and its attributes.
    let cases: [(&str, &[&Tensor], &[&Tensor], Attrs<'_>); 7] = [
        ("GatherV2", &[&matrix, &zeros], &[], &[]),
        ("Bincount", &[&zeros, &scores], &[], &[("size", 2.into())]),
        ("Multinomial", &[&matrix], &[], &[("numSamples", 3.into()), ("seed", 1.into())]),
        ("BroadcastArgs", &[&ones, &ones], &[], &[]),
        ("SparseReshape", &[&zeros.reshape(&[1, 1])?, &ones, &ones], &[], &[]),
        ("SparseSegmentMean", &[&matrix, &zeros], &[&zeros], &[]),
        (
            "NonMaxSuppressionV4",
            &[&matrix, &scores],
            &[],
            &[("maxOutputSize", 3.into()), ("padToMaxOutputSize", true.into())],
        ),
    ];
    for (name, expensive_inputs, cheap_inputs, attrs) in cases {
        CALL_COUNT.store(0, SeqCst);
        let copy = |input: &&Tensor| Ok(device.run("ExpensiveCopy", &[input], &[])?.remove(0));
        let copies = expensive_inputs.iter().map(copy).collect::<Result<Vec<_>>>()?;
        let outputs = device.run(name, &Vec::from_iter(copies.iter().chain(cheap_inputs.iter().copied())), attrs)?;
        assert_eq!(CALL_COUNT.load(SeqCst), 0, "{name}");
        let expected = device.run(name, &[expensive_inputs, cheap_inputs].concat(), attrs)?;
        for (output, expected) in outputs.iter().zip(expected) {
            assert!(output.equal(expected)?.to_vec::<bool>()?.iter().all(|&is_equal| is_equal), "{name}");
        }
        assert!(CALL_COUNT.load(SeqCst) > 0, "{name}");
    }
    Ok(())
}

#[test]
fn slices_at_run_time_offsets_are_clamped_and_leave_their_base_unchanged() -> Result<()> {
    let (base, update) = (Tensor::range(0, 4)?, Tensor::new(&[8, 9], &[2])?);
    assert_eq!(base.update_slice(&update, 0, 1)?.to_vec::<i32>()?, [0, 8, 9, 3]);
    assert_eq!(base.update_slice(&update, -1, 1i64 << 32)?.to_vec::<i32>()?, [0, 1, 8, 9]);
    assert_eq!(base.dynamic_slice(0, base.sum(&[0], false)?, 2)?.to_vec::<i32>()?, [2, 3]);
    assert_eq!(base.dynamic_slice(0, -5, 2)?.to_vec::<i32>()?, [0, 1]);
    Ok(())
}

#[test]
fn dropping_large_inputs_computes_the_results_that_hold_them() -> Result<()> {
    static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
    static FIRST: HostFn = HostFn {
        name: "First",
        run: |args: &HostArgs<'_>, result: &mut [u32]| {
            CALL_COUNT.fetch_add(1, SeqCst);
            result[0] = args.inputs[0][0];
            Ok(())
        },
    };
    let device = Device::cpu_with_threads(1);
    device.register(Kernel::new("First", &["x"], &[], |call| {
        let op = HostOp { function: &FIRST, kernel: "First", params: [].into(), rows: 1, work: 1 };
        call.host(op, &[&*call.input("x")?], &[], DType::Int32)
    }));
    let input = Tensor::new(&vec![7; 1 << 26], &[1 << 26])?.to(&device);
    let unread = device.run("First", &[&input], &[])?.remove(0);
    let _pending = (&unread + 1)?;
    assert_eq!(CALL_COUNT.load(SeqCst), 0);
    drop(input);
    let result = (&unread + 2)?;
    assert_eq!(CALL_COUNT.load(SeqCst), 1);
    assert_eq!(result.to_scalar::<i32>()?, 9);
    Ok(())
}
