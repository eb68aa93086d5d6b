// The locations in a row-major matrix.

fn locate_row_$side(row: u32) -> vec3<u32> { return vec3(row * $row_len, 0u, 0u); }

fn locate_column_$side(column: u32) -> vec3<u32> { return vec3(column, 0u, 0u); }

fn is_inside_$side(location: vec3<u32>) -> bool { return true; }
