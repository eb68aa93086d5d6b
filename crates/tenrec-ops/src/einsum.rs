//! Einstein summation, lowered to diagonals, sums, transposes and one matmul for each pair of operands.

use crate::axes::IntList;
use crate::binary::mul;
use crate::checks::{check_numeric, create_argument_error, get_common_dtype};
use crate::matmul::matmul;
use crate::reduce::{Reduction, reduce};
use smallvec::SmallVec;
use tenrec_core::shape::{self, MAX_RANK};
use tenrec_core::{Result, Shape, ensure};
use tenrec_engine::{GraphBuilder, Value};

const ELLIPSIS: &str = "...";

/// The label of an axis: a character's code point, or a negative number for an axis of an ellipsis, where -1 is the
/// last.
type Label = i32;
type Labels = SmallVec<Label, 8>;

/// A tensor with a distinct label for each axis.
struct Term {
    value: Value,
    labels: Labels,
}

impl Term {
    /// Labels the axes of `x`, and takes the diagonal of the axes that share a label. A dimension of size 1 within an
    /// ellipsis is removed if the label is in `broadcast_labels`.
    fn new(graph: &GraphBuilder, x: &Value, labels: &[Label], broadcast_labels: &[Label]) -> Result<Term> {
        let (mut distinct_labels, mut shape, mut strides) = (Labels::new(), Shape::new(), SmallVec::<isize, 8>::new());
        for ((&label, &dim), stride) in labels.iter().zip(x.shape()).zip(shape::strides(x.shape())) {
            if let Some(axis) = distinct_labels.iter().position(|&known| known == label) {
                ensure!(shape[axis] == dim, "expected equal dimensions for a repeated label of equation, got {x:?}");
                strides[axis] = strides[axis].wrapping_add(stride as isize);
            } else if dim != 1 || !broadcast_labels.contains(&label) {
                distinct_labels.push(label);
                shape.push(dim);
                strides.push(stride as isize);
            }
        }
        Ok(Term { value: graph.view(x, 0, &shape, &strides)?, labels: distinct_labels })
    }

    fn find_axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&known| known == label)
    }

    fn get_dim(&self, label: Label) -> Option<usize> {
        self.find_axis(label).map(|axis| self.value.shape()[axis])
    }

    fn get_dims(&self, labels: &[Label]) -> Shape {
        labels.iter().filter_map(|&label| self.get_dim(label)).collect()
    }

    fn filter_labels(&self, is_kept: &dyn Fn(&Label) -> bool) -> Labels {
        self.labels.iter().copied().filter(is_kept).collect()
    }

    /// Sums over the axes whose labels are not kept.
    fn sum_axes(&self, graph: &GraphBuilder, is_kept: &dyn Fn(&Label) -> bool) -> Result<Term> {
        let axes =
            IntList::from_iter((0..).zip(&self.labels).filter(|(_, label)| !is_kept(label)).map(|(axis, _)| axis));
        Ok(Term {
            value: reduce(graph, Reduction::Sum, &self.value, &axes, false)?,
            labels: self.filter_labels(is_kept),
        })
    }

    /// Returns the tensor with one dimension for each of `groups` of labels.
    fn merge_axes(&self, graph: &GraphBuilder, groups: &[&[Label]]) -> Result<Value> {
        let permutation = Shape::from_iter(groups.concat().into_iter().filter_map(|label| self.find_axis(label)));
        let shape = Shape::from_iter(groups.iter().map(|group| shape::size(&self.get_dims(group))));
        graph.transpose(&self.value, &permutation)?.reshape(&shape)
    }
}

/// Returns the labels of `subscripts`, whose ellipsis, if any, has `ellipsis_rank` axes.
fn parse_labels(subscripts: &str, ellipsis_rank: usize) -> Result<Labels> {
    let (before, ellipsis_rank, after) =
        subscripts.split_once(ELLIPSIS).map_or((subscripts, 0, ""), |(before, after)| (before, ellipsis_rank, after));
    let to_label = |character: char| character as Label;
    let labels = before.chars().map(to_label).chain(-(ellipsis_rank as Label)..0).chain(after.chars().map(to_label));
    let labels = Labels::from_iter(labels);
    let is_valid =
        labels.len() <= MAX_RANK && !['.', '-', '>', ','].iter().any(|&mark| labels.contains(&to_label(mark)));
    ensure!(is_valid, "expected at most {MAX_RANK} labels and one ellipsis in a term of equation, got '{subscripts}'");
    Ok(labels)
}

