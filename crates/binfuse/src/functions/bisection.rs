//! A search in a list for each row, written as plain steps so that a GPU can run it.

use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use binfuse_plan::exact::Keys;
use binfuse_plan::expression::NodeId;
use binfuse_plan::program::{Binary, Builder, Column, NanOrder, Relation, Slot, Storage, Table};

use crate::edges::{Lists, Ties};
use crate::lower::{Data, Lowering};
use crate::{Result, Side};

/// The number of halvings is a multiple of this, so that few lengths need a kernel of their own.
const HALVINGS_AT_ONCE: u32 = 4;

/// How many of a list's first `len` items are before the value, as `U32`. `is_before` is given
/// a position in the list, which may lie beyond it.
pub(crate) fn count_before(
    code: &mut Builder,
    (len, longest): (Slot, u32),
    mut is_before: impl FnMut(&mut Builder, Slot) -> Slot,
) -> Slot {
    let halvings = (u32::BITS - longest.leading_zeros()).next_multiple_of(HALVINGS_AT_ONCE);
    let none = code.constant(0_u32);
    (0..halvings).rev().fold(none, |count, bit| {
        let position = code.with(Binary::Add, count, (1_u32 << bit) - 1);
        let (is_inside, is_before) = (code.less(position, len), is_before(code, position));
        let advances = code.and(is_inside, is_before);
        let more = code.with(Binary::Add, position, 1_u32);
        code.select(advances, more, count)
    })
}

/// Whether an edge is counted before `x`.
pub(crate) fn goes_before(code: &mut Builder, edge: Slot, x: Slot, side: Side) -> Slot {
    let relation = match side {
        Side::Left => Relation::Less,
        Side::Right => Relation::LessOrEqual,
    };
    code.compare(relation, NanOrder::Greatest, edge, x)
}

/// The slot in which a GPU searches `x`, if one is named and `x` has at most 64 bits.
pub(super) fn searched_on_gpu(lowering: &mut Lowering, x: NodeId) -> Result<Option<Slot>> {
    if !lowering.placement.device.is_gpu() {
        return Ok(None);
    }
    Ok(
        match (lowering.value(x).data, lowering.expression.data_type(x)) {
            (Data::Lane(slot), _) => Some(lowering.number(slot)),
            (_, DataType::Float16) => {
                let widened = cast(&lowering.column(x)?, &DataType::Float32)?;
                Column::of(&widened).map(|column| lowering.code.load(column))
            }
            _ => None,
        },
    )
}

/// How many of each row's sorted edges go before `x`, or `None` if only the CPU can tell.
pub(super) fn position(
    code: &mut Builder,
    (x, x_type): (Slot, &DataType),
    edges: &Lists,
    ties: &Ties,
) -> Result<Option<Slot>> {
    let (Some(rows), &(Ties::All(side) | Ties::Enclosing(side))) = (&edges.rows, ties) else {
        return Ok(None);
    };
    let ordered = edges.ordered_for(x_type)?;
    let keys = Table::new(match ordered.leading_keys() {
        Keys::I32(keys) => Column::from_values(Storage::I32, keys.clone()),
        Keys::U32(keys) => Column::from_values(Storage::U32, keys.clone()),
        Keys::I64(keys) => Column::from_values(Storage::I64, keys.clone()),
        Keys::U64(keys) => Column::from_values(Storage::U64, keys.clone()),
        Keys::F32(keys) => Column::from_values(Storage::F32, keys.clone()),
        Keys::F64(keys) => Column::from_values(Storage::F64, keys.clone()),
        _ => return Ok(None),
    });
    // An edge that was rounded into the type of `x` settles a tie by what it lost.
    let tie_tables = ordered.exact_keys().is_none().then(|| {
        [Side::Left, Side::Right].map(|side| {
            let goes_after = |at| ordered.tie_goes_after(at, side);
            let flags = BooleanBuffer::collect_bool(keys.column.len, goes_after);
            Table::new(Column::from_bits(&flags))
        })
    });
    let [start, len] = [&rows.starts, &rows.lengths]
        .map(|numbers| code.load(Column::from_values(Storage::U32, numbers.clone())));
    let longest = rows.lengths.iter().copied().max().unwrap_or(0);
    let is_before = |code: &mut Builder, position: Slot| {
        let at = code.add(start, position);
        let edge = code.gather(&keys, at);
        let on = |code: &mut Builder, side: Side| match &tie_tables {
            None => goes_before(code, edge, x, side),
            Some(tables) => {
                let goes_after = code.gather(&tables[usize::from(side == Side::Right)], at);
                let [left, right] =
                    [Side::Left, Side::Right].map(|side| goes_before(code, edge, x, side));
                code.select(goes_after, right, left)
            }
        };
        if let Ties::All(_) = ties {
            return on(code, side);
        }
        // The first edge takes the right side and the last the left, so only one can differ.
        let (zero, next) = (
            code.constant(0_u32),
            code.with(Binary::Add, position, 1_u32),
        );
        let (is_first, is_last) = (code.equal(position, zero), code.equal(next, len));
        let differs = match side {
            Side::Left => is_first,
            Side::Right => code.and_not(is_last, is_first),
        };
        let (outer, inner) = (on(code, side.opposite()), on(code, side));
        code.select(differs, outer, inner)
    };
    Ok(Some(count_before(code, (len, longest), is_before)))
}
