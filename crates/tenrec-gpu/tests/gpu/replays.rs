//! What a repeated run creates and submits, and the reads and the profiles of runs.

use crate::support::create_engine;
use crate::test_driver::{DriverState, TestDriver};
use std::collections::VecDeque;
use std::sync::{Arc, Barrier, Mutex};
use tenrec_core::{DType, Elem};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Recorder, Recording, Value};
use tenrec_gpu::{Gpu, ReadSupport, ShaderStage, WgpuDriver};

const SIZE: usize = 16;

fn create_matrix(engine: &Engine, get_element: impl Fn(usize) -> f32) -> Value {
    engine.from_slice(&Vec::from_iter((0..SIZE * SIZE).map(get_element)), &[1, SIZE, SIZE], DType::Float32).unwrap()
}

/// Records four layers that each add `bias` to `x` multiplied by the identity matrix.
fn record_model(engine: &Engine) -> Recording {
    let identity = create_matrix(engine, |index| f32::from(index / SIZE == index % SIZE));
    let mut recorder = Recorder::default();
    let mut x = recorder.add_parameter(engine, &create_matrix(engine, |_| 0.0), false);
    let bias = recorder.add_parameter(engine, &engine.float(0.0).unwrap(), false);
    for _ in 0..4 {
        let product = engine.matmul(&x, &identity, [false, false]).unwrap();
        x = engine.map(Elem::Add, &[&product, &bias], DType::Float32).unwrap();
    }
    recorder.finish(engine, &[x]).unwrap().unwrap()
}

/// Returns the numbers of created resources, compiled pipelines, submissions and writes of uniforms during `work`.
fn count_calls(state: &Mutex<DriverState>, work: impl FnOnce()) -> [usize; 4] {
    let get_counts = || {
        let state = state.lock().unwrap();
        [state.creation_count, state.compile_count, state.submission_count, state.uniform_write_count]
    };
    let before = get_counts();
    work();
    std::array::from_fn(|index| get_counts()[index] - before[index])
}

fn create_counting_engine() -> (Engine, Arc<Mutex<DriverState>>) {
    TestDriver::create_engine(Some(WgpuDriver::open().unwrap()), ShaderStage::Compute, 1 << 20)
}

#[test]
fn a_replay_creates_nothing_and_makes_one_submission() {
    let (engine, state) = create_counting_engine();
    let model = record_model(&engine);
    let predict = |element: f32, bias: f32| {
        let arguments = [create_matrix(&engine, |_| element), engine.float(bias).unwrap()];
        let outputs = model.replay(&engine, &arguments).unwrap();
        assert_eq!(engine.read_to_vec::<f32>(&outputs[0]).unwrap(), [element + 4.0 * bias; SIZE * SIZE]);
    };
    assert_ne!(count_calls(&state, || predict(0.0, 1.0))[0], 0);
    for element in [1.0, 2.0, 3.0] {
        assert_eq!(count_calls(&state, || predict(element, 1.0)), [0, 0, 1, 0]);
    }
    // A scalar is a uniform.
    assert_eq!(count_calls(&state, || predict(4.0, 0.5)), [0, 0, 1, 1]);
}

#[test]
fn a_loop_that_holds_recent_results_creates_nothing_after_its_first_steps() {
    let (engine, state) = create_counting_engine();
    let (model, bias) = (record_model(&engine), engine.float(0.25).unwrap());
    let mut results = VecDeque::from([create_matrix(&engine, |_| 0.0)]);
    for step in 1..=16 {
        let counts = count_calls(&state, || {
            results.push_front(model.replay(&engine, [&results[0], &bias]).unwrap().remove(0));
            engine.evaluate(&results[0]).unwrap();
            results.truncate(2);
        });
        assert!(step <= 8 || counts == [0, 0, 1, 0], "step {step}: {counts:?}");
        assert_eq!(engine.read_to_vec::<f32>(&results[1]).unwrap()[0], step as f32 - 1.0);
    }
}

#[test]
fn a_workspace_above_the_base_capacity_of_the_pool_is_kept_while_it_is_replayed() {
    for stage in [ShaderStage::Compute, ShaderStage::Fragment] {
        let (engine, state) = TestDriver::create_engine(None, stage, 1 << 28);
        let run_chain = |len: usize| {
            let mut x = engine.broadcast(&engine.float(1.0).unwrap(), &[len]).unwrap();
            // Each result has two consumers, so it is stored.
            for _ in 0..4 {
                let [left, right] = [[0, 4], [4, 0]].map(|padding| engine.pad(&x, &[padding], 0.0).unwrap());
                x = engine.map(Elem::Add, &[&left, &right], DType::Float32).unwrap();
            }
            engine.evaluate(&x).unwrap();
        };
        let counts = [0; 3].map(|_| count_calls(&state, || run_chain(36 << 20)));
        assert_eq!(counts[2], [0, 0, 1, 0], "{stage:?}");
        assert!(state.lock().unwrap().allocated_bytes() > 256 << 20);
        (0..300).for_each(|_| run_chain(8));
        assert!(state.lock().unwrap().allocated_bytes() <= 256 << 20);
    }
}

