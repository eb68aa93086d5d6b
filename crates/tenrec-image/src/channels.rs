//! Conversion between gray and color, with and without alpha.

use crate::Image;

/// The BT.601 luma weights in units of 2^-15, rounded as libpng rounds them.
const LUMA_WEIGHTS: [u32; 3] = [9797, 19234, 3737];
pub(crate) const LUMA_SHIFT: u32 = 15;

/// Returns the luma of `rgb`, times 2^[`LUMA_SHIFT`].
pub(crate) fn compute_scaled_luma(rgb: [u32; 3]) -> u32 {
    rgb.iter().zip(LUMA_WEIGHTS).map(|(value, weight)| value * weight).sum()
}

/// Converts `image` to `channels` channels. Alpha is dropped without blending, or added as opaque.
pub(crate) fn convert_channels(image: Image, channels: usize) -> Image {
    match (image.channels, channels) {
        (from, to) if from == to => image,
        (1, 3) => map_pixels(image, |[gray]| [gray; 3]),
        (4, 3) => map_pixels(image, |[r, g, b, _]| [r, g, b]),
        (1, _) => convert_channels(map_pixels(image, |[gray]| [gray, gray, gray, u8::MAX]), channels),
        (2, _) => convert_channels(map_pixels(image, |[gray, alpha]| [gray, gray, gray, alpha]), channels),
        (3, _) => convert_channels(map_pixels(image, |[r, g, b]| [r, g, b, u8::MAX]), channels),
        (_, 1) => map_pixels(image, |[r, g, b, _]| [compute_luma([r, g, b])]),
        (_, _) => map_pixels(image, |[r, g, b, alpha]| [compute_luma([r, g, b]), alpha]),
    }
}

fn compute_luma(rgb: [u8; 3]) -> u8 {
    (compute_scaled_luma(rgb.map(u32::from)) >> LUMA_SHIFT) as u8
}

fn map_pixels<const FROM: usize, const TO: usize>(image: Image, map: impl Fn([u8; FROM]) -> [u8; TO]) -> Image {
    let pixels: Vec<_> = image.pixels.as_chunks().0.iter().map(|&pixel| map(pixel)).collect();
    Image { channels: TO, pixels: pixels.into_flattened(), ..image }
}
