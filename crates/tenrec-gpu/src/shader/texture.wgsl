// Loads from the array textures of fragment shaders. Rows and layers are found by float multiplication, because
// integer division and shifts by a variable are slow.

// The width of a texture is `column_mask + 1`, and each layer has `layer_len` texels in use. `inverse_layer_len` is
// rounded up.
struct TextureLayout { column_mask: i32, inverse_width: f32, layer_len: i32, inverse_layer_len: f32 }

fn decode_texture_layout(bits: vec4<u32>) -> TextureLayout {
    return TextureLayout(as_i32(bits.x), as_f32(bits.y), as_i32(bits.z), as_f32(bits.w));
}

// Loads texel `offset` of `layer`.
fn load_texel(input_texture: texture_2d_array<u32>, texture_layout: TextureLayout, offset: i32, layer: i32) -> vec4<u32> {
    let row = i32(f32(offset) * texture_layout.inverse_width);
    return textureLoad(input_texture, vec2(offset & texture_layout.column_mask, row), layer, 0);
}
