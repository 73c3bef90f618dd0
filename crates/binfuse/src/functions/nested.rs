//! A search whose `x` is a list: takes off one level, searches the items, and puts it back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, LargeListArray, UInt64Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field};
use binfuse_plan::expression::NodeId;

use crate::lower::{Lowering, Value};
use crate::types::{element, innermost};
use crate::{Error, Expression, Function, Input, Result, lists};

pub(super) fn lower(
    lowering: &mut Lowering,
    id: NodeId,
    function: &Function,
    operands: &[NodeId],
) -> Result<Value> {
    let x = lowering.column(operands[0])?;
    let lists = operands[1..]
        .iter()
        .map(|id| lowering.array(*id))
        .collect::<Result<Vec<_>>>()?;
    let nulls = lists
        .iter()
        .fold(x.logical_nulls(), |nulls, list| match list {
            Input::Column(list) => NullBuffer::union(nulls.as_ref(), list.logical_nulls().as_ref()),
            Input::Scalar(list) if list.logical_null_count() > 0 => {
                Some(NullBuffer::new_null(x.len()))
            }
            Input::Scalar(_) => nulls,
        });
    let is_valid = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    let Some((x_items, x_spans)) =
        lists::parts(&x).filter(|_| (0..x.len()).any(|row| is_valid(&row)))
    else {
        return Ok(lowering.null(id));
    };
    let x_span = |row| x_spans.of(row);
    let rows = || (0..x.len()).filter(is_valid);
    let positions = |all: &mut dyn Iterator<Item = usize>| {
        UInt64Array::from_iter_values(all.map(|at| at as u64))
    };

    let items = positions(&mut rows().flat_map(&x_span));
    let mut inputs = vec![Input::Column(take(x_items, &items, None)?)];
    let pairs_up = innermost(lists[0].array().data_type()).1 > 1;
    for (list, name) in lists.iter().zip(&function.operands()[1..]) {
        inputs.push(match (list, lists::parts(list.array())) {
            (_, Some((inner, spans))) if pairs_up => {
                let span = |row| {
                    spans.of(if matches!(list, Input::Scalar(_)) {
                        0
                    } else {
                        row
                    })
                };
                if let Some(row) = rows().find(|row| span(*row).len() != x_span(*row).len()) {
                    return Err(Error::Invalid(format!(
                        "{name} has {} lists where x has {} items; they must pair up",
                        span(row).len(),
                        x_span(row).len()
                    )));
                }
                Input::Column(take(
                    &as_views(inner)?,
                    &positions(&mut rows().flat_map(span)),
                    None,
                )?)
            }
            (Input::Column(list), _) => {
                let owners = positions(&mut rows().flat_map(|row| x_span(row).map(move |_| row)));
                Input::Column(take(&as_views(list)?, &owners, None)?)
            }
            (Input::Scalar(_), _) => list.clone(),
        });
    }

    let types: Vec<_> = inputs
        .iter()
        .map(|input| input.array().data_type())
        .collect();
    let call = Expression::call(function.clone(), &types)?;
    let found = lowering
        .evaluator
        .evaluate(&call, &inputs, items.len(), lowering.placement)?
        .swap_remove(0);
    let lengths = (0..x.len()).map(|row| if is_valid(&row) { x_span(row).len() } else { 0 });
    let item = Arc::new(Field::new_list_field(found.data_type().clone(), true));
    let found = LargeListArray::try_new(
        item,
        OffsetBuffer::from_lengths(lengths),
        found,
        nulls.clone(),
    )?;
    Ok(lowering.read(&Input::Column(cast(
        &found,
        lowering.expression.data_type(id),
    )?)))
}

/// Lists as views, which can be repeated without copying their items.
fn as_views(lists: &ArrayRef) -> Result<ArrayRef> {
    let Some(item) = element(lists.data_type()) else {
        return Ok(lists.clone());
    };
    Ok(cast(
        lists,
        &DataType::LargeListView(Arc::new(Field::new_list_field(item.clone(), true))),
    )?)
}
