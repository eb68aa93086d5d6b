//! ONNX models, which the tests encode themselves. `npm run check:onnx` runs ONNX's own test of each op.

mod encoder;
mod graphs;
mod loading;
mod microsoft;
