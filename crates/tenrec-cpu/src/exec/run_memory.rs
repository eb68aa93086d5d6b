//! The memory of one run, of which threads access disjoint parts.
//!
//! The accessors check that each access lies inside its value. That no two accesses conflict is a property of the
//! schedule, which [`verify_plan`](super::verifier::verify_plan) checks in tests.

use crate::exec::compiled::CompiledPlan;
use crate::schedule::memory::MemoryLocation;
use smallvec::SmallVec;
use std::ops::Range;
use tenrec_core::{AlignedBuffer, Buffer, PlanInput, Result};
use tenrec_cpu_simd::MatrixViewMut;

/// The storage of a value whose location is [`MemoryLocation::Buffer`].
enum ValueBuffer {
    Allocated(AlignedBuffer),
    /// The donated input at this index.
    Donated(usize),
}

pub struct RunMemory<'a> {
    plan: &'a CompiledPlan,
    inputs: &'a [PlanInput<'a>],
    /// It is accessed only through `arena_start`.
    _arena: AlignedBuffer,
    arena_start: *mut f32,
    /// They are accessed only through `buffer_starts`.
    buffers: SmallVec<ValueBuffer, 2>,
    buffer_starts: SmallVec<*mut f32, 2>,
}

// SAFETY: the pointers address memory that it owns or borrows exclusively. Only unsafe methods dereference them, and
// their callers exclude conflicting accesses.
unsafe impl Sync for RunMemory<'_> {}

impl<'a> RunMemory<'a> {
    /// Allocates the memory for running `plan`. Panics unless `inputs` are host buffers of the plan's lengths.
    pub fn new(plan: &'a CompiledPlan, inputs: &'a mut [PlanInput<'_>]) -> Result<RunMemory<'a>> {
        let (graph, memory) = (&plan.graph, &plan.memory);
        assert!(inputs.iter().map(|input| input.len()).eq(graph.value_lens[..graph.input_count].iter().copied()));
        let mut arena =
            if memory.arena_len > 0 { AlignedBuffer::new(memory.arena_len)? } else { AlignedBuffer::default() };
        let (mut buffers, mut buffer_starts) = (SmallVec::new(), SmallVec::new());
        for &value in &memory.buffer_values {
            let node = &graph.nodes[value - graph.input_count];
            if node.in_place_update.is_some()
                && let PlanInput::Donated(base) = &mut inputs[node.inputs[0]]
                && let Some(base) = base.get_mut()
            {
                assert_eq!(base.len(), graph.value_lens[value]);
                buffer_starts.push(base.as_mut_ptr().cast());
                buffers.push(ValueBuffer::Donated(node.inputs[0]));
            } else {
                let mut buffer = AlignedBuffer::new(graph.value_lens[value])?;
                buffer_starts.push(buffer.as_mut_ptr().cast());
                buffers.push(ValueBuffer::Allocated(buffer));
            }
        }
        let arena_start = arena.as_mut_ptr().cast();
        Ok(RunMemory { plan, inputs, _arena: arena, arena_start, buffers, buffer_starts })
    }

    /// Returns the buffer of `value` if it is an input of the plan.
    pub fn get_input(&self, value: usize) -> Option<&Buffer> {
        self.inputs.get(value).map(|input| &**input)
    }

    /// Whether `value` is stored in a donated input, which still holds the base of its `UpdateSlice`.
    pub fn is_donated(&self, value: usize) -> bool {
        let location = self.plan.memory.locations[value];
        matches!(location, MemoryLocation::Buffer(index) if matches!(self.buffers[index], ValueBuffer::Donated(_)))
    }

    /// Returns the address of the stored `value`, after checking that it has at least `min_len` elements.
    #[inline]
    fn get_start(&self, value: usize, min_len: usize) -> *mut f32 {
        let len = self.plan.graph.value_lens[value];
        assert!(min_len <= len);
        match self.plan.memory.locations[value] {
            MemoryLocation::Buffer(index) => self.buffer_starts[index],
            MemoryLocation::Arena(offset) => {
                assert!(offset + len <= self.plan.memory.arena_len);
                self.arena_start.wrapping_add(offset)
            }
            MemoryLocation::Input | MemoryLocation::Unallocated => panic!("value {value} is not stored by this run"),
        }
    }

    /// Returns the address of `value`, for prefetching.
    pub fn get_address(&self, value: usize) -> usize {
        self.get_input(value).map_or_else(|| self.get_start(value, 0).addr(), |buffer| buffer.as_ptr().addr())
    }

    /// Returns `offsets` of `value`.
    ///
    /// # Safety
    /// Nothing writes those elements while the slice is in use.
    #[inline]
    pub unsafe fn get_slice(&self, value: usize, offsets: Range<usize>) -> &[f32] {
        match self.get_input(value) {
            Some(buffer) => &buffer.cast()[offsets],
            // SAFETY: `get_start` checks the bounds, and the caller excludes writes.
            None => unsafe {
                std::slice::from_raw_parts(
                    self.get_start(value, offsets.end).wrapping_add(offsets.start),
                    offsets.len(),
                )
            },
        }
    }

    /// Returns all of `value`.
    ///
    /// # Safety
    /// As for [`RunMemory::get_slice`].
    #[inline]
    pub unsafe fn get_value(&self, value: usize) -> &[f32] {
        // SAFETY: the caller's contract.
        unsafe { self.get_slice(value, 0..self.plan.graph.value_lens[value]) }
    }

    /// Returns the submatrix of `value` that starts at `offset` and has the dimensions `[row_count, width]`.
    ///
    /// # Safety
    /// Nothing else accesses those elements while the view is in use.
    #[inline]
    pub unsafe fn get_matrix_mut(
        &self,
        value: usize,
        offset: usize,
        [row_count, width]: [usize; 2],
        row_stride: usize,
    ) -> MatrixViewMut<'_> {
        assert!(row_count > 0);
        let start = self.get_start(value, offset + (row_count - 1) * row_stride + width);
        // SAFETY: `get_start` checked the bounds, and the caller excludes other accesses.
        unsafe { MatrixViewMut::from_raw(start.add(offset), row_count, width, row_stride) }
    }

    /// Returns the outputs of the plan, after all its groups have run.
    pub fn into_outputs(self) -> Vec<Buffer> {
        let to_buffer = |buffer| match buffer {
            ValueBuffer::Allocated(buffer) => Buffer::from(buffer),
            ValueBuffer::Donated(input) => Buffer::clone(&self.inputs[input]),
        };
        let buffers: SmallVec<Buffer, 2> = self.buffers.into_iter().map(to_buffer).collect();
        let get_output = |&value: &usize| match self.plan.memory.locations[value] {
            MemoryLocation::Buffer(index) => buffers[index].clone(),
            _ => Buffer::clone(&self.inputs[value]),
        };
        self.plan.graph.outputs.iter().map(get_output).collect()
    }
}
