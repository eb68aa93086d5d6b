// Reduces the middle axis of `[outer, $len, $inner]` to `[outer, $split_count, $inner]`. An item is a store of the
// output. The splits, and the lanes of each, take interleaved positions of the `$term_count` on the axis.

alias Partial = $Partial;

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let i = $VECTOR_LEN * get_item(workgroup_index, local_index);
    let lane = get_lane(local_index);
    let inner = $inner;
    let slice_index = i / inner;
    let outer_index = slice_index / $split_count;
    let axis_start = (outer_index * $len - slice_index) * inner + i;
    let first_position = (slice_index - outer_index * $split_count) * $lane_count + lane;
    let end = select(0u, $term_count, i < $output_len);
    var partial = Partial($identity);
    for (var position = first_position; position < end; position += $split_count * $lane_count) {
        $define_term
        partial = $combine(partial, term);
    }
    let total = reduce_lanes(local_index, partial);
    if (lane == 0u && i < $output_len) { store_output(i, $result); }
}
