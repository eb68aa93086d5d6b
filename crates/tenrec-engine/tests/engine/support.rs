//! Engines and tensors for the tests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tenrec_core::plan::Plan;
use tenrec_core::{AlignedBuffer, Backend, Buffer, DType, Error, Executable, PlanInput, Result, Scalar, StepProfile};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};

pub fn create_engine() -> Engine {
    Engine::new(Arc::new(Cpu::new()))
}

pub fn create_tensor(engine: &Engine, elements: &[Scalar], shape: &[usize], dtype: DType) -> Value {
    let mut buffer = AlignedBuffer::with_size_bytes(elements.len() * dtype.size_bytes()).unwrap();
    elements.iter().enumerate().for_each(|(index, element)| element.store(dtype, buffer.cast_mut(), index));
    engine.from_buffer(buffer, shape, dtype).unwrap()
}

pub fn create_floats(engine: &Engine, elements: &[f32]) -> Value {
    engine.from_slice(elements, &[elements.len()], DType::Float32).unwrap()
}

pub fn read_scalars(engine: &Engine, value: &Value) -> Vec<Scalar> {
    let buffer = engine.read(value).unwrap();
    assert!(buffer.cast::<u8>()[value.size() * value.dtype().size_bytes()..].iter().all(|&padding| padding == 0));
    (0..value.size()).map(|index| Scalar::load(value.dtype(), buffer.cast(), index)).collect()
}

pub fn read_floats(engine: &Engine, value: &Value) -> Vec<f32> {
    engine.read_to_vec(value).unwrap()
}

/// What a [`MockBackend`] has done, and its limit.
#[derive(Default)]
pub struct MockState {
    pub compile_count: AtomicUsize,
    /// A run fails if the results of its steps have more elements than this in total.
    pub max_elements: AtomicUsize,
}

/// The CPU backend, with counters and simulated allocation failures.
struct MockBackend(Arc<MockState>);

struct MockExecutable {
    executable: Arc<dyn Executable>,
    element_count: usize,
    state: Arc<MockState>,
}

pub fn create_mock_engine() -> (Engine, Arc<MockState>) {
    let state = Arc::new(MockState { max_elements: usize::MAX.into(), ..MockState::default() });
    (Engine::new(Arc::new(MockBackend(state.clone()))), state)
}

impl Backend for MockBackend {
    fn compile(&self, plan: Plan) -> Result<Arc<dyn Executable>> {
        self.0.compile_count.fetch_add(1, Relaxed);
        let element_count = plan.steps.iter().map(|step| step.size()).sum();
        Ok(Arc::new(MockExecutable { executable: Cpu::new().compile(plan)?, element_count, state: self.0.clone() }))
    }
}

impl Executable for MockExecutable {
    fn run(&self, inputs: &mut [PlanInput<'_>], profile: Option<&mut Vec<StepProfile>>) -> Result<Vec<Buffer>> {
        if self.element_count > self.state.max_elements.load(Relaxed) {
            return Err(Error::OutOfMemory { bytes: 4 * self.element_count });
        }
        self.executable.run(inputs, profile)
    }

    fn estimated_ns(&self) -> f64 {
        self.executable.estimated_ns()
    }
}
