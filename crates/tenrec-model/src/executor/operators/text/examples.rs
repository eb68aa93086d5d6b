//! Parses serialized `tf.train.Example`s. The tags of the messages are those of TensorFlow's `feature.proto`.

use crate::error::add_location;
use crate::executor::call::Call;
use crate::executor::operators::host_data::{create_row_splits, create_sparse_rows, take_slices};
use crate::graph::FeatureLayout;
use prost::{Message, Oneof};
use std::collections::BTreeMap;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops as ops;

#[derive(Message)]
struct Example {
    #[prost(message, required, tag = "1")]
    features: FeatureMap,
}

#[derive(Message)]
struct FeatureMap {
    #[prost(btree_map = "string, message", tag = "1")]
    by_key: BTreeMap<String, Feature>,
}

#[derive(Message, PartialEq)]
struct Feature {
    #[prost(oneof = "FeatureValues", tags = "1, 2, 3")]
    values: Option<FeatureValues>,
}

#[derive(Oneof, PartialEq)]
enum FeatureValues {
    #[prost(message, tag = "1")]
    Strings(StringList),
    #[prost(message, tag = "2")]
    Floats(FloatList),
    #[prost(message, tag = "3")]
    Integers(IntegerList),
}

#[derive(Message, PartialEq)]
struct StringList {
    #[prost(bytes = "vec", repeated, tag = "1")]
    elements: Vec<Vec<u8>>,
}

#[derive(Message, PartialEq)]
struct FloatList {
    #[prost(float, repeated, tag = "1")]
    elements: Vec<f32>,
}

#[derive(Message, PartialEq)]
struct IntegerList {
    #[prost(int64, repeated, tag = "1")]
    elements: Vec<i64>,
}

/// One feature of a batch of examples.
struct FeatureColumn {
    /// A vector with the values of each example in turn.
    values: Value,
    /// The number of values of each example, or `None` if it lacks the feature.
    lens: Vec<Option<usize>>,
}

impl FeatureColumn {
    fn collect(call: &Call<'_>, examples: &[Example], key: &str, dtype: DType) -> Result<FeatureColumn> {
        let (mut strings, mut number_bytes, mut lens) = (Vec::new(), Vec::<u8>::new(), Vec::new());
        for (index, example) in examples.iter().enumerate() {
            let values = example.features.by_key.get(key).and_then(|feature| feature.values.as_ref());
            let (actual_dtype, len) = match values {
                None => (dtype, None),
                Some(FeatureValues::Strings(StringList { elements })) => {
                    strings.extend(elements.iter().map(|bytes| Arc::from(&bytes[..])));
                    (DType::String, Some(elements.len()))
                }
                Some(FeatureValues::Floats(FloatList { elements })) => {
                    number_bytes.extend_from_slice(bytemuck::cast_slice(elements));
                    (DType::Float32, Some(elements.len()))
                }
                Some(FeatureValues::Integers(IntegerList { elements })) => {
                    number_bytes.extend_from_slice(bytemuck::cast_slice(elements));
                    (DType::Int64, Some(elements.len()))
                }
            };
            ensure!(actual_dtype == dtype, "expected {dtype} values in example {index}, got {actual_dtype}");
            lens.push(len);
        }
        let shape = [lens.iter().flatten().sum()];
        let values = match dtype {
            DType::String => Value::from_strings(strings, &shape)?,
            _ => call.from_slice(&number_bytes, &shape, dtype)?,
        };
        Ok(FeatureColumn { values, lens })
    }

    fn list_row_lens(&self) -> Vec<usize> {
        self.lens.iter().map(|len| len.unwrap_or(0)).collect()
    }

    /// Returns `row_len` elements for each example: its values, followed by repetitions of `default`.
    fn pad_rows(&self, call: &Call<'_>, row_len: usize, default: &Value) -> Result<Value> {
        let mut sources = ops::try_with_capacity(shape::checked_size(&[self.lens.len(), row_len])?)?;
        let (mut row_start, default_sources) = (0, self.values.size()..self.values.size() + default.size());
        for len in self.list_row_lens() {
            sources.extend((row_start..row_start + len).chain(default_sources.clone().cycle()).take(row_len));
            row_start += len;
        }
        take_slices(
            call,
            &ops::concat(call, &[self.values.clone(), default.reshape(&[default.size()])?], 0)?,
            &sources,
            0,
        )
    }

