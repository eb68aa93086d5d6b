//! Values of the node graph, with the geometry that a primitive reads them with.

use tenrec_core::Layout;
use tenrec_core::plan::Operand;

/// Returns the dimensions of `shape`, whose rank must be `N`.
pub(super) fn get_dims<const N: usize>(shape: &[usize]) -> [usize; N] {
    shape.try_into().expect("the engine has checked the rank")
}

/// A value that is read through a layout.
#[derive(Clone, PartialEq)]
pub(super) struct StridedValue {
    pub id: usize,
    pub layout: Layout,
}

impl StridedValue {
    /// Reads the `len` elements of the value `id` in order.
    pub fn contiguous(id: usize, len: usize) -> StridedValue {
        StridedValue { id, layout: Layout::identity(len) }
    }
}

/// A value of shape `[outer, len, inner]`, whose middle axis a primitive operates on.
#[derive(Clone, Copy)]
pub(super) struct AxisOperand {
    pub id: usize,
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

impl AxisOperand {
    /// Reads `operand` as `[outer, len, inner]`. For rank 2, `inner` is 1.
    pub fn new(operand: &Operand) -> AxisOperand {
        let shape = &operand.shape;
        AxisOperand { id: operand.id, outer: shape[0], len: shape[1], inner: shape[2..].iter().product() }
    }

    pub fn element_count(&self) -> usize {
        self.outer * self.len * self.inner
    }
}

/// The shape of an NHWC image.
#[derive(Clone, Copy)]
pub(super) struct ImageShape {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl ImageShape {
    pub fn new(shape: &[usize]) -> ImageShape {
        let [batch, height, width, channels] = get_dims(shape);
        ImageShape { batch, height, width, channels }
    }

    /// The number of pixels in the whole batch.
    pub fn pixel_count(&self) -> usize {
        self.batch * self.height * self.width
    }

    pub fn element_count(&self) -> usize {
        self.pixel_count() * self.channels
    }
}