/// Returns the labels of each of `tensors` and those of the result.
fn parse_equation(equation: &str, tensors: &[Value]) -> Result<(Vec<Labels>, Labels)> {
    let equation = String::from_iter(equation.split_whitespace());
    let (inputs, output) =
        equation.split_once("->").map_or((&equation[..], None), |(inputs, output)| (inputs, Some(output)));
    let (term_count, tensor_count) = (inputs.split(',').count(), tensors.len());
    ensure!(
        term_count == tensor_count,
        "equation is '{equation}'. Expected {term_count} input tensors, received {tensor_count}"
    );
    let mut input_labels = Vec::new();
    for (subscripts, x) in inputs.split(',').zip(tensors) {
        let labels = parse_labels(subscripts, x.rank().saturating_sub(parse_labels(subscripts, 0)?.len()))?;
        if labels.len() != x.rank() {
            return Err(create_argument_error(
                "each of the tensors",
                x,
                format_args!("the rank of its term '{subscripts}'"),
            ));
        }
        input_labels.push(labels);
    }
    let mut all_labels = Vec::from_iter(input_labels.iter().flatten().copied());
    all_labels.sort_unstable();
    let output_labels = match output {
        Some(output) => parse_labels(output, (-all_labels.first().map_or(0, |&label| label.min(0))) as usize)?,
        // The implicit result has the axes of the ellipsis, and then the labels that occur once, in alphabetical order.
        None => all_labels.chunk_by(Label::eq).filter(|run| run[0] < 0 || run.len() == 1).map(|run| run[0]).collect(),
    };
    for (axis, &label) in output_labels.iter().enumerate() {
        let character = char::from_u32(label as u32).unwrap_or('.');
        ensure_verbatim!(
            all_labels.contains(&label),
            "Output subscripts contain the label {character} not present in the input subscripts."
        );
        ensure!(
            !output_labels[..axis].contains(&label),
            "expected distinct output labels in equation, got '{equation}'"
        );
    }
    Ok((input_labels, output_labels))
}

/// Evaluates the Einstein summation `equation`, such as `ij,jk->ik`, on `tensors` of one dtype, as NumPy does.
///
/// Operands are contracted from left to right. Only the dimensions within an ellipsis broadcast.
pub fn einsum(graph: &GraphBuilder, equation: &str, tensors: &[Value]) -> Result<Value> {
    let (input_labels, output_labels) = parse_equation(equation, tensors)?;
    let labeled_dims = input_labels.iter().zip(tensors).flat_map(|(labels, x)| labels.iter().zip(x.shape()));
    let broadcast_labels =
        Labels::from_iter(labeled_dims.filter(|&(&label, &dim)| label < 0 && dim != 1).map(|(&label, _)| label));
    check_numeric("tensors", &tensors[0])?;
    let mut result = Term::new(graph, &tensors[0], &input_labels[0], &broadcast_labels)?;
    for (index, x) in tensors.iter().enumerate().skip(1) {
        get_common_dtype(&tensors[0], x)?;
        let kept_labels = Labels::from_iter(input_labels[index + 1..].iter().flatten().chain(&output_labels).copied());
        result = contract_terms(
            graph,
            &result,
            &Term::new(graph, x, &input_labels[index], &broadcast_labels)?,
            &kept_labels,
        )?;
    }
    let result = result.sum_axes(graph, &|label| output_labels.contains(label))?;
    result.merge_axes(graph, &[&output_labels])?.reshape(&result.get_dims(&output_labels))
}

/// Multiplies `a` and `b`, and sums over the labels that are not in `kept_labels`.
fn contract_terms(graph: &GraphBuilder, a: &Term, b: &Term, kept_labels: &[Label]) -> Result<Term> {
    for (axis, (&label, &dim)) in b.labels.iter().zip(b.value.shape()).enumerate() {
        let expected = a.get_dim(label).unwrap_or(dim);
        let format_shape = || format!("{:?}", b.value.shape()).replace(' ', "");
        ensure!(expected == dim, "expected dimension {expected} at axis {axis} of the input shaped {}", format_shape());
    }
    let a = &a.sum_axes(graph, &|label| kept_labels.contains(label) || b.labels.contains(label))?;
    let b = &b.sum_axes(graph, &|label| kept_labels.contains(label) || a.labels.contains(label))?;
    let batch = a.filter_labels(&|label| b.labels.contains(label) && kept_labels.contains(label));
    let contracted = a.filter_labels(&|label| !kept_labels.contains(label));
    let rows = a.filter_labels(&|label| !b.labels.contains(label));
    let columns = b.filter_labels(&|label| !a.labels.contains(label));
    let lhs = a.merge_axes(graph, &[&batch, &rows, &contracted])?;
    let rhs = b.merge_axes(graph, &[&batch, &contracted, &columns])?;
    let product = if contracted.is_empty() { mul(graph, &lhs, &rhs) } else { matmul(graph, &lhs, &rhs, [false; 2]) }?;
    let labels = Labels::from_iter([batch, rows, columns].into_iter().flatten());
    let shape = Shape::from_iter(labels.iter().filter_map(|&label| a.get_dim(label).or(b.get_dim(label))));
    Ok(Term { value: product.reshape(&shape)?, labels })
}
