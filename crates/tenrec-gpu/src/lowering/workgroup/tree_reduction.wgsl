// Returns to each lane of an item the `$combine` of the `partial` of all its lanes, in a fixed order.
fn $function(local_index: u32, partial: Partial) -> Partial {
    if ($lane_count == 1u) { return partial; }
    let lane = get_lane(local_index);
    partials[local_index] = partial;
    workgroupBarrier();
    for (var gap = $lane_count >> 1u; gap > 0u; gap >>= 1u) {
        if (lane < gap) {
            partials[local_index] = $combine(partials[local_index], partials[local_index + (gap << $lane_shift)]);
        }
        workgroupBarrier();
    }
    let total = partials[local_index - (lane << $lane_shift)];
    workgroupBarrier();
    return total;
}
