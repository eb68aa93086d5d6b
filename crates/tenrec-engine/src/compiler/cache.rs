//! The cache of compiled graphs.

use super::compiled::CompiledGraph;
use crate::graph::Graph;
use crate::lru_cache::LruCache;
use crate::sync::lock;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};
use tenrec_core::{Backend, Result};

/// The capacity of the cache (64 MB).
const CAPACITY_BYTES: usize = 64 << 20;
/// A graph with more nodes is cached only when it is compiled for the second time. Most are a part of an unread
/// loop, which never recurs.
const MAX_NODES_CACHED_AT_ONCE: usize = 8192;
/// The number of such graphs whose hashes are remembered.
const HASH_HISTORY_LEN: usize = 32;

pub(crate) struct Compiler {
    backend: Arc<dyn Backend>,
    cache: Mutex<LruCache<Arc<Graph>, Arc<CompiledGraph>>>,
    /// The hashes of the latest large graphs that were not cached.
    uncached_hashes: Mutex<[u64; HASH_HISTORY_LEN]>,
}

impl Compiler {
    pub fn new(backend: Arc<dyn Backend>) -> Compiler {
        Compiler { backend, cache: Mutex::new(LruCache::new(CAPACITY_BYTES)), uncached_hashes: Mutex::default() }
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub fn cached_bytes(&self) -> usize {
        lock(&self.cache).size_bytes()
    }

    /// Returns `graph` compiled, from the cache if an equal graph is there. `get_sequence_number` maps a node id to
    /// a number that increases in the order in which the program created the nodes.
    pub fn compile(&self, graph: Graph, get_sequence_number: &dyn Fn(usize) -> u64) -> Result<Arc<CompiledGraph>> {
        if let Some(compiled) = lock(&self.cache).get(&graph) {
            return Ok(compiled.clone());
        }
        let graph = Arc::new(graph);
        let compiled = Arc::new(CompiledGraph::new(self.backend.clone(), graph.clone(), get_sequence_number)?);
        if graph.nodes.len() <= MAX_NODES_CACHED_AT_ONCE || self.record_compilation(&graph) {
            lock(&self.cache).insert(graph, compiled.clone(), compiled.size_bytes());
        }
        Ok(compiled)
    }

    /// Remembers the hash of `graph`, and returns whether it was already remembered.
    fn record_compilation(&self, graph: &Graph) -> bool {
        let (hash, mut hashes) = (FxBuildHasher.hash_one(graph), lock(&self.uncached_hashes));
        let is_repeated = hashes.contains(&hash);
        hashes.rotate_right(1);
        hashes[0] = hash;
        is_repeated
    }
}
