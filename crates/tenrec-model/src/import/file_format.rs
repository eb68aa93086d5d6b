//! Identifies the format of a model file from its first bytes.

/// The container format of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Onnx,
    TfLite,
    Json,
    Zip,
    Hdf5,
    /// A format that Tenrec does not read, with its description for messages.
    Foreign(&'static str),
}

impl FileFormat {
    /// Its description for messages, with an article.
    pub fn description(self) -> &'static str {
        match self {
            FileFormat::Onnx => "an ONNX model",
            FileFormat::TfLite => "a TFLite model",
            FileFormat::Json => "a JSON file, such as a TF.js model.json",
            FileFormat::Zip => "a ZIP archive, such as a .keras file or a PyTorch checkpoint",
            FileFormat::Hdf5 => "an HDF5 file",
            FileFormat::Foreign(description) => description,
        }
    }
}

/// Each row has a byte offset, the signature at that offset, and the format that it identifies.
const SIGNATURES: &[(usize, &[u8], FileFormat)] = &[
    (4, b"TFL3", FileFormat::TfLite),
    (0, b"PK\x03\x04", FileFormat::Zip),
    (0, b"\x89HDF\r\n\x1a\n", FileFormat::Hdf5),
    (4, b"ORTM", FileFormat::Foreign("a model in ONNX Runtime's .ort format")),
    (0, b"GGUF", FileFormat::Foreign("a GGUF model")),
    (4, b"\0\0\0\0{\"", FileFormat::Foreign("a safetensors file, which has weights but no graph")),
    (0, b"\x80\x02\x8a", FileFormat::Foreign("a PyTorch checkpoint")),
    (0, b"\x1f\x8b", FileFormat::Foreign("a gzip archive")),
    (0, b"version https://git-lfs", FileFormat::Foreign("a Git LFS pointer, not the file that it refers to")),
    // Field 1 of a SavedModel is its schema version, which is 1.
    (0, b"\x08\x01\x12", FileFormat::Foreign("the saved_model.pb of a TensorFlow SavedModel")),
    // Field 1 of an ONNX model is its IR version, and serializers write fields in order.
    (0, b"\x08", FileFormat::Onnx),
];

/// Returns the format of the file that starts with `header`, if it is a known one.
pub fn detect_file_format(header: &[u8]) -> Option<FileFormat> {
    let has_signature = |offset: usize, signature| header.get(offset..).is_some_and(|rest| rest.starts_with(signature));
    let row = SIGNATURES.iter().find(|&&(offset, signature, _)| has_signature(offset, signature));
    let text = header.strip_prefix("\u{feff}".as_bytes()).unwrap_or(header).trim_ascii_start();
    row.map(|&(_, _, format)| format).or(match text {
        [b'{', ..] => Some(FileFormat::Json),
        [b'<', ..] => Some(FileFormat::Foreign("an HTML or XML document")),
        _ => None,
    })
}
