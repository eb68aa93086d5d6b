//! What recordings cache for the current values of their weights, and its release when a weight is dropped.

use crate::lazy::{BoundInputs, LazyNode};
use crate::sync::lock;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, Weak};

/// The state of a recording that stays valid until one of its weights changes.
pub(crate) struct Binding {
    pub weights: Vec<Weak<LazyNode>>,
    pub weight_bytes: u64,
    /// The results that depend only on the weights and on constants.
    pub folded: Vec<Arc<LazyNode>>,
    /// The buffers of the weights and of `folded`, once they have all been computed.
    pub bound_inputs: Option<Arc<BoundInputs>>,
}

impl Binding {
    /// Drops it, and returns the size of its weights if unfinished jobs keep their buffers allocated.
    pub fn release(self) -> u64 {
        if self.bound_inputs.is_some_and(|inputs| Arc::strong_count(&inputs) > 1) { self.weight_bytes } else { 0 }
    }
}

pub(crate) type BindingSlot = Mutex<Option<Binding>>;

/// The bindings of an engine's recordings, and the folded results that they share.
#[derive(Default)]
pub(crate) struct BindingRegistry {
    slots: Vec<Weak<BindingSlot>>,
    /// By the fingerprint of the expression. The recordings own the nodes.
    folded_nodes: FxHashMap<u128, Weak<LazyNode>>,
}

impl BindingRegistry {
    /// Creates the slot of a new recording.
    pub fn create_slot(&mut self) -> Arc<BindingSlot> {
        let slot = Arc::default();
        if self.slots.len() == self.slots.capacity() {
            self.slots.retain(|slot| slot.strong_count() > 0);
        }
        self.slots.push(Arc::downgrade(&slot));
        slot
    }

    /// Returns the live node that holds the expression with `fingerprint`.
    pub fn find_folded(&self, fingerprint: u128) -> Option<Arc<LazyNode>> {
        self.folded_nodes.get(&fingerprint)?.upgrade()
    }

    pub fn insert_folded(&mut self, fingerprint: u128, node: &Arc<LazyNode>) {
        if self.folded_nodes.len() == self.folded_nodes.capacity() {
            self.folded_nodes.retain(|_, node| node.strong_count() > 0);
            self.folded_nodes.reserve(self.folded_nodes.len());
        }
        self.folded_nodes.insert(fingerprint, Arc::downgrade(node));
    }

    /// The total size of the live folded results.
    pub fn get_folded_bytes(&self) -> u64 {
        self.folded_nodes.values().filter_map(Weak::upgrade).map(|node| node.size_bytes()).sum()
    }

    /// The slots of the live recordings.
    pub fn get_slots(&self) -> Vec<Arc<BindingSlot>> {
        self.slots.iter().filter_map(Weak::upgrade).collect()
    }
}

/// Empties `slot` if one of its weights has been dropped. Returns the result of [`Binding::release`], or 0.
pub(super) fn release_if_stale(slot: &BindingSlot) -> u64 {
    let is_stale = |binding: &mut Binding| binding.weights.iter().any(|weight| weight.strong_count() == 0);
    let stale_binding = lock(slot).take_if(is_stale);
    stale_binding.map_or(0, Binding::release)
}
