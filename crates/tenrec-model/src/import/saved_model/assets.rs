//! Reads the files in a SavedModel's `assets` directory, such as vocabularies.

use super::proto::{AssetFile, MetaGraphProto, decode_message};
use crate::error::{Error, Result};
use crate::graph::Checkpoint;
use crate::import::files::{find_model_file, read_file};
use crate::import::tensorflow::GraphDef;
use std::path::Path;
use std::sync::Arc;
use tenrec_core::invalid;
use tenrec_ops::fill_with_string;

/// The collection that lists the assets in TensorFlow 1.
const ASSET_COLLECTION: &str = "saved_model_assets";
/// The ops that read the contents of an asset.
const READING_OPS: [&str; 3] = ["ReadFile", "InitializeTableFromTextFile", "InitializeTableFromTextFileV2"];

fn list_asset_files(meta_graph: &MetaGraphProto) -> tenrec_core::Result<Vec<AssetFile>> {
    let collected =
        meta_graph.collections.get(ASSET_COLLECTION).into_iter().flat_map(|collection| &collection.messages.list);
    let collected = collected.map(|message| decode_message(message.value.clone()));
    meta_graph.assets.iter().cloned().map(Ok).chain(collected).collect()
}

/// Makes the node of each asset of `meta_graph` return the asset's path next to `graph_path`, and stores the contents in
/// `graph` if it has an op that reads any. An asset that cannot be read is an error only for such an op.
pub fn bind_assets(graph_path: &Path, meta_graph: &MetaGraphProto, graph: &mut GraphDef) -> Result<()> {
    let mut assets = Checkpoint::default();
    let bodies = graph.functions.values().map(|function| &function.body).chain([&graph.body]);
    let reads_assets = bodies.flat_map(|body| &body.nodes).any(|node| READING_OPS.contains(&node.op()));
    for AssetFile { tensor, file_name } in list_asset_files(meta_graph).map_err(Error::file(graph_path))? {
        let relative_path = Path::new("assets").join(&file_name);
        let Some(resolved_path) = find_model_file(graph_path, &relative_path).transpose() else {
            return Err(Error::file(graph_path)(invalid!("the asset {file_name:?} is outside the model's directory")));
        };
        let path = graph_path.with_file_name(relative_path).into_os_string().into_encoded_bytes();
        if let Some(index) = graph.body.find_index(&tensor.name) {
            graph.body.nodes[index].bound_value = Some(fill_with_string(&path, &[]).into());
        }
        if reads_assets {
            let bytes = resolved_path.and_then(|path| read_file(&path)).map_err(|cause| invalid!("{cause}"));
            assets.insert(path, bytes.and_then(|bytes| fill_with_string(&bytes, &[])));
        }
    }
    graph.assets = Arc::new(assets);
    Ok(())
}
