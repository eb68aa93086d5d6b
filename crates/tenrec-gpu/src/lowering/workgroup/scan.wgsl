// Scans chunks of the middle axis of `[outer, $len, $inner]`. An item is a store of `[outer, $chunk_count, $inner]`,
// and each of its lanes has a run of `$run_len` consecutive steps. Step `n` is `$first_offset + n * $step_stride`
// elements from the start of the axis. It stores either each chunk's total, or the scan that continues from `$carry`.
// An item is the work that several invocations, its lanes, compute together: see lanes.wgsl.

alias Partial = $u32;

// Returns the total of `run_total` over this lane and those before it, and leaves it in `partials`.
fn scan_lanes(local_index: u32, run_total: Partial) -> Partial {
    var total = run_total;
    partials[local_index] = total;
    workgroupBarrier();
    for (var gap = 1u; gap < $lane_count; gap <<= 1u) {
        if (get_lane(local_index) >= gap) { total = $combine(partials[local_index - (gap << $lane_shift)], total); }
        workgroupBarrier();
        partials[local_index] = total;
        workgroupBarrier();
    }
    return total;
}

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let chunk_offset = $VECTOR_LEN * get_item(workgroup_index, local_index);
    let lane = get_lane(local_index);
    let slice_index = chunk_offset / $inner;
    let outer_index = slice_index / $chunk_count;
    let origin = (outer_index * $len - slice_index) * $inner + chunk_offset + $first_offset;
    let first = ((slice_index - outer_index * $chunk_count) * $lane_count + lane) * $run_len;
    let end = select(0u, min(first + $run_len, $len), outer_index < $outer);
    var run_total = Partial($identity);
    for (var index = first; index < end; index++) {
        run_total = $combine(run_total, $load_0(origin + index * $step_stride));
    }
    let total = scan_lanes(local_index, run_total);
    if ($STORES_TOTALS) {
        if (lane + 1u == $lane_count && outer_index < $outer) { store_output(chunk_offset, total); }
        return;
    }
    var exclusive = Partial($carry);
    if (lane > 0u) { exclusive = $combine(exclusive, partials[local_index - (1u << $lane_shift)]); }
    for (var index = first; index < end; index++) {
        let inclusive = $combine(exclusive, $load_0(origin + index * $step_stride));
        store_output(origin + index * $step_stride, $result);
        exclusive = inclusive;
    }
}
