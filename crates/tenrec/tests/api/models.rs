use crate::support::{create_test_directory, get_saved_model_path};
use tenrec::kernel::{Elem, Kernel};
use tenrec::{DType, Device, Error, LoadOptions, Model, Result, Tensor};

fn load_signature(name: &str) -> Result<Model> {
    Model::load_with(
        get_saved_model_path("ops"),
        &Device::cpu()?,
        &LoadOptions { signature: name.into(), ..LoadOptions::default() },
    )
}

#[test]
fn threads_share_a_model_and_a_tensor() -> Result<()> {
    let (model, reference) =
        (Model::load(get_saved_model_path("recurrent"))?, Model::load(get_saved_model_path("recurrent"))?);
    let ids = (Tensor::range(0, 6)? + 1)?;
    let run = |model: &Model, len: isize| model.run(&[&ids.slice(&[0], &[len])?.expand_dims(0)?])?[0].to_vec::<f32>();
    let expected = (1..=6).map(|len| run(&reference, len)).collect::<Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let (run, model, expected) = (&run, &model, &expected);
            let lens = (0..60).map(move |round| (round + thread) % 6);
            scope.spawn(move || lens.for_each(|len| assert_eq!(run(model, len as isize + 1).unwrap(), expected[len])));
        }
    });
    Ok(())
}

#[test]
fn threads_lose_no_change_to_a_variable() -> Result<()> {
    let (model, one) = (load_signature("add")?, Tensor::scalar(1)?);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| _ = model.run(&[&one]).unwrap())))
    });
    assert_eq!(model.run(&[&one])?[0].to_scalar::<i32>()?, 10 + 201);
    Ok(())
}

#[test]
fn a_loop_over_shapes_is_replayed_as_one_plan() -> Result<()> {
    let model = load_signature("scan")?;
    let get_max = |value: f32| model.run(&[&Tensor::full(value, &[3, 4])?])?[0].max(&[0, 1], false)?.to_scalar::<f32>();
    assert!(get_max(0.5)? < get_max(1.0)?);
    assert!(model.get_replay_fallback().is_none());
    Ok(())
}

#[test]
fn wide_npy_files_run_on_32_bit_models() -> Result<()> {
    let path = create_test_directory("wide").join("x.npy");
    let cases = [
        ("classifier", Tensor::full(0.5, &[1, 8, 8, 2])?, DType::Float64),
        ("attention", Tensor::full(1, &[1, 3])?, DType::Int64),
    ];
    for (name, input, wide_dtype) in cases {
        let model = Model::load(get_saved_model_path(name))?;
        input.cast(wide_dtype)?.write_npy(&path)?;
        let run_model = |input: &Tensor| model.run(&[input])?[0].to_vec::<f32>();
        assert_eq!(run_model(&Tensor::read_npy(&path)?)?, run_model(&input)?);
    }
    Ok(())
}

#[test]
fn a_registered_kernel_implements_an_unknown_op() -> Result<()> {
    let (path, device) = (create_test_directory("custom").join("model.json"), Device::cpu_with_threads(1));
    let nodes = r#"[{"name": "x", "op": "Placeholder"}, {"name": "y", "op": "Scale", "input": ["x"], "attr": {"by": {"f": 3}}}]"#;
    std::fs::write(&path, format!(r#"{{"modelTopology": {{"node": {nodes}}}}}"#)).unwrap();
    let load = || Model::load_with(&path, &device, &LoadOptions::default());
    assert!(matches!(load(), Err(Error::Unsupported(names)) if names == ["Scale"]));
    device.register(Kernel::new("Scale", &["x"], &["by"], |call| {
        call.map(
            Elem::Mul,
            &[&call.input("x")?.float()?, &call.float(call.attr("by").number()? as f32)?],
            DType::Float32,
        )
    }));
    assert_eq!(load()?.run_named(&[("x", &Tensor::scalar(2.0)?)])?["y"].to_scalar::<f32>()?, 6.0);
    Ok(())
}

#[test]
fn errors_have_typed_variants() -> Result<()> {
    let (model, n) = (load_signature("collatz")?, Tensor::scalar(3)?);
    assert!(matches!(Model::load(get_saved_model_path("absent")), Err(Error::Io { .. })));
    assert!(matches!(load_signature("absent"), Err(Error::File { .. })));
    assert!(matches!(model.run(&[]), Err(Error::Input(_))));
    assert!(matches!(model.run(&[&Tensor::scalar(3.0)?]), Err(Error::Input(_))));
    assert!(matches!(model.run_named(&[("n", &n), ("m", &n)]), Err(Error::Input(_))));
    let out_of_range_ids = Tensor::full(99, &[1, 2])?;
    assert!(matches!(
        Model::load(get_saved_model_path("attention"))?.run(&[&out_of_range_ids]),
        Err(Error::Compute(_))
    ));
    Ok(())
}
