// Loads 4x4 blocks of the GEMM operand `$side`. Its *outer* axis is the one that is not `k`.
// A *location* is the element offset and the image's y and x. That of an element is the sum of those of its two indices.

const IS_K_CONTIGUOUS_$side = $IS_K_CONTIGUOUS;

// Returns the locations of four indices from `outer`. One past the end affects only sums that are not stored.
fn locate_block_$side(batch_index: u32, outer: u32) -> array<vec3<u32>, 4> {
    return array(
        $locate_outer(outer + $index) + vec3(batch_index * $batch_stride, 0u, 0u),
    );
}

// Returns the block from `k`, with zeros from `k_end` and in an image's padding. It does no arithmetic on what it
// loads, so that the caller can continue while the loads are in flight.
fn load_block_$side(outer_locations: array<vec3<u32>, 4>, k: u32, k_end: u32) -> mat4x4<f32> {
    var block = mat4x4<f32>();
    let k_location$n = $locate_k(k + $n);
    let location$m$n = outer_locations[$m] + k_location$n;
    if ((k + $n < k_end) & $is_inside(location$m$n)) { block$component = $load(location$m$n.x)); }
    return block;
}

// Returns a loaded `block` with one column for each `k`.
fn orient_block_$side(block: mat4x4<f32>) -> mat4x4<f32> { return $oriented_block; }
