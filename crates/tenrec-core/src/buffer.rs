//! The shared, immutable storage of a tensor, on the host or on a device, with its cache of prepacked weights.

use crate::memory_stats::PREPACKED_BYTES;
use crate::{AlignedBuffer, Result};
use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// The number of cache entries that a buffer may keep at any size: one layout for each of two uses of a weight.
const MIN_CACHE_ENTRIES: usize = 2;
/// The maximum number of cache entries of a buffer.
const MAX_CACHE_ENTRIES: usize = 8;
/// Beyond [`MIN_CACHE_ENTRIES`], the cache holds at most this multiple of the buffer's size. A Winograd transform
/// alone takes up to 7 times the size of its filter.
const MAX_CACHE_SIZE_RATIO: usize = 12;

/// Elements that are stored in a device's memory.
pub trait DeviceBuffer: Any + Send + Sync {
    /// Waits until the device has computed the elements, and copies them to the host.
    fn download(&self) -> Result<AlignedBuffer>;

    /// Runs the index checks that the device deferred while it computed the elements.
    fn run_deferred_checks(&self) -> Result<()> {
        Ok(())
    }
}

/// The cache key of a device buffer's copy on the host.
#[derive(Clone, PartialEq, Eq)]
struct HostCopyKey;

/// Another representation of a buffer's elements.
struct CacheEntry {
    key: Box<dyn Any + Send>,
    buffer: Buffer,
}

impl CacheEntry {
    fn new(key: Box<dyn Any + Send>, buffer: Buffer) -> CacheEntry {
        PREPACKED_BYTES.fetch_add(size_of_val(&buffer[..]), Relaxed);
        CacheEntry { key, buffer }
    }
}

impl Drop for CacheEntry {
    fn drop(&mut self) {
        PREPACKED_BYTES.fetch_sub(size_of_val(&self.buffer[..]), Relaxed);
    }
}

struct Storage {
    /// Empty if the elements are on a device.
    host: AlignedBuffer,
    device: Option<Box<dyn DeviceBuffer>>,
    /// Least recently used first.
    cache: Mutex<Vec<CacheEntry>>,
    is_used: AtomicBool,
}

/// A reference-counted, immutable array. It dereferences to its host memory, which is empty if it is a
/// [`DeviceBuffer`]: call [`Buffer::to_host`] first.
#[derive(Clone)]
pub struct Buffer(Arc<Storage>);

/// A reference to a [`Buffer`] that does not keep its memory allocated.
#[derive(Default)]
pub struct WeakBuffer(Weak<Storage>);

impl WeakBuffer {
    /// Whether it refers to `buffer`.
    pub fn points_to(&self, buffer: &Buffer) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&buffer.0)
    }

    /// Returns the buffer, unless it has been dropped.
    pub fn upgrade(&self) -> Option<Buffer> {
        self.0.upgrade().map(Buffer)
    }
}

impl Buffer {
    fn new(host: AlignedBuffer, device: Option<Box<dyn DeviceBuffer>>) -> Buffer {
        Buffer(Arc::new(Storage { host, device, cache: Mutex::default(), is_used: AtomicBool::new(false) }))
    }

    /// Wraps elements that are stored on a device.
    pub fn from_device(device_buffer: impl DeviceBuffer) -> Buffer {
        Buffer::new(AlignedBuffer::default(), Some(Box::new(device_buffer)))
    }

    /// Creates a weak reference to it.
    pub fn downgrade(&self) -> WeakBuffer {
        WeakBuffer(Arc::downgrade(&self.0))
    }

    /// Its elements, if they are stored on a device.
    pub fn device_buffer(&self) -> Option<&dyn DeviceBuffer> {
        self.0.device.as_deref()
    }

    /// Returns the same elements in host memory. A device buffer is downloaded only once.
    pub fn to_host(self) -> Result<Buffer> {
        match self.device_buffer() {
            Some(device_buffer) => self.get_or_pack(&HostCopyKey, || device_buffer.download()),
            None => Ok(self),
        }
    }

