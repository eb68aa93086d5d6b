//! The declaration of a tensor in a TFLite file: its type, shape, quantization and stored data.

use super::flatbuffer::FlatTable;
use crate::summary::{TensorSpec, to_partial_shape};
use tenrec_core::{DType, Result, Shape, ensure, invalid, shape, unsupported};

/// The type of a tensor's elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ElementType {
    /// A type that is stored as Tenrec stores it, or a string.
    Native(DType),
    /// Signed integers of 2 or 4 bits, packed from the low bits of each byte. They are computed as int8.
    PackedInt {
        bit_count: usize,
    },
    /// It is computed as float32.
    BFloat16,
    /// The handle of a variable or of a hash table.
    Resource,
    Unsupported(&'static str),
}

impl ElementType {
    fn from_code(code: u8) -> ElementType {
        ElementType::Native(match code {
            0 => DType::Float32,
            1 => DType::Float16,
            2 => DType::Int32,
            3 => DType::Uint8,
            4 => DType::Int64,
            5 => DType::String,
            6 => DType::Bool,
            7 => DType::Int16,
            8 => DType::Complex64,
            9 => DType::Int8,
            10 => DType::Float64,
            11 => return ElementType::Unsupported("complex128"),
            12 => DType::Uint64,
            13 => return ElementType::Resource,
            14 => return ElementType::Unsupported("variant"),
            15 => DType::Uint32,
            16 => DType::Uint16,
            17 => return ElementType::PackedInt { bit_count: 4 },
            18 => return ElementType::BFloat16,
            19 => return ElementType::PackedInt { bit_count: 2 },
            20 => return ElementType::Unsupported("uint4"),
            21 | 22 => return ElementType::Unsupported("float8"),
            _ => return ElementType::Unsupported("unknown"),
        })
    }

    /// The dtype that holds the elements in the model graph, if they are data of a supported type.
    pub fn dtype(self) -> Option<DType> {
        match self {
            ElementType::Native(dtype) => Some(dtype),
            ElementType::PackedInt { .. } => Some(DType::Int8),
            ElementType::BFloat16 => Some(DType::Float32),
            ElementType::Resource | ElementType::Unsupported(_) => None,
        }
    }
}

/// The parameters with which an integer `q` represents `scale * (q - zero_point)`.
pub struct AffineParameters {
    /// One positive scale for the tensor, or a non-negative one for each index of `axis`.
    pub scales: Vec<f32>,
    /// One for the tensor, or one for each index of `axis`.
    pub zero_points: Vec<i64>,
    pub axis: usize,
}

impl AffineParameters {
    /// Parses the table `QuantizationParameters` of an integer tensor of `shape`. Returns `None` if it has no scale.
    fn parse(table: FlatTable<'_>, shape: &[usize]) -> Result<Option<AffineParameters>> {
        let (scales, mut zero_points) = (table.read_vector::<f32>(2)?, table.read_vector::<i64>(3)?);
        if matches!(scales[..], [] | [0.0]) {
            return Ok(None);
        }
        if let Some(scale) = scales.iter().find(|scale| !(0.0..f32::INFINITY).contains(*scale)) {
            return Err(invalid!("expected a finite, non-negative scale, got {scale}"));
        }
        // Some files give a bias the axis of its filter.
        let axis = if shape.len() == 1 { 0 } else { table.read_scalar::<u32>(6)? as usize };
        let (scale_count, zero_point_count) = (scales.len(), zero_points.len());
        ensure!(
            scale_count == 1 || shape.get(axis) == Some(&scale_count),
            "expected one scale, or one for each index of axis {axis} of shape {shape:?}, got {scale_count}"
        );
        ensure!(
            zero_point_count <= 1 || zero_point_count == scale_count,
            "expected 1 or {scale_count} zero points, got {zero_point_count}"
        );
        if zero_points.iter().all(|&zero_point| zero_point == zero_points[0]) {
            zero_points.resize(1, 0);
        }
        Ok(Some(AffineParameters { scales, zero_points, axis }))
    }
}

