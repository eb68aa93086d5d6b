//! Mutated files return a result or an error, never a panic. `FUZZ_ROUNDS` multiplies the number of mutations.

use crate::support::{create_test_directory, encode_npy, get_saved_model_path};
use fastrand::Rng;
use std::fs;
use std::path::{Path, PathBuf};
use tenrec::{Device, Error, LoadOptions, Model, Result, Tensor};

const FILES: [&str; 3] = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];

fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let offset = rng.usize(..bytes.len());
    match rng.u8(..10) {
        0 => bytes.truncate(offset),
        1..4 => bytes[offset] = rng.u8(..),
        4..7 => bytes[offset] = rng.u8(..8),
        _ => bytes[offset] ^= 1 << rng.u8(..8),
    }
}

/// Calls `attempt` on `mutation_count` mutations of `file`, each fixed up by `repair`. Returns how many it rejects and accepts.
pub fn fuzz_file(
    file: &Path,
    mutation_count: usize,
    repair: impl Fn(&mut [u8]),
    attempt: impl Fn() -> Result<()>,
) -> [usize; 2] {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let (original, mut rng, mut counts) = (fs::read(file).unwrap(), Rng::with_seed(1), [0, 0]);
    attempt().unwrap();
    for _ in 0..mutation_count * rounds {
        let mut bytes = original.clone();
        mutate_bytes(&mut bytes, &mut rng);
        if bytes.len() == original.len() {
            repair(&mut bytes);
        }
        fs::write(file, bytes).unwrap();
        let result = attempt();
        assert!(!matches!(&result, Err(Error::Compute(cause)) if cause.to_string().contains("internal error")));
        counts[usize::from(result.is_ok())] += 1;
    }
    fs::write(file, original).unwrap();
    counts
}

fn copy_model(model: &str, test: &str) -> PathBuf {
    let directory = create_test_directory(test).join(model);
    fs::create_dir_all(directory.join("variables")).unwrap();
    FILES.iter().for_each(|file| _ = fs::copy(get_saved_model_path(model).join(file), directory.join(file)).unwrap());
    directory
}

fn load_signature(directory: &Path, signature: &str) -> Result<Model> {
    Model::load_with(directory, &Device::cpu()?, &LoadOptions { signature: signature.into(), ..LoadOptions::default() })
}

#[test]
fn mutated_graphs_do_not_panic() -> Result<()> {
    let cases = [
        ("classifier", "serving_default", Some(Tensor::full(0.5, &[1, 8, 8, 2])?)),
        ("attention", "serving_default", Some(Tensor::full(1, &[1, 3])?)),
        ("ops", "divergent_ops", Some(Tensor::full(0.5, &[6, 4])?)),
        // These are only loaded, since a mutated loop may take minutes to reach the limit.
        ("recurrent", "serving_default", None),
        ("version-1", "serving_default", None),
    ];
    for (model, signature, input) in cases {
        let directory = copy_model(model, "graphs");
        let attempt = || {
            load_signature(&directory, signature)
                .and_then(|model| input.iter().try_for_each(|x| model.run(&[x]).map(drop)))
        };
        let [rejected, accepted] = fuzz_file(&directory.join(FILES[0]), 300, |_| {}, attempt);
        assert!(rejected > 0 && accepted > 0, "{model}");
    }
    Ok(())
}

#[test]
fn mutated_checkpoints_are_rejected_or_equivalent() {
    let directory = copy_model("ops", "checkpoints");
    let attempt = || load_signature(&directory, "read").map(drop);
    // The first block of the index ends where a checksum of it follows. Repairing that lets a mutation reach the entries.
    let checksum = |block: &[u8]| crc32c::crc32c(block).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let index = fs::read(directory.join(FILES[1])).unwrap();
    let end = (1..index.len()).find(|&end| index[end..].starts_with(&checksum(&index[..end]))).unwrap();
    let repair = |bytes: &mut [u8]| {
        let (block, rest) = bytes.split_at_mut(end);
        rest[..4].copy_from_slice(&checksum(block));
    };
    assert!(fuzz_file(&directory.join(FILES[1]), 600, repair, attempt).iter().all(|&count| count > 0));

    let directory = copy_model("classifier", "checkpoints");
    let (image, original) =
        (Tensor::full(0.5, &[1, 8, 8, 2]).unwrap(), Model::load(get_saved_model_path("classifier")).unwrap());
    let run = |model: &Model| model.run(&[&image])?[0].to_vec::<f32>();
    let assert_same_output = || run(&Model::load(&directory)?).map(|y| assert_eq!(y, run(&original).unwrap()));
    assert!(FILES[1..].iter().all(|file| fuzz_file(&directory.join(file), 100, |_| {}, assert_same_output)[0] > 0));
}

#[test]
fn mutated_npy_files_do_not_panic() {
    let path = create_test_directory("arrays").join("x.npy");
    for bytes in [encode_npy(">i8", "True", "1, 2", &[0; 16]), encode_npy("<U1", "False", "2,", &[0; 8])] {
        fs::write(&path, bytes).unwrap();
        assert!(fuzz_file(&path, 1000, |_| {}, || Tensor::read_npy(&path)?.compute()).iter().all(|&count| count > 0));
    }
}
