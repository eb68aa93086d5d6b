//! Imports TensorFlow graphs, which both TF.js graph models and SavedModels contain.

mod converters;
pub mod dtypes;
mod frames;
mod graph_def;
mod graph_importer;
mod op_context;
mod output_names;
mod session;

pub use graph_def::{Dialect, FunctionDef, GraphDef, NodeDef, NodeMap, get_node_name};
pub use session::{GraphEndpoint, GraphSession};
