//! The files that the tests read and write.

use std::path::{Path, PathBuf};

/// Returns the path of the SavedModel `name`, which `test/models/generate.py` wrote.
pub fn get_saved_model_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test/models/saved").join(name)
}

/// Creates a directory for the files of the test `name`.
pub fn create_test_directory(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&directory).unwrap();
    directory
}

/// Returns a `.npy` file with the header fields `descriptor`, `fortran_order` and `dims`, and the elements `data`.
pub fn encode_npy(descriptor: &str, fortran_order: &str, dims: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {fortran_order}, 'shape': ({dims}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}
