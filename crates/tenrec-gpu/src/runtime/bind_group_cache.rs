//! The uniform buffers and the bind groups of recent schedules, in a least-recently-used cache that is bounded in bytes.

use crate::driver::{BindGroupId, Bindings, BufferId, Driver, UniformBufferId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::ops::Range;
use tenrec_core::Result;

/// The capacity (64 MB), which is at most a thousand schedules. The most recent one stays even if it exceeds this.
const CAPACITY_BYTES: usize = 64 << 20;
/// Estimates of what a driver allocates: a uniform buffer takes at least 64 KB on DX12, and a bind group about 1 KB.
const SCHEDULE_OVERHEAD_BYTES: usize = 64 << 10;
const BIND_GROUP_BYTES: usize = 1 << 10;
/// The maximum number of bind groups of one dispatch. It needs several if it reads or writes a buffer that alternates.
const MAX_BIND_GROUPS_PER_DISPATCH: usize = 8;

struct CachedBindGroup {
    id: BindGroupId,
    buffers: Vec<BufferId>,
}

/// The driver's resources for one schedule.
pub(super) struct ScheduleBindings {
    uniform_buffer: UniformBufferId,
    /// The contents of that buffer.
    uniforms: Vec<u32>,
    /// By the start of a dispatch's uniforms: its bind groups, least recently used first.
    bind_groups: FxHashMap<usize, Vec<CachedBindGroup>>,
    bind_group_count: usize,
    /// Includes every buffer that those bind groups refer to.
    bound_buffers: FxHashSet<BufferId>,
    /// The cache's `use_count` when it was last used.
    last_use: u64,
}

impl ScheduleBindings {
    fn size_bytes(&self) -> usize {
        SCHEDULE_OVERHEAD_BYTES + 2 * size_of_val(&self.uniforms[..]) + BIND_GROUP_BYTES * self.bind_group_count
    }

    /// Sets the uniforms from `offset`. It writes only the range that differs from the previous run's.
    pub fn update_uniforms(&mut self, driver: &mut dyn Driver, offset: usize, uniforms: &[u32]) -> Result<()> {
        let stored = &mut self.uniforms[offset..][..uniforms.len()];
        if stored != uniforms {
            let is_changed = |&index: &usize| stored[index] != uniforms[index];
            let start = (0..uniforms.len()).find(is_changed).unwrap_or(0);
            let end = (0..uniforms.len()).rfind(is_changed).map_or(0, |index| index + 1);
            driver.write_uniforms(self.uniform_buffer, offset + start, &uniforms[start..end])?;
            stored.copy_from_slice(uniforms);
        }
        Ok(())
    }

    /// Returns the bind group of `buffers` for the dispatch whose uniforms are at `uniform_range`.
    pub fn get_or_create_bind_group(
        &mut self,
        driver: &mut dyn Driver,
        uniform_range: Range<usize>,
        buffers: &[BufferId],
    ) -> Result<BindGroupId> {
        let groups = self.bind_groups.entry(uniform_range.start).or_default();
        if let Some(index) = groups.iter().rposition(|group| group.buffers == buffers) {
            groups[index..].rotate_left(1);
            return Ok(groups[groups.len() - 1].id);
        }
        let id = driver.create_bind_group(Bindings { uniform_buffer: self.uniform_buffer, uniform_range, buffers })?;
        groups.push(CachedBindGroup { id, buffers: buffers.into() });
        self.bound_buffers.extend(buffers);
        if groups.len() > MAX_BIND_GROUPS_PER_DISPATCH {
            driver.destroy_bind_group(groups.remove(0).id);
        } else {
            self.bind_group_count += 1;
        }
        Ok(id)
    }

    fn destroy_bind_groups(&mut self, driver: &mut dyn Driver, is_selected: impl Fn(&CachedBindGroup) -> bool) {
        for groups in self.bind_groups.values_mut() {
            for group in groups.extract_if(.., |group| is_selected(group)) {
                driver.destroy_bind_group(group.id);
                self.bind_group_count -= 1;
            }
        }
    }
}

#[derive(Default)]
pub(super) struct BindGroupCache {
    /// By schedule id.
    schedules: FxHashMap<u64, ScheduleBindings>,
    size_bytes: usize,
    use_count: u64,
}

impl BindGroupCache {
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Calls `bind` with the resources of the schedule `schedule_id`, which has `uniform_len` `u32`s of uniforms.
    pub fn with_schedule<T>(
        &mut self,
        driver: &mut dyn Driver,
        (schedule_id, uniform_len): (u64, usize),
        bind: impl FnOnce(&mut dyn Driver, &mut ScheduleBindings) -> Result<T>,
    ) -> Result<T> {
        let (previous_bytes, schedule) = match self.schedules.entry(schedule_id) {
            Entry::Occupied(entry) => (entry.get().size_bytes(), entry.into_mut()),
            Entry::Vacant(entry) => {
                let schedule = ScheduleBindings {
                    uniform_buffer: driver.create_uniform_buffer(uniform_len)?,
                    uniforms: vec![0; uniform_len],
                    bind_groups: FxHashMap::default(),
                    bind_group_count: 0,
                    bound_buffers: FxHashSet::default(),
                    last_use: 0,
                };
                (0, entry.insert(schedule))
            }
        };
        self.use_count += 1;
        schedule.last_use = self.use_count;
        let result = bind(driver, schedule);
        self.size_bytes += schedule.size_bytes() - previous_bytes;
        self.evict_schedules(driver);
        result
    }

    fn evict_schedules(&mut self, driver: &mut dyn Driver) {
        while self.size_bytes > CAPACITY_BYTES && self.schedules.len() > 1 {
            let oldest_id = self.schedules.iter().min_by_key(|(_, schedule)| schedule.last_use).map(|(&id, _)| id);
            let mut schedule = oldest_id.and_then(|id| self.schedules.remove(&id)).expect("the cache is not empty");
            self.size_bytes -= schedule.size_bytes();
            schedule.destroy_bind_groups(driver, |_| true);
            driver.destroy_uniform_buffer(schedule.uniform_buffer);
        }
    }

    /// Destroys the bind groups that refer to `buffer`, which would keep it allocated.
    pub fn unbind_buffer(&mut self, driver: &mut dyn Driver, buffer: BufferId) {
        for schedule in self.schedules.values_mut() {
            if schedule.bound_buffers.remove(&buffer) {
                let previous_bytes = schedule.size_bytes();
                schedule.destroy_bind_groups(driver, |group| group.buffers.contains(&buffer));
                self.size_bytes -= previous_bytes - schedule.size_bytes();
            }
        }
    }
}
