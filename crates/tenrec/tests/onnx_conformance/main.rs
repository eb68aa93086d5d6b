//! Runs and mutates the test cases that ONNX publishes for its ops. `npm run check:onnx` runs this program.

mod cases;
mod fuzz;
mod outputs;
