// A depthwise convolution in which an invocation computes 4 channels of `$TILE_WIDTH` adjacent pixels. It loads each
// input pixel of their overlapping windows once. Positions are unsigned and wrap.

fn load_pixel(offset: u32, is_inside: bool) -> vec4<f32> {
    var pixel = vec4<f32>();
    if (is_inside) { pixel = $as_f32($load_0(offset)); }
    return pixel;
}

fn run_workgroup(workgroup_index: u32, local_index: u32) {
    let i = 4u * (workgroup_index * $WORKGROUP_SIZE + local_index);
    let tile_index = i / $channels;
    let channel = i - tile_index * $channels;
    let output_row = tile_index / $tiles_per_row;
    if (output_row >= $output_row_count) { return; }
    let output_x = (tile_index - output_row * $tiles_per_row) * $TILE_WIDTH;
    let batch_index = output_row / $output_height;
    let top = (output_row - batch_index * $output_height) * $stride_y - $pad_y;
    let left = output_x * $stride_x - $pad_x;
    let x$column = left + $column * $dilation_x;
    var sum$m = vec4<f32>();
    for (var tap_row = 0u; tap_row < $window_height; tap_row++) {
        let y = top + tap_row * $dilation_y;
        let row_start = (batch_index * $height + y) * $width;
        let pixels = array(
            load_pixel((row_start + x$column) * $channels + channel, (y < $height) & (x$column < $width)),
        );
        let weights$n = $as_f32($load_1((tap_row * $window_width + $n) * $channels + channel));
        sum$m += pixels[$m * $STRIDE + $n] * weights$n;
    }
    let sums = array(
        sum$m,
    );
    for (var index = 0u; index < $TILE_WIDTH; index++) {
        let offset = (output_row * $output_width + output_x + index) * $channels + channel;
        if (output_x + index < $output_width) { store_output(offset, $as_u32(sums[index])); }
    }
}