    /// Whether no other [`Buffer`] refers to the same storage.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Returns its host memory for an in-place update, if it is [unique](Buffer::is_unique) and not on a device.
    ///
    /// It then is a new buffer: its cache is empty, and no [`WeakBuffer`] refers to it.
    pub fn get_mut(&mut self) -> Option<&mut AlignedBuffer> {
        if !self.is_unique() || self.0.device.is_some() {
            return None;
        }
        match Arc::try_unwrap(std::mem::replace(self, AlignedBuffer::default().into()).0) {
            Ok(storage) => *self = storage.host.into(),
            Err(storage) => self.0 = storage,
        }
        Arc::get_mut(&mut self.0).map(|storage| &mut storage.host)
    }

    /// Records a use of the buffer, and returns whether there was an earlier one. A buffer that is used repeatedly is
    /// probably a weight, which amortizes [packing](Buffer::get_or_pack).
    pub fn mark_used(&self) -> bool {
        self.0.is_used.swap(true, Relaxed)
    }

    /// Returns the representation of this buffer that `key` identifies, such as a microkernel's packed layout or a
    /// copy on a device. Calls `pack` only on a cache miss.
    ///
    /// All plans share the cache, and its entries are dropped with the buffer.
    pub fn get_or_pack<K, B>(&self, key: &K, pack: impl FnOnce() -> Result<B>) -> Result<Buffer>
    where
        K: Any + Send + Eq + Clone,
        B: Into<Buffer>,
    {
        let mut cache = self.0.cache.lock().unwrap_or_else(PoisonError::into_inner);
        match cache.iter().position(|entry| entry.key.downcast_ref() == Some(key)) {
            Some(index) => cache[index..].rotate_left(1),
            None => {
                cache.push(CacheEntry::new(Box::new(key.clone()), pack()?.into()));
                evict_entries(&mut cache, self.len().saturating_mul(MAX_CACHE_SIZE_RATIO));
            }
        }
        Ok(cache[cache.len() - 1].buffer.clone())
    }
}

/// Removes the least recently used entries until the others have at most `max_len` `u32`s in total.
fn evict_entries(cache: &mut Vec<CacheEntry>, max_len: usize) {
    while cache.len() > MAX_CACHE_ENTRIES
        || (cache.len() > MIN_CACHE_ENTRIES && cache.iter().map(|entry| entry.buffer.len()).sum::<usize>() > max_len)
    {
        cache.remove(0);
    }
}

impl From<AlignedBuffer> for Buffer {
    fn from(host: AlignedBuffer) -> Buffer {
        Buffer::new(host, None)
    }
}

impl Deref for Buffer {
    type Target = AlignedBuffer;

    #[inline]
    fn deref(&self) -> &AlignedBuffer {
        &self.0.host
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the first element of the entry for `key`. On a miss, the entry has `len` copies of `element`.
    fn get_entry(buffer: &Buffer, key: u8, element: u32, len: usize) -> u32 {
        buffer.get_or_pack(&key, || AlignedBuffer::from_slice(&vec![element; len])).unwrap()[0]
    }

    #[test]
    fn packs_once_for_each_key() {
        let buffer = Buffer::from(AlignedBuffer::zeroed(1).unwrap());
        assert_eq!([(1, 10), (2, 20), (1, 30)].map(|(key, element)| get_entry(&buffer, key, element, 1)), [10, 20, 10]);
    }

    #[test]
    fn evicts_the_least_recently_used_entry_past_the_size_limit() {
        let buffer = Buffer::from(AlignedBuffer::zeroed(1).unwrap());
        let lookups = [(1, 10), (2, 20), (1, 11), (3, 30), (1, 12), (2, 21)];
        assert_eq!(lookups.map(|(key, element)| get_entry(&buffer, key, element, 5)), [10, 20, 10, 30, 10, 21]);
    }

    #[test]
    fn is_mutable_only_when_unique_and_then_invalidates_its_caches() {
        let mut buffer = Buffer::from(AlignedBuffer::zeroed(1).unwrap());
        let (clone, weak) = (buffer.clone(), buffer.downgrade());
        get_entry(&buffer, 1, 10, 1);
        assert!(buffer.get_mut().is_none());
        drop(clone);
        buffer.get_mut().unwrap()[0] = 5;
        assert_eq!((buffer[0], get_entry(&buffer, 1, 11, 1), weak.points_to(&buffer)), (5, 11, false));
    }
}
