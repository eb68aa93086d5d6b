//! Reads the config and the weights from a `.keras` archive or an HDF5 file.

use super::budget::ByteBudget;
use super::hdf5::{Hdf5File, Hdf5Object};
use super::serialization::parse_keras_json;
use super::weights::{StoredWeight, WeightLayout};
use crate::error::add_location;
use crate::import::json::Json;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipSliceArchive};
use std::io::Read;
use tenrec_core::{Error, Result, ensure, invalid, unsupported};

/// The contents of a Keras file.
pub struct KerasFile {
    pub keras_version: String,
    pub model_config: Json,
    pub layout: WeightLayout,
    pub weights: Vec<StoredWeight>,
    /// The 32-bit little-endian elements of all `weights`.
    pub weight_data: Vec<u8>,
}

impl KerasFile {
    fn new(keras_version: &str, model_config: Json, layout: WeightLayout) -> KerasFile {
        let (keras_version, weights, weight_data) = (keras_version.into(), Vec::new(), Vec::new());
        KerasFile { keras_version, model_config, layout, weights, weight_data }
    }

    /// Appends `dataset` as the weight `path` of the top-level layer `group`.
    fn read_weight<'a>(
        &mut self,
        file: &Hdf5File<'a>,
        dataset: &Hdf5Object<'a>,
        path: &str,
        group: &str,
    ) -> Result<()> {
        file.budget.consume(size_of::<StoredWeight>() + path.len() + group.len())?;
        let locate = |cause| add_location(format_args!("weight {path:?}"), cause);
        let (shape, dtype) = file.read_dataset(dataset, &mut self.weight_data).map_err(locate)?;
        self.weights.push(StoredWeight { path: path.into(), group: group.into(), shape, dtype });
        Ok(())
    }

    /// Appends all datasets at or under `object`, which is at `path`.
    fn read_weight_tree<'a>(&mut self, file: &Hdf5File<'a>, object: &Hdf5Object<'a>, path: &str) -> Result<()> {
        if object.is_dataset() {
            return self.read_weight(file, object, path, "");
        }
        file.budget.consume(path.len())?;
        // The state of a random number generator is not a weight.
        let mut members = object.members.iter().filter(|(name, _)| !name.ends_with("seed_generator"));
        members.try_for_each(|(name, member)| self.read_weight_tree(file, member, &format!("{path}/{name}")))
    }
}

/// Reads a `.keras` file.
pub fn read_archive(bytes: &[u8]) -> Result<KerasFile> {
    let (archive, budget) = (ZipArchive::from_slice(bytes).map_err(to_zip_error)?, ByteBudget::new(bytes.len()));
    let read_entry = |name: &str| {
        let locate = |cause| add_location(format_args!("{name} in the zip archive"), cause);
        extract_entry(&archive, name, &budget).map_err(locate)
    };
    let parse_entry = |name| parse_keras_json(&read_entry(name)?).map_err(|cause| add_location(name, cause));
    let (model_config, metadata) = (parse_entry("config.json")?, parse_entry("metadata.json")?);
    let keras_version = metadata["keras_version"].as_str().unwrap_or_default();
    if keras_version.starts_with("2.") {
        return Err(unsupported!(
            "a .keras archive of Keras {keras_version:?} is not supported; save the model as .h5"
        ));
    }
    let weights_file = read_entry("model.weights.h5")?;
    let (file, root) = Hdf5File::open(&weights_file, ByteBudget::new(bytes.len()))?;
    let mut contents = KerasFile::new(keras_version, model_config, WeightLayout::Indexed);
    if let Some(layers) = root.members.get("layers") {
        contents.read_weight_tree(&file, layers, "layers")?;
    }
    Ok(contents)
}

fn to_zip_error(cause: rawzip::Error) -> Error {
    invalid!("the zip archive is truncated or corrupt: {cause}")
}

fn extract_entry(archive: &ZipSliceArchive<&[u8]>, name: &str, budget: &ByteBudget) -> Result<Vec<u8>> {
    let mut records = archive.entries();
    let record =
        records.find(|record| !record.as_ref().is_ok_and(|record| record.file_path().as_bytes() != name.as_bytes()));
    let record =
        record.ok_or_else(|| invalid!("it is missing, so the archive is not a Keras model"))?.map_err(to_zip_error)?;
    let entry = archive.get_entry(record.wayfinder()).map_err(to_zip_error)?;
    let decoder: Box<dyn Read> = match record.compression_method() {
        CompressionMethod::STORE => Box::new(entry.data()),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
        method => return Err(unsupported!("the compression method {method} is not supported")),
    };
    let (size_bytes, mut contents) =
        (usize::try_from(record.uncompressed_size_hint()).unwrap_or(usize::MAX), Vec::new());
    budget.consume(size_bytes)?;
    contents.try_reserve_exact(size_bytes).map_err(|_| Error::OutOfMemory { bytes: size_bytes })?;
    // The checksum is verified by the read that finds the end of the entry.
    let mut reader = entry.verifying_reader(decoder).take(size_bytes as u64 + 1);
    reader.read_to_end(&mut contents).map_err(|cause| invalid!("it is corrupt: {cause}"))?;
    ensure!(contents.len() == size_bytes, "it does not have its declared size of {size_bytes} bytes");
    Ok(contents)
}

/// Reads a `.h5` file of Keras 2 or 3.
pub fn read_hdf5_model(bytes: &[u8]) -> Result<KerasFile> {
    let (file, root) = Hdf5File::open(bytes, ByteBudget::new(bytes.len()))?;
    let read_text = |name| file.read_strings(&root, name).map(|strings| strings?.pop());
    let config_text = read_text("model_config")?
        .ok_or_else(|| invalid!("the HDF5 file has no model_config, so it holds only weights or is not from Keras"))?;
    let model_config = parse_keras_json(config_text.as_bytes()).map_err(|cause| add_location("model_config", cause))?;
    let keras_version = read_text("keras_version")?.unwrap_or_default();
    let mut contents = KerasFile::new(keras_version, model_config, WeightLayout::Named);
    let layers = root.get_descendant("model_weights")?;
    for layer_name in read_name_list(&file, layers, "layer_names")? {
        let group = layers.get_descendant(layer_name)?;
        for name in read_name_list(&file, group, "weight_names")? {
            contents.read_weight(&file, group.get_descendant(name)?, name.trim_end_matches(":0"), layer_name)?;
        }
    }
    Ok(contents)
}

/// Returns the strings of the attribute `key`, which Keras splits into `key0`, `key1` and so on if it is long.
fn read_name_list<'a>(file: &Hdf5File<'a>, group: &Hdf5Object<'a>, key: &str) -> Result<Vec<&'a str>> {
    let chunks = (0..).map_while(|index| file.read_strings(group, &format!("{key}{index}")).transpose());
    Ok(file.read_strings(group, key).transpose().into_iter().chain(chunks).collect::<Result<Vec<_>>>()?.concat())
}
