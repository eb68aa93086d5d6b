//! Assigns the values of a schedule to *slots*, each of which is one buffer during a run.
//!
//! Between runs the buffers are in the device's pool, where all schedules share them. A slot remembers its recent
//! buffers and takes one of those again if it is idle, so that a repeated run finds its bind groups cached.

use super::device::{Device, PooledBuffer};
use crate::driver::{BufferId, ShaderStage, TextureSize};
use crate::sync::lock;
use std::sync::{Arc, Mutex};

/// The number of buffers that a slot remembers. An output needs several if the program holds earlier results.
const HISTORY_LEN: usize = 4;
/// Values share a storage buffer only if their sizes are within this ratio, so that a small value with a long lifetime
/// does not occupy a large buffer.
const MAX_SIZE_RATIO: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum SlotKind {
    /// Holds results that die during the run, one after another.
    Temporary,
    /// Holds one result that may outlive the run.
    Retained,
    /// Holds the copy of one host value. It is written before the submission, so no result can precede it.
    Upload,
}

pub(super) struct Slot {
    pub size: TextureSize,
    /// The id of the last value that it holds.
    pub last_value_id: usize,
    kind: SlotKind,
}

pub(super) struct MemoryPlan {
    pub slots: Vec<Slot>,
    /// Indexed by value id: the slot, if a shader writes the value or reads its uploaded copy.
    pub slot_indices: Vec<Option<usize>>,
    /// For each slot, its buffers from the most recent. It is empty before the first run.
    histories: Mutex<Vec<[Option<BufferId>; HISTORY_LEN]>>,
}

impl MemoryPlan {
    /// Returns, for each slot, one of its recent buffers if that is idle.
    pub fn reserve_buffers(&self, device: &Arc<Device>) -> Vec<Option<Arc<PooledBuffer>>> {
        let mut histories = lock(&self.histories);
        let is_repeated = !histories.is_empty();
        histories.resize(self.slots.len(), [None; HISTORY_LEN]);
        let result_slots = self.slots.iter().filter(|slot| slot.kind != SlotKind::Upload);
        // Twice the size leaves room for the uploads, and for the other schedules of a loop.
        let requested_bytes = 2 * result_slots.map(|slot| slot.size.size_bytes()).sum::<u64>();
        let mut pool = device.lock_pool();
        pool.record_run(if is_repeated { requested_bytes } else { 0 });
        let reserve_buffer = |(slot, history): (&Slot, &mut [Option<BufferId>; HISTORY_LEN])| {
            let take_buffer = |index: usize| {
                let recent_id = history[index]?;
                pool.take_buffer(slot.size, |id| id == recent_id).map(|id| (index, id))
            };
            let (index, id) = (0..HISTORY_LEN).find_map(take_buffer)?;
            history[..=index].rotate_right(1);
            Some(PooledBuffer::new(device, id, slot.size))
        };
        self.slots.iter().zip(histories.iter_mut()).map(reserve_buffer).collect()
    }

    /// Allocates a buffer for the slot at `slot_index`, which had none reserved, and remembers it.
    pub fn allocate_buffer(&self, device: &Arc<Device>, slot_index: usize) -> tenrec_core::Result<Arc<PooledBuffer>> {
        let buffer = PooledBuffer::allocate(device, self.slots[slot_index].size)?;
        let history = &mut lock(&self.histories)[slot_index];
        history.rotate_right(1);
        history[0] = Some(buffer.id);
        Ok(buffer)
    }

    /// Returns the host memory that it retains.
    pub fn get_size_bytes(&self) -> usize {
        let slot_bytes = size_of::<Slot>() + size_of::<[Option<BufferId>; HISTORY_LEN]>();
        self.slots.len() * slot_bytes + size_of_val(&self.slot_indices[..])
    }
}

/// Builds a [`MemoryPlan`] from the values of a schedule, in execution order.
pub(super) struct MemoryPlanner {
    plan: MemoryPlan,
    stage: ShaderStage,
    /// The temporary slots that hold no live value.
    free_indices: Vec<usize>,
}

impl MemoryPlanner {
    pub fn new(value_count: usize, stage: ShaderStage) -> MemoryPlanner {
        let plan = MemoryPlan { slots: Vec::new(), slot_indices: vec![None; value_count], histories: Mutex::default() };
        MemoryPlanner { plan, stage, free_indices: Vec::new() }
    }

    fn add_slot(&mut self, value_id: usize, size: TextureSize, kind: SlotKind) {
        self.plan.slot_indices[value_id] = Some(self.plan.slots.len());
        self.plan.slots.push(Slot { size, last_value_id: value_id, kind });
    }

    /// Adds the copy of the host value `value_id`, which has `len` elements, unless it has been added.
    pub fn add_upload(&mut self, value_id: usize, len: usize) {
        if self.plan.slot_indices[value_id].is_none() {
            self.add_slot(value_id, TextureSize::for_upload(len), SlotKind::Upload);
        }
    }

    /// Adds the result of a shader. It `is_temporary` if [`MemoryPlanner::free_value`] will be called for it.
    pub fn add_result(&mut self, value_id: usize, size: TextureSize, is_temporary: bool) {
        if !is_temporary {
            return self.add_slot(value_id, size, SlotKind::Retained);
        }
        let Some(slot_index) = self.take_free_slot(size) else {
            return self.add_slot(value_id, size, SlotKind::Temporary);
        };
        let slot = &mut self.plan.slots[slot_index];
        slot.size = std::cmp::max_by_key(size, slot.size, TextureSize::size_bytes);
        slot.last_value_id = value_id;
        self.plan.slot_indices[value_id] = Some(slot_index);
    }

    /// Removes and returns the smallest free slot that holds `size`, or else the largest that can grow to it. A texture
    /// must have exactly that size, since its dimensions determine the layout.
    fn take_free_slot(&mut self, size: TextureSize) -> Option<usize> {
        let get_cost = |(position, &slot_index): (usize, &usize)| {
            let slot_size = self.plan.slots[slot_index].size;
            let (slot_bytes, bytes) = (slot_size.size_bytes(), size.size_bytes());
            let is_compatible = match self.stage {
                ShaderStage::Compute => slot_bytes.max(bytes) <= MAX_SIZE_RATIO * slot_bytes.min(bytes),
                ShaderStage::Fragment => slot_size == size,
            };
            is_compatible.then_some((slot_bytes < bytes, slot_bytes.abs_diff(bytes), position))
        };
        let (_, _, position) = self.free_indices.iter().enumerate().filter_map(get_cost).min()?;
        Some(self.free_indices.remove(position))
    }

    /// Lets later results overwrite the value `value_id`.
    pub fn free_value(&mut self, value_id: usize) {
        let slot_index = self.plan.slot_indices[value_id];
        self.free_indices.extend(slot_index.filter(|&index| self.plan.slots[index].kind == SlotKind::Temporary));
    }

    pub fn finish(self) -> MemoryPlan {
        self.plan
    }
}