    /// Returns a tensor of shape `batch` followed by `dims`.
    fn to_dense(&self, call: &Call<'_>, batch: &[usize], dims: &[usize], default: &Value) -> Result<Value> {
        let size = shape::check(dims)?;
        ensure!([0, size].contains(&default.size()), "expected a default of shape {dims:?}, got {default:?}");
        for (index, len) in self.lens.iter().enumerate() {
            let is_defined = len.is_some() || default.size() == size;
            ensure!(is_defined, "it is missing from example {index}, and has no default");
            let len = len.unwrap_or(size);
            ensure!(len == size, "expected {size} values in example {index}, got {len}");
        }
        self.pad_rows(call, size, default)?.reshape(&ops::concat_dims(&[batch, dims]))
    }

    /// Returns a tensor of shape `batch`, followed by the maximum number of elements of shape `dims`, and by `dims`.
    fn to_padded(&self, call: &Call<'_>, batch: &[usize], dims: &[usize], default: &Value) -> Result<Value> {
        let (size, lens) = (shape::check(dims)?.max(1), self.list_row_lens());
        ensure!(default.size() == 1, "expected a scalar default, got {default:?}");
        for (index, len) in lens.iter().enumerate() {
            ensure!(len % size == 0, "expected a multiple of {size} values in example {index}, got {len}");
        }
        let max_len = lens.into_iter().max().unwrap_or(0);
        self.pad_rows(call, max_len, default)?.reshape(&ops::concat_dims(&[batch, &[max_len / size], dims]))
    }

    /// Returns the indices, the values and the dense shape of a sparse tensor of rank `batch.len() + 1`.
    fn to_sparse(&self, call: &Call<'_>, batch: &[usize]) -> Result<[Value; 3]> {
        let [indices, dense_shape] = create_sparse_rows(call, &self.list_row_lens())?;
        let keep_axes = |x: &Value| ops::narrow(call, x, x.rank() - 1, 1 - batch.len(), batch.len() + 1);
        Ok([keep_axes(&indices)?, self.values.clone(), keep_axes(&dense_shape)?])
    }
}

pub fn parse_examples(call: &Call<'_>, features: &[(DType, FeatureLayout)]) -> Result<Vec<Value>> {
    let (serialized, keys, mut defaults) = (call.tensor(0)?, call.tensor(1)?.strings()?, 2..);
    ensure!(serialized.rank() <= 1, "expected serialized to be a scalar or a vector, got {serialized:?}");
    ensure!(keys.len() == features.len(), "expected {} feature keys, got {}", features.len(), keys.len());
    let decode_example = |(index, bytes): (usize, &Arc<[u8]>)| {
        Example::decode(&bytes[..]).map_err(|cause| invalid!("string {index} is not a tf.train.Example: {cause}"))
    };
    let examples = serialized.strings()?.iter().enumerate().map(decode_example).collect::<Result<Vec<_>>>()?;
    let (batch, mut outputs) = (serialized.shape(), Vec::new());
    for ((dtype, layout), key) in features.iter().zip(keys.iter().map(|key| String::from_utf8_lossy(key))) {
        let mut take_default = || call.tensor(defaults.next().unwrap_or(0));
        let tensors = FeatureColumn::collect(call, &examples, &key, *dtype).and_then(|column| match layout {
            FeatureLayout::Sparse => column.to_sparse(call, batch).map(Vec::from),
            FeatureLayout::Dense(dims) => Ok(vec![column.to_dense(call, batch, dims, &take_default()?)?]),
            FeatureLayout::Padded(dims) => Ok(vec![column.to_padded(call, batch, dims, &take_default()?)?]),
            FeatureLayout::Ragged => Ok(vec![column.values.clone(), create_row_splits(call, &column.list_row_lens())?]),
        });
        outputs.extend(tensors.map_err(|cause| add_location(format_args!("feature {key:?}"), cause))?);
    }
    Ok(outputs)
}
