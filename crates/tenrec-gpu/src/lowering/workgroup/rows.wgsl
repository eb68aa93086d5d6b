// Computes a `[$row_count, $len]` result that depends on reductions of its own row, such as a softmax or a layer
// normalization. An item is a row, and its lanes take interleaved columns.

alias Partial = u32;

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let row = get_item(workgroup_index, local_index);
    let first = row * $len + $VECTOR_LEN * get_lane(local_index);
    let end = select(0u, (row + 1u) * $len, row < $row_count);
    let stride = $VECTOR_LEN * $lane_count;
    $define_row_values
    for (var i = first; i < end; i += stride) {
        $define_element_values
        store_output(i, $result);
    }
}
