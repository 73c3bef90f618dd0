//! Places a value among sorted edges, in the way that suits its type.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type};
use binfuse_plan::expression::NodeId;
use binfuse_plan::program::{Binary, Column, Lane, NanOrder, Slot, Storage, Table};

use super::bisection;
use crate::edges::{Lists, Recipe, Thresholds, Ties, count_before, narrowed};
use crate::lower::{Data, Lowering};
use crate::{Input, Result};

/// A dictionary of up to this size is searched instead of its rows, since batches tend to share it.
const ENTRIES_PER_ROW: usize = 4;

/// How many of the sorted edges go before `x`, as `U32`.
pub(crate) fn position(
    lowering: &mut Lowering,
    x: NodeId,
    edges: &Lists,
    ties: &Ties,
    order: NanOrder,
) -> Result<Slot> {
    let x_type = lowering.expression.data_type(x);
    if x_type.is_null() {
        return Ok(lowering.code.constant(0_u32));
    }
    let on_gpu = bisection::searched_on_gpu(lowering, x)?;
    if let Some(x) = on_gpu
        && let Some(count) = bisection::position(&mut lowering.code, (x, x_type), edges, ties)?
    {
        return Ok(count);
    }
    let data = on_gpu.map_or_else(|| lowering.value(x).data, Data::Lane);
    if let (Data::Lane(slot), None) = (data, &edges.rows)
        && let Some(thresholds) = &*Thresholds::new(edges, x_type, ties)?
    {
        return Ok(among(lowering, thresholds, slot, order));
    }
    let key = (x, edges.source.id, ties.clone());
    if let Some((_, slot)) = lowering.positions.iter().find(|(known, _)| *known == key) {
        return Ok(*slot);
    }
    let values = lowering.column(x)?;
    let slot = of_array(lowering, &values, edges, ties)?;
    lowering.positions.push((key, slot));
    Ok(slot)
}

fn among(lowering: &mut Lowering, thresholds: &Thresholds, x: Slot, order: NanOrder) -> Slot {
    let x = lowering.number(x);
    let below = lowering.code.search(&thresholds.table, x, order);
    lowering.code.with(Binary::Add, below, thresholds.base)
}

/// For values that a program cannot search as they are.
fn of_array(lowering: &mut Lowering, x: &ArrayRef, edges: &Lists, ties: &Ties) -> Result<Slot> {
    let counts = |x| {
        Ok(Column::from_values(
            Storage::U32,
            count_before(x, edges, ties)?,
        ))
    };
    if let (DataType::Decimal128(..), None) = (x.data_type(), &edges.rows)
        && let Some(thresholds) = &*Thresholds::new(edges, x.data_type(), ties)?
    {
        let x = narrowed(x.as_primitive::<Decimal128Type>().values());
        let x = lowering.code.load(Column::from_values(Storage::I64, x));
        return Ok(among(lowering, thresholds, x, NanOrder::Greatest));
    }
    if let (Some(x), None) = (x.as_any_dictionary_opt(), &edges.rows)
        && x.values().len() <= ENTRIES_PER_ROW * x.len()
    {
        let entries = lowering.evaluator.cache.source(x.values().clone());
        let build = || counts(x.values()).map(Table::new);
        let table = entries.derive(Recipe::Counts(ties.clone()), &edges.source, build)?;
        let codes = lowering.read(&Input::Column(x.keys().slice(0, x.len())));
        let codes = lowering.code.convert(codes.slot()?, Lane::U32);
        return Ok(lowering.code.gather(&table, codes));
    }
    Ok(lowering.code.load(counts(x)?))
}
