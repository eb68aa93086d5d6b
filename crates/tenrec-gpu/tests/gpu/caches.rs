//! The bounds on the pipelines, schedules and buffers that the backend retains. No shader is executed.

use crate::test_driver::TestDriver;
use std::sync::Arc;
use tenrec_core::plan::{Operand, Plan, Program, Step};
use tenrec_core::{AlignedBuffer, Backend, Buffer, DType, Elem, Op, PlanInput};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_gpu::{Gpu, ShaderStage};

const MEGABYTE: u64 = 1 << 20;

/// Applies a chain of unary functions that is different for each `variant`, and so has a shader of its own.
fn apply_chain(engine: &Engine, x: &Value, variant: usize) -> Value {
    let elems = [Elem::Abs, Elem::Neg, Elem::Ceil, Elem::Floor, Elem::Round, Elem::Relu, Elem::Relu6, Elem::Sign];
    (0..4).fold(x.clone(), |x, digit| engine.map(elems[variant >> (3 * digit) & 7], &[&x], DType::Float32).unwrap())
}

#[test]
fn evicts_the_least_recently_used_pipelines_and_recompiles_them_on_demand() {
    let (engine, state) = TestDriver::create_engine(None, ShaderStage::Compute, 1 << 20);
    let x = engine.from_slice(&[0f32; 8], &[8], DType::Float32).unwrap();
    let count_compilations = |variant| {
        let previous_count = state.lock().unwrap().compile_count;
        engine.evaluate(&apply_chain(&engine, &x, variant)).unwrap();
        state.lock().unwrap().compile_count - previous_count
    };
    assert_eq!(count_compilations(0), 1);
    for variant in 1..2500 {
        assert_eq!((count_compilations(variant), count_compilations(0)), (1, 0), "variant {variant}");
    }
    assert!(state.lock().unwrap().pipeline_sources.len() <= 2048);
    assert_eq!([1, 1].map(count_compilations), [1, 0]);
}

#[test]
fn a_run_of_growing_tensors_and_the_pool_retain_bounded_memory() {
    let (engine, state) = TestDriver::create_engine(None, ShaderStage::Compute, 1 << 28);
    let mut x = engine.broadcast(&engine.float(1.0).unwrap(), &[1 << 22]).unwrap();
    // Each result has two consumers, so it is stored. They grow from 16 MB to 80 MB, and their total is over 1 GB.
    for _ in 0..32 {
        let [left, right] = [[0, 1 << 19], [1 << 19, 0]].map(|padding| engine.pad(&x, &[padding], 0.0).unwrap());
        x = engine.map(Elem::Add, &[&left, &right], DType::Float32).unwrap();
    }
    engine.evaluate(&x).unwrap();
    drop(x);
    let state = state.lock().unwrap();
    assert!(state.peak_allocated_bytes <= (2 * 256 + 2 * 80) * MEGABYTE, "{}", state.peak_allocated_bytes);
    assert!(state.allocated_bytes() <= 256 * MEGABYTE, "{}", state.allocated_bytes());
}

/// Returns a plan that concatenates `input_count` rows of 1024 elements, and then takes their softmax.
fn create_softmax_plan(input_count: usize) -> Plan {
    let shape = [1, 1024 * input_count];
    let create_step = |op, inputs| Step { op: Some(op), inputs, shape: shape.into(), program: Program::default() };
    let concat = create_step(Op::Concat, (0..input_count).map(|id| Operand { id, shape: [1, 1024].into() }).collect());
    let softmax = create_step(Op::Softmax, vec![Operand { id: input_count, shape: shape.into() }]);
    Plan { inputs: vec![1024; input_count], steps: vec![concat, softmax], outputs: vec![input_count + 1] }
}

#[test]
fn a_plan_reports_its_workspace_and_retains_bounded_schedules() {
    let gpu = Gpu::new(TestDriver::new(None, ShaderStage::Compute, 1 << 20), Arc::new(Cpu::new()), 0);
    let on_host = Buffer::from(AlignedBuffer::zeroed(1024).unwrap());
    let on_device = gpu.compile(create_softmax_plan(1)).unwrap().run(&mut [PlanInput::Shared(&on_host)], None).unwrap();
    let executable = gpu.compile(create_softmax_plan(6)).unwrap();
    let reserved_bytes = executable.retained_bytes();
    for locations in 0..1 << 6 {
        let get_input = |index| PlanInput::Shared(if locations >> index & 1 == 0 { &on_host } else { &on_device[0] });
        executable.run(&mut Vec::from_iter((0..6).map(get_input)), None).unwrap();
        assert_eq!(executable.retained_bytes(), reserved_bytes);
    }
    // The concatenation is the only large intermediate result.
    assert!((6 * 4096..7 * 4096).contains(&executable.workspace_bytes()), "{}", executable.workspace_bytes());
}
