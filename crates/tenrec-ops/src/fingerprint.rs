//! FarmHash's `Fingerprint64`, which TensorFlow uses to hash strings to buckets.
//!
//! The `farmhash` crate returns other values for lengths that are multiples of 64 from 128 up.

use std::num::Wrapping;

type Hash64 = Wrapping<u64>;

const K0: Hash64 = Wrapping(0xc3a5_c85c_97cb_3127);
const K1: Hash64 = Wrapping(0xb492_b66f_be98_f273);
const K2: Hash64 = Wrapping(0x9ae1_6a3b_2f90_404f);
const BLOCK_BYTES: usize = 64;

/// Reads the first `N` of `bytes` as a little-endian integer.
fn load<const N: usize>(bytes: &[u8]) -> Hash64 {
    let mut padded = [0; 8];
    padded[..N].copy_from_slice(&bytes[..N]);
    Wrapping(u64::from_le_bytes(padded))
}

fn rotate_right(value: Hash64, bits: u32) -> Hash64 {
    Wrapping(value.0.rotate_right(bits))
}

fn shift_mix(value: Hash64) -> Hash64 {
    value ^ (value >> 47)
}

fn mix(u: Hash64, v: Hash64, factor: Hash64) -> Hash64 {
    shift_mix((v ^ shift_mix((u ^ v) * factor)) * factor) * factor
}

/// Returns the fingerprint of `bytes`.
pub fn compute_fingerprint(bytes: &[u8]) -> u64 {
    let (len, wide_len) = (bytes.len(), Wrapping(bytes.len() as u64));
    let (factor, load_u64) = (K2 + (wide_len << 1), |start: usize| load::<8>(&bytes[start..]));
    // Mixes four integers, and returns an intermediate sum and the hash. `extra` is added to `b` before its rotation.
    let mix_four = |[a, b, c, d]: [Hash64; 4], extra: Hash64| {
        let sum = rotate_right(a + b, 43) + rotate_right(c, 30) + d;
        (sum, mix(sum, a + rotate_right(b + extra, 18) + c, factor))
    };
    let mix_ends = |scale: Hash64| {
        mix_four([load_u64(0) * scale, load_u64(8), load_u64(len - 8) * factor, load_u64(len - 16) * K2], K2)
    };
    let hash = match len {
        0 => K2,
        1..4 => {
            let [first, middle, last] = [0, len / 2, len - 1].map(|index| load::<1>(&bytes[index..]));
            shift_mix(((first + (middle << 8)) * K2) ^ ((wide_len + (last << 2)) * K0)) * K2
        }
        4..8 => mix(wide_len + (load::<4>(bytes) << 3), load::<4>(&bytes[len - 4..]), factor),
        8..=16 => {
            let (a, b) = (load_u64(0) + K2, load_u64(len - 8));
            mix(rotate_right(b, 37) * factor + a, (rotate_right(a, 25) + b) * factor, factor)
        }
        17..=32 => mix_ends(K1).1,
        33..=BLOCK_BYTES => {
            let (y, z) = mix_ends(K2);
            mix_four(
                [
                    load_u64(16) * factor,
                    load_u64(24),
                    (y + load_u64(len - 32)) * factor,
                    (z + load_u64(len - 24)) * factor,
                ],
                load_u64(0) * K2,
            )
            .1
        }
        _ => hash_blocks(bytes),
    };
    hash.0
}

/// The state of the hash between 64-byte blocks.
#[derive(Default)]
struct HashState {
    x: Hash64,
    y: Hash64,
    z: Hash64,
    v: [Hash64; 2],
    w: [Hash64; 2],
}

impl HashState {
    fn absorb_block(self, block: &[u8], factor: Hash64, weight: Hash64) -> HashState {
        let (HashState { x, y, z, v, w }, load_u64) = (self, |index: usize| load::<8>(&block[8 * index..]));
        let hash_half_block = |first: usize, a: Hash64, b: Hash64| {
            let start = a + load_u64(first);
            let sum = start + load_u64(first + 1) + load_u64(first + 2);
            [
                sum + load_u64(first + 3),
                rotate_right(b + start + load_u64(first + 3), 21) + rotate_right(sum, 44) + start,
            ]
        };
        let x = (rotate_right(x + y + v[0] + load_u64(1), 37) * factor) ^ (w[1] * weight);
        let y = rotate_right(y + v[1] + load_u64(6), 42) * factor + v[0] * weight + load_u64(5);
        let z = rotate_right(z + w[0], 33) * factor;
        HashState {
            x: z,
            y,
            z: x,
            v: hash_half_block(0, v[1] * factor, x + w[0]),
            w: hash_half_block(4, z + w[1], y + load_u64(2)),
        }
    }
}

/// Hashes more than 64 `bytes`. The final block is the last 64 bytes, so it may overlap the previous one.
fn hash_blocks(bytes: &[u8]) -> Hash64 {
    let (seed, last) = (Wrapping(81), bytes.len() - 1);
    let y = seed * K1 + Wrapping(113);
    let start = HashState {
        x: seed * K2 + load::<8>(bytes),
        y,
        z: shift_mix(y * K2 + Wrapping(113)) * K2,
        ..HashState::default()
    };
    let mut state = bytes[..last]
        .as_chunks::<BLOCK_BYTES>()
        .0
        .iter()
        .fold(start, |state, block| state.absorb_block(block, K1, Wrapping(1)));
    let factor = K1 + ((state.z & Wrapping(0xff)) << 1);
    state.w[0] += (last % BLOCK_BYTES) as u64;
    state.v[0] += state.w[0];
    state.w[0] += state.v[0];
    let HashState { x, y, z, v, w } = state.absorb_block(&bytes[bytes.len() - BLOCK_BYTES..], factor, Wrapping(9));
    mix(mix(v[0], w[0], factor) + shift_mix(y) * K0 + z, mix(v[1], w[1], factor) + x, factor)
}
