//! Converts MediaPipe's custom operators that crop a rotated region around some landmarks, and map results back.
//!
//! They exchange `[batch, 4, 4]` affine matrices, whose first two rows map `[x, y, 0, 1]` in the crop to the source.

use crate::graph::{ArrayOp, IndexOp, ValueId, WindowOp};
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext};
use tenrec_core::Result;
use tenrec_ops::{BinaryOp, Comparison, FillMode, Interpolation, Reduction, SliceEntry, UnaryOp};

/// One row of an affine matrix: the factors of `x` and `y`, and the translation. Each is `[batch, 1]`.
type AffineRow = [ValueId; 3];

/// Returns the rows for `x` and `y` of `matrices`.
fn split_matrices(op: &OperatorContext<'_>, matrices: ValueId) -> [AffineRow; 2] {
    let entries: [ValueId; 16] = op.split_last_axis(op.reshape(matrices, op.ints(&[-1, 16])));
    [0, 4].map(|start| [entries[start], entries[start + 1], entries[start + 3]])
}

fn emit_dot(op: &OperatorContext<'_>, [a, b]: [ValueId; 2], [x, y]: [ValueId; 2]) -> ValueId {
    op.add(op.mul(a, x), op.mul(b, y))
}

fn transform_points(op: &OperatorContext<'_>, rows: [AffineRow; 2], points: [ValueId; 2]) -> [ValueId; 2] {
    rows.map(|[a, b, translation]| op.add(emit_dot(op, [a, b], points), translation))
}

/// Returns the `[batch, count]` coordinates `x` and `y` of the `[batch, count, dimensions]` `landmarks`.
fn split_coordinates(op: &OperatorContext<'_>, landmarks: ValueId) -> [ValueId; 2] {
    [0, 1].map(|index| {
        op.emit(ArrayOp::StaticSlice([SliceEntry::Ellipsis, SliceEntry::Index(index)].into()), &[landmarks])
    })
}

/// Returns the width and the height of the crop.
fn read_crop_size(op: &OperatorContext<'_>) -> Result<[i64; 2]> {
    Ok([op.options.get_positive("output_width")? as i64, op.options.get_positive("output_height")? as i64])
}

/// `Landmarks2TransformMatrix`: the crop is the scaled bounding box of a subset of the landmarks, in the frame in which
/// the line between two landmarks has a given angle.
pub fn convert_landmarks_to_matrix(op: &OperatorContext<'_>) -> Result<Converted> {
    let [landmarks] = op.get_inputs()?;
    let gather_points = |name: &str| {
        let indices = op.ints(&op.options.get::<Vec<i64>>(name)?);
        Result::Ok(split_coordinates(
            op,
            op.emit(IndexOp::Gather { batch_rank: 0 }, &[landmarks, indices, op.ints(&[1])]),
        ))
    };
    let [left, right] = [gather_points("left_rotation_idx")?, gather_points("right_rotation_idx")?];
    let [dx, dy] = [0, 1].map(|axis| op.binary(BinaryOp::Sub, right[axis], left[axis]));
    let target_angle: f64 = op.options.get_or("target_rotation_radians", 0.0)?;
    let angle = op.binary_scalar(BinaryOp::Sub, op.binary(BinaryOp::Atan2, dy, dx), target_angle);
    let [cos, sin] = [UnaryOp::Cos, UnaryOp::Sin].map(|function| op.unary(function, angle));
    // The directions of the crop's axes in the source.
    let directions = [[cos, sin], [op.unary(UnaryOp::Neg, sin), cos]];
    let (points, size) = (gather_points("subset_idxs")?, read_crop_size(op)?);
    let scales: [f64; 2] = [op.options.get("scale_x")?, op.options.get("scale_y")?];
    let [(x_step, x_start), (y_step, y_start)] = [0, 1].map(|axis| {
        let coordinates = emit_dot(op, directions[axis], points);
        let [min, max] =
            [Reduction::Min, Reduction::Max].map(|reduction| op.reduce(reduction, coordinates, &[1], true));
        let len = op.binary_scalar(BinaryOp::Mul, op.binary(BinaryOp::Sub, max, min), scales[axis]);
        let start = op.binary_scalar(BinaryOp::Mul, op.binary(BinaryOp::Sub, op.add(min, max), len), 0.5);
        (op.binary_scalar(BinaryOp::Div, len, size[axis]), start)
    });
    let (zero, one) = (op.emit(ArrayOp::ZerosLike, &[angle]), op.emit(ArrayOp::OnesLike, &[angle]));
    let [x_row, y_row] = [0, 1].map(|axis| {
        let [a, b] = directions.map(|direction| direction[axis]);
        [op.mul(a, x_step), op.mul(b, y_step), zero, emit_dot(op, [a, b], [x_start, y_start])]
    });
    let entries = [x_row, y_row, [zero, zero, one, zero], [zero, zero, zero, one]];
    Ok(Real(op.reshape_from_axis(op.concat(entries.as_flattened(), 1), 1, op.ints(&[4, 4]))))
}

