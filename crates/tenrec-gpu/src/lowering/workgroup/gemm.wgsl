// What the GEMM kernels share. The output is `split_count * $batch_size` matrices of `[$row_count, $column_count]`,
// each with the sums over `$split_len` values of `k`.

struct GemmTask {
    matrix_index: u32,
    batch_index: u32,
    // The first row and column of the tile.
    row: u32,
    column: u32,
    k_start: u32,
    k_end: u32,
}

// Locates the tile `tile_index` of `tile_size` rows and columns. One past the last has an empty range of `k`.
fn get_gemm_task(tile_index: u32, tile_size: vec2<u32>) -> GemmTask {
    let tile_row = tile_index / $column_tiles;
    let matrix_index = tile_row / $row_tiles;
    let split_index = matrix_index / $batch_size;
    let k_start = min(split_index, $split_count) * $split_len;
    return GemmTask(
        matrix_index,
        matrix_index - split_index * $batch_size,
        (tile_row - matrix_index * $row_tiles) * tile_size.x,
        (tile_index - tile_row * $column_tiles) * tile_size.y,
        k_start,
        min(k_start + $split_len, $k_len),
    );
}

// Stores those of the four `sums` from `column` that are inside the matrix.
fn store_sums(matrix_index: u32, row: u32, column: u32, sums: vec4<f32>) {
    let offset = (matrix_index * $row_count + row) * $column_count + column;
    for (var component = 0u; component < 4u; component += $VECTOR_LEN) {
        if ((row < $row_count) & (column + component < $column_count)) {
            store_output(offset + component, $as_u32($stored_sums));
        }
    }
}