/// One entry of a subgraph's `tensors`.
pub struct TensorDef<'a> {
    /// Its name, its dtype, and its shape with the dynamic dimensions.
    pub spec: TensorSpec,
    pub element_type: ElementType,
    /// Its shape in the file, in which a dynamic dimension has some default size.
    pub shape: Shape,
    /// The stored elements of a constant. It is empty for any other tensor.
    pub data: &'a [u8],
    /// The table `SparsityParameters`, if `data` is compressed.
    pub sparsity: Option<FlatTable<'a>>,
    pub quantization: Option<AffineParameters>,
    /// Whether it is the state of a recurrent operator, which persists between runs.
    pub is_variable: bool,
    /// A feature of the tensor that is not implemented.
    unsupported_feature: Option<&'static str>,
}

impl<'a> TensorDef<'a> {
    /// Parses the table `Tensor`, where `buffers` has the data of each of the model's buffers.
    pub fn parse(table: FlatTable<'a>, name: String, buffers: &[&'a [u8]]) -> Result<TensorDef<'a>> {
        let read_dims =
            |id| Ok::<_, tenrec_core::Error>(Vec::from_iter(table.read_vector::<i32>(id)?.into_iter().map(i64::from)));
        let (dims, signature_dims) = (read_dims(0)?, read_dims(7)?);
        let rank = dims.len().max(signature_dims.len());
        ensure!(rank <= shape::MAX_RANK, "expected at most {} dimensions, got {rank}", shape::MAX_RANK);
        let shape = Shape::from_iter(dims.iter().map(|&dim| usize::try_from(dim).unwrap_or(1)));
        let has_rank = rank > 0 || table.read_scalar::<u8>(8)? != 0;
        let partial_shape = to_partial_shape(if signature_dims.is_empty() { &dims } else { &signature_dims });
        let element_type = ElementType::from_code(table.read_scalar(1)?);
        let spec = TensorSpec { name, dtype: element_type.dtype(), shape: has_rank.then_some(partial_shape) };

        let buffer_index = table.read_scalar::<u32>(2)? as usize;
        let data = buffers.get(buffer_index).copied().or((buffer_index == 0).then_some(&[]));
        let data =
            data.ok_or_else(|| invalid!("expected a buffer index below {}, got {buffer_index}", buffers.len()))?;
        let parameters = table.get_table(4)?.filter(|_| spec.dtype.is_some_and(DType::is_integer));
        let unsupported_feature = match parameters.map_or(Ok(0), |parameters| parameters.read_scalar::<u8>(4))? {
            _ if table.read_scalar::<u32>(10)? != 0 => Some("weights in an external file"),
            0 => None,
            _ => Some("blockwise or custom quantization"),
        };
        let quantization = parameters.map_or(Ok(None), |parameters| AffineParameters::parse(parameters, &shape))?;
        let (is_variable, sparsity) = (table.read_scalar::<u8>(5)? != 0, table.get_table(6)?);
        Ok(TensorDef { spec, element_type, shape, data, sparsity, quantization, is_variable, unsupported_feature })
    }

    /// Returns an `Unsupported` error that names its type or another feature, if that is not implemented.
    pub fn check_supported(&self) -> Result<()> {
        match (self.element_type, self.unsupported_feature) {
            (ElementType::Unsupported(name), _) => Err(unsupported!("a tensor of type {name}")),
            (_, Some(feature)) => Err(unsupported!("{feature}")),
            _ => Ok(()),
        }
    }

    pub fn is_8_bit(&self) -> bool {
        matches!(self.spec.dtype, Some(DType::Int8 | DType::Uint8))
    }

    /// The scale and the zero point, if it is quantized with one of each.
    pub fn get_uniform_quantization(&self) -> Option<(f32, i64)> {
        let parameters = self.quantization.as_ref().filter(|parameters| parameters.scales.len() == 1)?;
        Some((parameters.scales[0], parameters.zero_points[0]))
    }
}
