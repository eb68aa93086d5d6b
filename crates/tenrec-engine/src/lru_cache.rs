//! A least-recently-used cache whose capacity is in bytes.

use rustc_hash::FxBuildHasher;
use std::borrow::Borrow;
use std::hash::Hash;

/// Evicts the least recently used entries while their total size exceeds the capacity. The newest entry always stays.
///
/// ```
/// let mut cache = tenrec_engine::LruCache::new(100);
/// cache.insert("a", 1, 60);
/// cache.insert("b", 2, 60);
/// assert_eq!((cache.get("a").copied(), cache.get("b").copied()), (None, Some(2)));
/// ```
pub struct LruCache<K, V> {
    /// Each value with its size in bytes.
    entries: lru::LruCache<K, (V, usize), FxBuildHasher>,
    size_bytes: usize,
    capacity_bytes: usize,
}

impl<K: Hash + Eq, V> LruCache<K, V> {
    /// Creates an empty cache that holds up to `capacity_bytes`.
    pub fn new(capacity_bytes: usize) -> Self {
        LruCache { entries: lru::LruCache::unbounded_with_hasher(FxBuildHasher), size_bytes: 0, capacity_bytes }
    }

    /// Returns the value for `key`, and marks it as the most recently used.
    pub fn get<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).map(|(value, _)| value)
    }

    /// Inserts or replaces the `value` for `key`, which retains `size_bytes`.
    pub fn insert(&mut self, key: K, value: V, size_bytes: usize) {
        self.size_bytes += size_bytes;
        self.size_bytes -= self.entries.put(key, (value, size_bytes)).map_or(0, |(_, size_bytes)| size_bytes);
        while self.size_bytes > self.capacity_bytes && self.entries.len() > 1 {
            self.size_bytes -= self.entries.pop_lru().map_or(0, |(_, (_, size_bytes))| size_bytes);
        }
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.size_bytes = 0;
    }

    /// The total size of the entries.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }
}
