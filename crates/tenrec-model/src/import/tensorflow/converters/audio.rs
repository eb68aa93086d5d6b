//! Converts the ops that decode audio and compute speech features.

use crate::graph::AudioOp;
use crate::import::tensorflow::op_context::ConverterTable;
use crate::import::tensorflow_ops::{emit_spectrogram, read_mfcc};

pub const CONVERTERS: ConverterTable = &[
    ("DecodeWav", |node| {
        // A count of -1 keeps that of the file.
        let read_count = |name| match node.attributes.get_or(name, -1i64)? {
            -1 => Ok(None),
            _ => node.attributes.get(name).map(Some),
        };
        node.apply(AudioOp::DecodeWav {
            channel_count: read_count("desired_channels")?,
            sample_count: read_count("desired_samples")?,
        })
    }),
    ("AudioSpectrogram", |node| {
        node.get_inputs().and_then(|[audio]| emit_spectrogram(node, node.builder, &node.attributes, audio))
    }),
    ("Mfcc", |node| node.apply(read_mfcc(&node.attributes)?)),
];
