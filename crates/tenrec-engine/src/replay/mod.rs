//! Records the graph of one call, and replays it on other inputs.
//!
//! A recording has three parts. Nodes that depend only on constants are computed once. The *prologue* depends on
//! weights too, and runs again when one changes. The *body* depends on the other parameters, and runs on every replay.

mod folding;
mod hoist;
mod recorder;
mod recording;

pub use recorder::Recorder;
pub use recording::Recording;
