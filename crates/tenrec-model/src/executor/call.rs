//! The arguments of one execution of a node.

use super::state::State;
use super::value::{RuntimeValue, RuntimeValues};
use crate::graph::Origin;
use crate::runtime::Runtime;
use smallvec::SmallVec;
use std::ops::Deref;
use tenrec_core::{DType, Result, Scalar, Shape, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};

/// The maximum number of elements of an input that is read as a parameter, such as a shape or the sizes of a split.
const MAX_PARAMETER_LEN: usize = 1 << 20;

/// What all nodes of one run share.
pub struct Context<'a> {
    pub runtime: &'a Runtime,
    pub state: &'a State,
    pub is_recording: bool,
}

impl Context<'_> {
    /// Computes a condition: whether a tensor of one element is nonzero, or whether any other tensor is nonempty.
    pub fn read_condition(&self, condition: &Value) -> Result<bool> {
        if condition.size() != 1 {
            return Ok(condition.size() > 0);
        }
        Ok(self.runtime.read(&self.runtime.cast(condition, DType::Bool)?)?[0] != 0)
    }
}

/// One execution of a node. It dereferences to the engine's [`GraphBuilder`].
///
/// The `read_*` methods compute an input at once, so they are only for an operator's
/// [host inputs](crate::graph::Operator::host_input_range). Their `name` is the parameter's name in errors.
pub struct Call<'a> {
    pub context: &'a Context<'a>,
    pub origin: &'a Origin,
    pub inputs: RuntimeValues,
}