/// `TransformLandmarks`: applies the matrix to `x` and `y`, and keeps any other coordinate.
pub fn convert_transform_landmarks(op: &OperatorContext<'_>) -> Result<Converted> {
    let [landmarks, matrices] = op.get_inputs()?;
    let [x, y] = transform_points(op, split_matrices(op, matrices), split_coordinates(op, landmarks));
    let other_entries = [SliceEntry::Ellipsis, SliceEntry::Range { begin: Some(2), end: None, step: 1 }];
    let others = op.emit(ArrayOp::StaticSlice(other_entries.into()), &[landmarks]);
    Ok(Real(op.concat(&[op.expand_dims(x, -1), op.expand_dims(y, -1), others], -1)))
}

/// `TransformTensorBilinear`: samples the crop, with pixel centers at half-integers. A sample beyond the centers of the
/// outermost pixels is 0.
pub fn convert_transform_tensor(op: &OperatorContext<'_>) -> Result<Converted> {
    let ([images, matrices], [width, height]) = (op.get_inputs()?, read_crop_size(op)?);
    let rows = split_matrices(op, matrices).map(|[a, b, translation]| {
        let shift = op.binary_scalar(BinaryOp::Mul, op.binary_scalar(BinaryOp::Sub, op.add(a, b), 1), 0.5);
        [a, b, op.add(translation, shift)]
    });
    let zeros = op.emit(ArrayOp::ZerosLike, &[rows[0][0]]);
    let transforms = op.concat(&[rows.as_flattened(), &[zeros; 2]].concat(), 1);
    let transform = WindowOp::Transform { interpolation: Interpolation::Bilinear, fill_mode: FillMode::Constant };
    let samples = op.emit(transform, &[images, transforms, op.ints(&[height, width])]);

    let emit_indices = |len: i64| op.emit(ArrayOp::Range, &[0, len, 1].map(|bound| op.scalar_like(bound, matrices)));
    let grid = [emit_indices(width), op.expand_dims(emit_indices(height), 1)];
    let [x, y] = transform_points(op, rows.map(|row| row.map(|entry| op.expand_dims(entry, -1))), grid);
    let [is_x_inside, is_y_inside] = [(x, 2), (y, 1)].map(|(coordinates, axis)| {
        let last_index = op.binary_scalar(BinaryOp::Sub, op.slice_shape(images, axis, Some(axis + 1)), 1);
        let is_after_first = op.compare_scalar(Comparison::GreaterEqual, coordinates, 0);
        op.binary(BinaryOp::LogicalAnd, is_after_first, op.compare(Comparison::LessEqual, coordinates, last_index))
    });
    let is_inside = op.expand_dims(op.binary(BinaryOp::LogicalAnd, is_x_inside, is_y_inside), -1);
    Ok(Real(op.select(is_inside, samples, op.scalar_like(0, samples))))
}
