// The locations in the implicit matrix of an image's patches. A row is an output pixel, and a column is a tap and an
// input channel. Positions are unsigned and wrap, so one comparison detects the padding on both sides of an axis.
// A location is `(element offset, y, x)` in the image: the sum of those of a row and of a column.

fn locate_row_$side(pixel: u32) -> vec3<u32> {
    let output_row = pixel / $output_width;
    let batch_index = output_row / $output_height;
    let y = (output_row - batch_index * $output_height) * $stride_y - $pad_y;
    let x = (pixel - output_row * $output_width) * $stride_x - $pad_x;
    return vec3(((batch_index * $height + y) * $width + x) * $channels, y, x);
}

fn locate_column_$side(column: u32) -> vec3<u32> {
    let tap = column / $channels;
    let tap_row = tap / $window_width;
    let y = tap_row * $dilation_y;
    let x = (tap - tap_row * $window_width) * $dilation_x;
    return vec3((y * $width + x - tap) * $channels + column, y, x);
}

fn is_inside_$side(location: vec3<u32>) -> bool { return (location.y < $height) & (location.z < $width); }
