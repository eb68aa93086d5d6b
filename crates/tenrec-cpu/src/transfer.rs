//! Copies elements between tensors and a caller's arrays, in parallel if there are enough.

use crate::costs::COSTS;
use crate::cpu::Cpu;
use std::ops::Range;
use tenrec_core::{Destination, Elem, advise_huge_pages, populate_pages};
use tenrec_cpu_math::{apply_elementwise, estimate_vector_ns};
use tenrec_cpu_simd::{chunk_range, narrow_to_bytes, partition_range, widen_bytes};
use tenrec_cpu_stage::for_each_part;

/// The number of 32-bit results that are computed at a time before they are narrowed to bytes.
const CHUNK_LEN: usize = 1024;

impl Cpu {
    /// Copies a caller's array `from` into the storage `to` of a tensor.
    pub fn copy_in(&self, from: &[u32], to: &mut [u32]) {
        assert_eq!(from.len(), to.len());
        self.write_in_parallel(to, COSTS.array_copy_ns, |part, to| to.copy_from_slice(&from[part]));
    }

    /// Zero-extends the bytes `from` into the storage `to` of a tensor, after clamping them to `max_value`.
    pub fn widen(&self, from: &[u8], to: &mut [u32], max_value: u8) {
        assert_eq!(from.len(), to.len());
        self.write_in_parallel(to, COSTS.array_copy_ns, |part, to| {
            widen_bytes(self.level(), &from[part], to, max_value);
        });
    }

    /// Copies the storage `from` of a tensor into a caller's array.
    pub fn copy_out(&self, from: &[u32], to: &mut Destination<'_>) {
        assert_eq!(from.len(), to.element_count());
        match to {
            Destination::U32(to) => {
                self.write_new_pages(to, COSTS.array_copy_ns, |part, to| to.copy_from_slice(&from[part]))
            }
            Destination::U8(to) => {
                self.write_new_pages(to, COSTS.array_copy_ns, |part, to| narrow_to_bytes(self.level(), &from[part], to))
            }
        }
    }

    /// Computes `elem` of `args` directly into `to`.
    pub(crate) fn map_out(&self, elem: Elem, args: &[&[u32]], to: &mut Destination<'_>) {
        let apply = |part: Range<usize>, to: &mut [u32]| {
            let mut slices: [&[f32]; 3] = [&[]; 3];
            for (elements, arg) in slices.iter_mut().zip(args) {
                *elements = bytemuck::cast_slice(if arg.len() == 1 { arg } else { &arg[part.clone()] });
            }
            apply_elementwise(self.level(), elem, &slices, bytemuck::cast_slice_mut(to));
        };
        let element_ns = COSTS.array_copy_ns + estimate_vector_ns(elem) / self.level().lane_count() as f64;
        match to {
            Destination::U32(to) => self.write_new_pages(to, element_ns, apply),
            Destination::U8(to) => self.write_new_pages(to, element_ns, |part, to| {
                let mut elements = [0; CHUNK_LEN];
                for (chunk, to) in chunk_range(part, CHUNK_LEN).zip(to.chunks_mut(CHUNK_LEN)) {
                    apply(chunk, &mut elements[..to.len()]);
                    narrow_to_bytes(self.level(), &elements, to);
                }
            }),
        }
    }

    /// Like [`Cpu::write_in_parallel`], for an array whose pages may not be mapped yet.
    fn write_new_pages<T: bytemuck::Pod + Send>(
        &self,
        to: &mut [T],
        element_ns: f64,
        write: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) {
        /// The bytes whose pages are mapped in one system call, and are still in cache when they are written.
        const CHUNK_BYTES: usize = 2 << 20;
        advise_huge_pages(bytemuck::cast_slice_mut(to));
        self.write_in_parallel(to, element_ns, |part, to| {
            let len = CHUNK_BYTES / size_of::<T>();
            for (chunk, to) in chunk_range(part, len).zip(to.chunks_mut(len)) {
                populate_pages(bytemuck::cast_slice_mut(to));
                write(chunk, to);
            }
        });
    }

    /// Partitions `to` among the threads and calls `write` for each part. Each element takes `element_ns`.
    fn write_in_parallel<T: Send>(&self, to: &mut [T], element_ns: f64, write: impl Fn(Range<usize>, &mut [T]) + Sync) {
        let (len, task_count) =
            (to.len(), ((to.len() as f64 * element_ns / COSTS.min_copy_task_ns) as usize).min(self.thread_count()));
        if task_count < 2 {
            return write(0..len, to);
        }
        let get_part = |task| partition_range(task, task_count, len);
        for_each_part(&self.create_team(0.0), to, (0..task_count).map(|task| get_part(task).len()), |task, to| {
            write(get_part(task), to)
        });
    }
}