#[test]
fn the_bind_groups_and_uniforms_of_many_plans_are_bounded_and_reported() {
    let driver = TestDriver::new(None, ShaderStage::Compute, 1 << 20);
    let state = driver.state.clone();
    let gpu = Gpu::new(driver, Arc::new(Cpu::new()), 0);
    let engine = Engine::new(Arc::new(gpu.clone()));
    assert_eq!(gpu.get_cached_bytes(), 0);
    for len in 2..1500 {
        let x = engine.from_slice(&vec![0f32; len], &[len], DType::Float32).unwrap();
        engine.evaluate(&engine.map(Elem::Neg, &[&x], DType::Float32).unwrap()).unwrap();
    }
    let cached_bytes = gpu.get_cached_bytes();
    let state = state.lock().unwrap();
    assert!(state.uniform_buffer_count <= 1024 && state.bind_groups.len() <= 1024);
    assert!((63 << 20..66 << 20).contains(&(cached_bytes - state.allocated_bytes())), "{cached_bytes}");
}

#[test]
fn another_thread_computes_and_reads_while_a_read_waits() {
    let (engine, state) = create_counting_engine();
    let negate = |element: f32| {
        let y = engine.map(Elem::Neg, &[&create_matrix(&engine, |_| element)], DType::Float32).unwrap();
        engine.read_to_vec::<f32>(&y).unwrap()[0]
    };
    let barrier = Arc::new(Barrier::new(2));
    state.lock().unwrap().read_barrier = Some(barrier.clone());
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| negate(1.0));
        barrier.wait();
        let concurrent = negate(2.0);
        barrier.wait();
        assert_eq!([waiting.join().unwrap(), concurrent], [-1.0, -2.0]);
    });
}

#[test]
fn reads_of_a_size_class_share_one_staging_buffer() {
    let gpu = Gpu::new(WgpuDriver::open().unwrap(), Arc::new(Cpu::new()), 0);
    let engine = Engine::new(Arc::new(gpu.clone()));
    let negate = |len: usize| {
        let x = engine.from_slice(&vec![1f32; len], &[len], DType::Float32).unwrap();
        let y = engine.map(Elem::Neg, &[&x], DType::Float32).unwrap();
        engine.evaluate(&y).unwrap();
        (x, y)
    };
    let results = [5000, 8192, 6000].map(negate);
    let initial_bytes = gpu.get_cached_bytes();
    for (x, y) in &results {
        assert_eq!(engine.read_to_vec::<f32>(y).unwrap(), vec![-1.0; x.size()]);
        assert_eq!(gpu.get_cached_bytes() - initial_bytes, 4 * 8192);
    }
}

#[test]
fn a_run_that_would_need_an_unsupported_read_stays_on_the_host() {
    let (engine, state) = TestDriver::create_engine(None, ShaderStage::Compute, 1 << 20);
    let count_submissions = |read_support, dtype| {
        state.lock().unwrap().read_support = Some(read_support);
        let negated = engine.map(Elem::Neg, &[&create_matrix(&engine, |_| 1.0)], DType::Float32).unwrap();
        count_calls(&state, || drop(engine.evaluate(&engine.cast(&negated, dtype).unwrap()).unwrap()))[2]
    };
    // The conversion to float64 is a host step, which reads the result of the negation.
    for (dtype, expected) in [(DType::Int32, [1, 1, 0]), (DType::Float64, [1, 0, 0])] {
        let supports = [ReadSupport::Full, ReadSupport::OutputsOnly, ReadSupport::Unavailable];
        assert_eq!(supports.map(|support| count_submissions(support, dtype)), expected, "{dtype}");
    }
}

#[test]
fn a_profile_has_a_duration_for_each_dispatch_with_and_without_timestamps() {
    for engine in [create_engine(WgpuDriver::open().unwrap(), 0), create_counting_engine().0] {
        let (model, arguments) = (record_model(&engine), [create_matrix(&engine, |_| 1.0), engine.float(1.0).unwrap()]);
        engine.start_profile().unwrap();
        let outputs = model.replay(&engine, &arguments).unwrap();
        let steps = engine.finish_profile().unwrap();
        assert_eq!(engine.read_to_vec::<f32>(&outputs[0]).unwrap()[0], 5.0);
        assert!(steps.len() == 4 && steps.iter().all(|step| step.seconds > 0.0), "{steps:?}");
    }
}
