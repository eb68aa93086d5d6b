// Transposes 32x32 tiles through workgroup memory, so that both the loads and the stores are coalesced.
// In each matrix, the `$row_count` rows are adjacent in the input, and the `$column_count` columns in the output.

// The extra element of each column avoids bank conflicts.
var<workgroup> tile: array<array<u32, 33>, 32>;

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let tile_row = workgroup_index / $column_tiles;
    let matrix_index = tile_row / $row_tiles;
    let first_row = 32u * (tile_row - matrix_index * $row_tiles);
    let first_column = 32u * (workgroup_index - tile_row * $column_tiles);
    let input_start = $input_offset;
    let output_start = $output_offset;
    let minor = local_index & 31u;
    for (var major = local_index >> 5u; major < 32u; major += $WORKGROUP_SIZE >> 5u) {
        if ((first_row + minor < $row_count) & (first_column + major < $column_count)) {
            tile[major][minor] = $load_0(input_start + first_row + minor + (first_column + major) * $input_stride);
        }
    }
    workgroupBarrier();
    for (var major = local_index >> 5u; major < 32u; major += $WORKGROUP_SIZE >> 5u) {
        if ((first_row + major < $row_count) & (first_column + minor < $column_count)) {
            store_output(output_start + (first_row + major) * $output_stride + first_column + minor, tile[minor][major]);
        }
    }
}
