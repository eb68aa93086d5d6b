// A GEMM that splits `k` within a workgroup, for a matrix by a vector and for other small outputs.
// An item is `$ROWS` rows of 4 columns. Its lanes read interleaved blocks of `k` directly from the operands.

alias Partial = array<vec4<f32>, $ROWS>;

fn add_partials(first: Partial, second: Partial) -> Partial {
    return array(
        first[$m] + second[$m],
    );
}

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let task = get_gemm_task(get_item(workgroup_index, local_index), vec2($ROWS, 4u));
    let lane = get_lane(local_index);
    let lhs_locations = locate_block_lhs(task.batch_index, task.row);
    let rhs_locations = locate_block_rhs(task.batch_index, task.column);
    var sum$m = vec4<f32>();
    for (var k = task.k_start + 4u * lane; k < task.k_end; k += 4u * $lane_count) {
        let lhs = orient_block_lhs(load_block_lhs(lhs_locations, k, task.k_end));
        let rhs = orient_block_rhs(load_block_rhs(rhs_locations, k, task.k_end));
        sum$m += lhs[$depth][$m] * rhs[$depth];
    }
    let sums = reduce_lanes(local_index, array(
        sum$m,
    ));
    // The lanes share the rows to store.
    for (var row = lane; row < select(0u, $ROWS, task.k_start < task.k_end); row += $lane_count) {
        store_sums(task.matrix_index, task.row + row, task.column, sums[row]);
    }
}
