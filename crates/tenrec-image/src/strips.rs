//! Encodes a baseline JPEG as horizontal strips, in parallel.
//!
//! A restart marker resets the entropy coder, so the scans of separate files with equal tables can be concatenated.

use crate::Result;
use crate::jpeg::END_OF_IMAGE;
use std::ops::Range;
use std::panic::resume_unwind;
use std::thread;

/// The pixel count of a strip: about 0.5 ms of work, which amortizes the setup of an encoder.
const STRIP_PIXELS: usize = 1 << 17;

const START_OF_FRAME: u8 = 0xc0;
const FIRST_RESTART: u8 = 0xd0;
const START_OF_SCAN: u8 = 0xda;
const RESTART_INTERVAL: [u8; 4] = [0xff, 0xdd, 0, 4];

/// The size of an image in pixels, and of its minimum coded units (MCUs).
pub(crate) struct McuGrid {
    pub height: u16,
    pub width: u16,
    /// The height and width of an MCU in pixels.
    pub mcu_size: usize,
}

/// Encodes the whole image. `encode_rows` returns a JPEG file of a row range. The result does not depend on
/// `thread_count`.
pub(crate) fn encode_in_strips(
    grid: &McuGrid,
    thread_count: usize,
    encode_rows: impl Fn(Range<usize>) -> Result<Vec<u8>> + Sync,
) -> Result<Vec<u8>> {
    let (height, mcu_columns) = (usize::from(grid.height), usize::from(grid.width).div_ceil(grid.mcu_size));
    let strip_mcu_rows = STRIP_PIXELS.div_ceil(mcu_columns * grid.mcu_size * grid.mcu_size);
    let strip_height = strip_mcu_rows * grid.mcu_size;
    if height <= strip_height {
        return encode_rows(0..height);
    }
    let strips = Vec::from_iter((0..height).step_by(strip_height).map(|first| first..height.min(first + strip_height)));
    let files = map_in_parallel(&strips, thread_count, |rows| encode_rows(rows.clone()));
    Ok(concatenate_strips(
        &files.into_iter().collect::<Result<Vec<_>>>()?,
        grid.height,
        (mcu_columns * strip_mcu_rows) as u16,
    ))
}

/// Maps `items` with `map` on up to `thread_count` threads. The caller runs one chunk, and any whose thread fails to
/// spawn.
fn map_in_parallel<T: Sync, R: Send>(items: &[T], thread_count: usize, map: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let run = &|chunk: &[T]| Vec::from_iter(chunk.iter().map(&map));
    let mut chunks = items.chunks(items.len().div_ceil(thread_count.max(1)));
    let first_chunk = chunks.next().unwrap_or_default();
    thread::scope(|scope| {
        let spawn = |chunk| thread::Builder::new().spawn_scoped(scope, move || run(chunk)).map_err(|_| chunk);
        let handles = Vec::from_iter(chunks.map(spawn));
        let mut results = run(first_chunk);
        for handle in handles {
            results
                .extend(handle.map_or_else(run, |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))));
        }
        results
    })
}

/// Returns the byte range of the first segment of `file` that has `marker`.
fn find_segment(file: &[u8], marker: u8) -> Range<usize> {
    // Only the marker that starts the file has no length.
    let mut start = 2;
    loop {
        let end = start + 2 + usize::from(u16::from_be_bytes([file[start + 2], file[start + 3]]));
        if file[start + 1] == marker {
            return start..end;
        }
        start = end;
    }
}

/// Returns the headers of `files[0]` with `height`, then each file's scan. All but the last have `strip_mcu_count`
/// MCUs.
fn concatenate_strips(files: &[Vec<u8>], height: u16, strip_mcu_count: u16) -> Vec<u8> {
    let (first, scan) = (&files[0], find_segment(&files[0], START_OF_SCAN));
    let mut output = [&first[..scan.start], &RESTART_INTERVAL, &strip_mcu_count.to_be_bytes(), &first[scan]].concat();
    // The height follows the marker, the length and the precision.
    output[find_segment(first, START_OF_FRAME)][5..7].copy_from_slice(&height.to_be_bytes());
    for (index, file) in files.iter().enumerate() {
        output.extend(&file[find_segment(file, START_OF_SCAN).end..file.len() - END_OF_IMAGE.len()]);
        output.extend(if index + 1 < files.len() { [0xff, FIRST_RESTART + (index % 8) as u8] } else { END_OF_IMAGE });
    }
    output
}
