//! The hash functions with which TensorFlow maps strings to buckets, other than FarmHash.

use crate::graph::StringHash;
use siphasher::sip::SipHasher24;

const MURMUR_SEED: u64 = 0xde_cafc_affe;
const MURMUR_MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

pub fn compute_hash(hash: StringHash, bytes: &[u8]) -> u64 {
    match hash {
        StringHash::Murmur => compute_murmur_hash(bytes),
        StringHash::Sip([first_key, second_key]) => SipHasher24::new_with_keys(first_key, second_key).hash(bytes),
    }
}

fn shift_mix(value: u64) -> u64 {
    value ^ (value >> 47)
}

/// Returns the MurmurHash64A state after the 8-byte `block`.
fn absorb_block(state: u64, block: u64) -> u64 {
    let mixed = shift_mix(block.wrapping_mul(MURMUR_MULTIPLIER)).wrapping_mul(MURMUR_MULTIPLIER);
    (state ^ mixed).wrapping_mul(MURMUR_MULTIPLIER)
}

fn finalize_state(state: u64) -> u64 {
    shift_mix(shift_mix(state).wrapping_mul(MURMUR_MULTIPLIER))
}

fn compute_murmur_hash(bytes: &[u8]) -> u64 {
    let (blocks, tail) = bytes.as_chunks();
    let initial_state = MURMUR_SEED ^ (bytes.len() as u64).wrapping_mul(MURMUR_MULTIPLIER);
    let state = blocks.iter().map(|&block| u64::from_le_bytes(block)).fold(initial_state, absorb_block);
    let tail_bits = tail.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    finalize_state(if tail.is_empty() { state } else { (state ^ tail_bits).wrapping_mul(MURMUR_MULTIPLIER) })
}

/// TensorFlow's `FingerprintCat64`: the hash of a sequence with the hash `prefix`, followed by the hash `next`.
pub fn combine_hashes(prefix: u64, next: u64) -> u64 {
    finalize_state(absorb_block(prefix ^ MURMUR_MULTIPLIER, next))
}
