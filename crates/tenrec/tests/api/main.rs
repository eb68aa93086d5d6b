//! The public API, as one test program.

mod deferred;
mod dtypes;
mod fuzz;
mod models;
mod npy;
mod onnx;
mod replay;
mod support;
mod tensors;
mod tflite;
