// Sorts blocks of `$block_len` candidates of each row by a bitonic network in workgroup memory, and stores the first
// `$run_len` of each block. An entry is a sort key and an index into the row of `$len` elements.

var<workgroup> entries: array<vec2<u32>, $MAX_BLOCK_LEN>;

// Orders the two entries of `pair` that are `gap` apart, within a sequence of `sequence_len`.
fn order_pair(pair: u32, gap: u32, sequence_len: u32) {
    let low = 2u * pair - (pair & (gap - 1u));
    let first = entries[low];
    let second = entries[low + gap];
    if (is_ranked_before(as_i32(second.x), second.y, as_i32(first.x), first.y) == ((low & sequence_len) == 0u)) {
        entries[low] = second;
        entries[low + gap] = first;
    }
}

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let row = workgroup_index / $block_count;
    let first_position = (workgroup_index - row * $block_count) * $block_len;
    let axis_start = row * $len;
    let inner = 1u;
    for (var slot = local_index; slot < $block_len; slot += $WORKGROUP_SIZE) {
        var index = NO_INDEX;
        if (first_position + slot < $candidate_count) { index = $load_1(row * $candidate_count + first_position + slot); }
        entries[slot] = vec2(bitcast<u32>($key), index);
    }
    workgroupBarrier();
    for (var sequence_len = 2u; sequence_len <= $block_len; sequence_len <<= 1u) {
        for (var gap = sequence_len >> 1u; gap > 0u; gap >>= 1u) {
            for (var pair = local_index; 2u * pair < $block_len; pair += $WORKGROUP_SIZE) {
                order_pair(pair, gap, sequence_len);
            }
            workgroupBarrier();
        }
    }
    for (var slot = local_index; slot < $run_len; slot += $WORKGROUP_SIZE) {
        store_output(workgroup_index * $run_len + slot, entries[slot].y);
    }
}
