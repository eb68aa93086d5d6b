// A GEMM in which a workgroup computes a tile of the output from slices of its operands in workgroup memory.
// Sizes are in 4x4 blocks. A slice is 4 blocks deep in `k`, and an invocation loads at most one block of it.

const ROW_BLOCKS = $ROW_BLOCKS;
const COLUMN_BLOCKS = $COLUMN_BLOCKS;
// An invocation's blocks are interleaved with those of the others, so that adjacent invocations read adjacent slots.
const INVOCATION_ROWS = ROW_BLOCKS / $REGISTER_ROWS;
const INVOCATION_COLUMNS = COLUMN_BLOCKS / $REGISTER_COLUMNS;
const SLOTS_PER_K = ROW_BLOCKS + COLUMN_BLOCKS;

// For each `k` of the slice, the rows of the left operand and then the columns of the right.
var<workgroup> slice: array<vec4<f32>, 16u * SLOTS_PER_K>;

var<private> sum$block$m$n: vec4<f32>;

// Adds the outer product for one `k`.
fn accumulate_products(lhs_slot: u32, rhs_slot: u32) {
    let lhs$block = slice[lhs_slot + $block * INVOCATION_ROWS];
    let rhs$n = slice[rhs_slot + $n * INVOCATION_COLUMNS];
    sum$block$m$n += lhs$block[$m] * rhs$n;
}

// Returns the position of block `index` of an operand on its outer axis and on `k`, in the order of memory.
fn get_block_position(index: u32, outer_blocks: u32, is_k_contiguous: bool) -> vec2<u32> {
    return select(vec2(index % outer_blocks, index / outer_blocks), vec2(index >> 2u, index & 3u), is_k_contiguous);
}

fn write_block(slot: u32, block: mat4x4<f32>) {
    slice[slot + $m * SLOTS_PER_K] = block[$m];
}

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let task = get_gemm_task(workgroup_index, 4u * vec2(ROW_BLOCKS, COLUMN_BLOCKS));
    let loads_lhs = local_index < 4u * ROW_BLOCKS;
    let loads_rhs = !loads_lhs & (local_index < 4u * SLOTS_PER_K);
    let lhs_position = get_block_position(local_index, ROW_BLOCKS, IS_K_CONTIGUOUS_lhs);
    let rhs_position = get_block_position(local_index - 4u * ROW_BLOCKS, COLUMN_BLOCKS, IS_K_CONTIGUOUS_rhs);
    let lhs_locations = locate_block_lhs(task.batch_index, task.row + 4u * lhs_position.x);
    let rhs_locations = locate_block_rhs(task.batch_index, task.column + 4u * rhs_position.x);
    let row_block = local_index / INVOCATION_COLUMNS;
    let column_block = local_index % INVOCATION_COLUMNS;
    // Each iteration starts the loads of one slice, and multiplies the previous slice while they are in flight.
    for (var k = task.k_start; k < task.k_end + 16u; k += 16u) {
        var block = mat4x4<f32>();
        if (loads_lhs) { block = load_block_lhs(lhs_locations, k + 4u * lhs_position.y, task.k_end); }
        else if (loads_rhs) { block = load_block_rhs(rhs_locations, k + 4u * rhs_position.y, task.k_end); }
        if (k > task.k_start) {
            for (var slot = 0u; slot < 16u * SLOTS_PER_K; slot += SLOTS_PER_K) {
                accumulate_products(slot + row_block, slot + ROW_BLOCKS + column_block);
            }
        }
        workgroupBarrier();
        if (loads_lhs) {
            write_block(4u * lhs_position.y * SLOTS_PER_K + lhs_position.x, orient_block_lhs(block));
        } else if (loads_rhs) {
            write_block(4u * rhs_position.y * SLOTS_PER_K + ROW_BLOCKS + rhs_position.x, orient_block_rhs(block));
        }
        workgroupBarrier();
    }
    let sums = array(
        sum$block$m$n,
    );
    for (var index = 0u; index < 4u * $REGISTER_ROWS * $REGISTER_COLUMNS; index++) {
        let register_row = index / $REGISTER_COLUMNS;
        let row = 4u * (row_block + register_row / 4u * INVOCATION_ROWS) + register_row % 4u;
        let column = 4u * (column_block + index % $REGISTER_COLUMNS * INVOCATION_COLUMNS);
        store_sums(task.matrix_index, task.row + row, task.column + column, sums[index]);
    }
}
