//! Reads the cases from the ONNX wheel that `.ci/setup` installs, or from the directory in `ONNX_TEST_DATA`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_model::{ExternalBuffers, Result, Runtime, decode_onnx_tensor};

const DEFAULT_DIRECTORY: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/onnx/onnx/backend/test/data/node");

pub fn create_runtime() -> Arc<Runtime> {
    Arc::new(Runtime::new(Engine::new(Arc::new(Cpu::from_env().unwrap()))))
}

/// Returns the name and the directory of each case, in the order of their names.
pub fn list_cases() -> Vec<(String, PathBuf)> {
    let root = std::env::var_os("ONNX_TEST_DATA").unwrap_or(DEFAULT_DIRECTORY.into());
    let entries =
        std::fs::read_dir(&root).unwrap_or_else(|cause| panic!("cannot read {root:?}; run .ci/setup: {cause}"));
    let mut cases =
        Vec::from_iter(entries.flatten().map(|entry| (entry.file_name().into_string().unwrap(), entry.path())));
    cases.sort();
    cases
}

/// Returns the contents of `PREFIX_0.pb`, `PREFIX_1.pb` and so on of the case in `directory`.
pub fn read_tensor_files(directory: &Path, prefix: &str) -> Vec<Vec<u8>> {
    (0..)
        .map_while(|index| std::fs::read(directory.join(format!("test_data_set_0/{prefix}_{index}.pb"))).ok())
        .collect()
}

pub fn decode_tensors(runtime: &Runtime, files: &[Vec<u8>]) -> Result<Vec<Value>> {
    files.iter().map(|bytes| Ok(decode_onnx_tensor(runtime, bytes, &ExternalBuffers(&[]))?)).collect()
}