impl Call<'_> {
    pub fn input(&self, index: usize) -> Result<&RuntimeValue> {
        let count = self.inputs.len();
        self.inputs.get(index).ok_or_else(|| invalid!("expected at least {} inputs, got {count}", index + 1))
    }

    /// Returns input `index` as a tensor. A variable is dereferenced.
    pub fn tensor(&self, index: usize) -> Result<Value> {
        self.context.state.dereference(self.input(index)?)
    }

    /// Whether input `index` exists and is not the [marker](crate::graph::NodeEmitter::absent) of an omitted one.
    pub fn has_input(&self, index: usize) -> bool {
        !matches!(self.inputs.get(index), None | Some(RuntimeValue::Token))
    }

    /// Like [`Call::tensor`], for an input that may be [absent](Call::has_input).
    pub fn optional_tensor(&self, index: usize) -> Result<Option<Value>> {
        self.has_input(index).then(|| self.tensor(index)).transpose()
    }

    /// Returns the inputs from index `start` as tensors.
    pub fn tensors_from(&self, start: usize) -> Result<Vec<Value>> {
        (start..self.inputs.len()).map(|index| self.tensor(index)).collect()
    }

    /// Returns the inputs `start` and `start + 1`, [promoted](Call::promote_dtypes) to one dtype.
    pub fn promoted_pair(&self, start: usize) -> Result<[Value; 2]> {
        let mut pair = [self.tensor(start)?, self.tensor(start + 1)?];
        self.promote_dtypes(&mut pair).map(|()| pair)
    }

    /// Returns the inputs from index `start`, [promoted](Call::promote_dtypes) to one dtype.
    pub fn promoted_tensors_from(&self, start: usize) -> Result<Vec<Value>> {
        let mut tensors = self.tensors_from(start)?;
        self.promote_dtypes(&mut tensors).map(|()| tensors)
    }

    /// Casts `tensors` to the widest dtype of the first kind among complex, float, integer and bool that they have.
    /// Only formats without static types, such as TF.js's, mix dtypes.
    fn promote_dtypes(&self, tensors: &mut [Value]) -> Result<()> {
        let get_priority = |dtype: &DType| (!dtype.is_real(), dtype.is_float(), dtype.is_integer(), dtype.size_bytes());
        let dtype = tensors.iter().map(Value::dtype).max_by_key(get_priority);
        for tensor in tensors.iter_mut().filter(|tensor| Some(tensor.dtype()) != dtype) {
            *tensor = self.cast(tensor, dtype.unwrap_or(tensor.dtype()))?;
        }
        Ok(())
    }

    /// Returns the elements of input `index` in row-major order.
    pub fn read_scalars(&self, index: usize, name: &str) -> Result<SmallVec<Scalar, 4>> {
        let tensor = self.tensor(index)?;
        let is_valid = tensor.size() <= MAX_PARAMETER_LEN && tensor.dtype().is_real();
        ensure!(is_valid, "expected {name} to have at most {MAX_PARAMETER_LEN} real elements, got {tensor:?}");
        let buffer = self.read(&tensor)?;
        Ok((0..tensor.size()).map(|element| Scalar::load(tensor.dtype(), buffer.cast(), element)).collect())
    }

    pub fn read_scalar(&self, index: usize, name: &str) -> Result<Scalar> {
        get_only_element(&self.read_scalars(index, name)?, name)
    }

    pub fn read_float(&self, index: usize, name: &str) -> Result<f64> {
        self.read_scalar(index, name).map(Scalar::to_f64)
    }

    pub fn read_ints(&self, index: usize, name: &str) -> Result<SmallVec<i64, 6>> {
        let convert = |scalar: Scalar| match scalar {
            Scalar::Float(value) if value.trunc() != value => {
                Err(invalid!("expected integers for {name}, got {value}"))
            }
            _ => Ok(scalar.to_i128().clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        };
        self.read_scalars(index, name)?.into_iter().map(convert).collect()
    }

    pub fn read_int(&self, index: usize, name: &str) -> Result<i64> {
        get_only_element(&self.read_ints(index, name)?, name)
    }

    /// Reads integers from 0 to [`shape::MAX_SIZE`].
    pub fn read_sizes(&self, index: usize, name: &str) -> Result<Shape> {
        let convert = |value: i64| {
            let size = usize::try_from(value).ok().filter(|&size| size <= shape::MAX_SIZE);
            size.ok_or_else(|| invalid!("expected {name} in [0, {}], got {value}", shape::MAX_SIZE))
        };
        self.read_ints(index, name)?.into_iter().map(convert).collect()
    }

    pub fn read_size(&self, index: usize, name: &str) -> Result<usize> {
        get_only_element(&self.read_sizes(index, name)?, name)
    }

    /// Reads a `[height, width]`.
    pub fn read_image_size(&self, index: usize, name: &str) -> Result<[usize; 2]> {
        let sizes = self.read_sizes(index, name)?;
        sizes[..].try_into().map_err(|_| invalid!("expected {name} to be [height, width], got {sizes:?}"))
    }

    /// Reads a shape within the limits on rank and size.
    pub fn read_shape(&self, index: usize) -> Result<Shape> {
        let shape = self.read_sizes(index, "shape")?;
        shape::check(&shape).map(|_| shape)
    }

    /// Reads a `[before, after]` for each axis.
    pub fn read_pairs(&self, index: usize, name: &str) -> Result<Vec<[usize; 2]>> {
        let sizes = self.read_sizes(index, name)?;
        let (pairs, remainder) = sizes.as_chunks();
        ensure!(remainder.is_empty(), "expected {name} to be pairs, got {sizes:?}");
        Ok(pairs.to_vec())
    }

    /// Reads a list of axes of a tensor of `rank`.
    pub fn read_axes(&self, index: usize, rank: usize) -> Result<Shape> {
        self.read_ints(index, "axes")?.into_iter().map(|axis| tenrec_ops::resolve_axis(axis, rank)).collect()
    }

    /// Creates a vector of the integer `dtype` from `values`.
    pub fn create_vector(&self, values: &[usize], dtype: DType) -> Result<Value> {
        tenrec_ops::generate(self, &[values.len()], dtype, &mut |index| values[index].into())
    }
}

impl Deref for Call<'_> {
    type Target = GraphBuilder;

    fn deref(&self) -> &GraphBuilder {
        self.context.runtime
    }
}

fn get_only_element<T: Copy>(elements: &[T], name: &str) -> Result<T> {
    match elements {
        &[element] => Ok(element),
        _ => Err(invalid!("expected {name} to be a scalar, got {} elements", elements.len())),
    }
}
