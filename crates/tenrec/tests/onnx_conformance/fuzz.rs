//! A mutated model or input returns a result or an error, within a memory cap. `FUZZ_ROUNDS` multiplies the mutations.

use crate::cases::{create_runtime, decode_tensors, list_cases, read_tensor_files};
use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use tenrec_core::DType;
use tenrec_model::{ExternalBuffers, LoadOptions, Model, Result, Runtime};

const MUTATIONS_PER_CASE: usize = 4;
/// Bytes that are small counts, the limits of a varint's first byte, or parts of negative and non-finite numbers.
const EDGE_BYTES: [u8; 8] = [0, 1, 2, 3, 7, 0x7f, 0x80, 0xff];

/// Limits the process to 1 GB of data. Past that an allocation fails, which aborts the test unless it is handled.
#[cfg(target_os = "linux")]
fn limit_memory() {
    let limit = libc::rlimit { rlim_cur: 1 << 30, rlim_max: 1 << 30 };
    // SAFETY: the pointer is to an initialized `rlimit`, which the call only reads.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) }, 0);
}

/// Overwrites a byte of `file`, or swaps two. Its length stays valid, so most mutations reach the converters.
fn mutate_file(file: &mut [u8], rng: &mut Rng) {
    let [index, other_index] = [(); 2].map(|()| rng.usize(..file.len()));
    match rng.u8(..4) {
        0 => file.swap(index, other_index),
        1 => file[index] = file[index].wrapping_add_signed(rng.i8(-2..=2)),
        _ => file[index] = EDGE_BYTES[rng.usize(..EDGE_BYTES.len())],
    }
}

/// Loads the first of `files` and, if `is_executed`, computes its outputs for the others.
fn run_files(runtime: &Arc<Runtime>, files: &[Vec<u8>], is_executed: bool) -> Result<()> {
    let model = Model::from_bytes(runtime, &files[0], &ExternalBuffers(&[]), &LoadOptions::default())?;
    let outputs = if is_executed { model.run(&decode_tensors(runtime, &files[1..])?)? } else { Vec::new() };
    Ok(outputs.iter().filter(|x| x.dtype() != DType::String).try_for_each(|x| runtime.read(x).map(drop))?)
}

#[test]
fn mutated_cases_do_not_panic() {
    #[cfg(target_os = "linux")]
    limit_memory();
    let round_count = std::env::var("FUZZ_ROUNDS").map_or(1, |count| count.parse().unwrap());
    let (runtime, mut counts, mut failures) = (create_runtime(), [0, 0], Vec::new());
    // An expanded case has only ops that others have too.
    for (name, directory) in list_cases().into_iter().filter(|(name, _)| !name.contains("_expanded")) {
        let originals =
            [vec![std::fs::read(directory.join("model.onnx")).unwrap()], read_tensor_files(&directory, "input")]
                .concat();
        // A mutated loop may take minutes to reach the limit on iterations.
        let is_executed = !name.contains("loop");
        let mut rng = Rng::with_seed(name.bytes().fold(0, |seed: u64, byte| seed.rotate_left(5) ^ u64::from(byte)));
        for mutation_index in 0..MUTATIONS_PER_CASE * round_count {
            let mut files = originals.clone();
            let file_index = if rng.bool() { 0 } else { rng.usize(..files.len()) };
            mutate_file(&mut files[file_index], &mut rng);
            match catch_unwind(AssertUnwindSafe(|| run_files(&runtime, &files, is_executed).map_err(|x| x.to_string())))
            {
                Ok(Ok(())) => counts[0] += 1,
                Ok(Err(message)) if !message.contains("internal error") => counts[1] += 1,
                outcome => failures.push(format!("{name}, mutation {mutation_index}: {outcome:?}")),
            }
        }
    }
    println!("{} mutations run, and {} are rejected", counts[0], counts[1]);
    assert!(failures.is_empty() && !counts.contains(&0), "{} mutations fail:\n{}", failures.len(), failures.join("\n"));
}
