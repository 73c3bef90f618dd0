//! The searches that programs cannot do: for strings, 128 bits and structs, and in a list per row.
//!
//! A quick search on 64 bits or fewer places most values. Exact comparison settles the rest.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use binfuse_kernels::{self as kernels, InstructionSet, Number, count_disorder};
use binfuse_plan::exact::{Keys, Ordered, goes_before};

use super::lists::Rows;
use super::prefixes::Prefixes;
use super::{Lists, Recipe, Ties};
use crate::{Result, Side};

/// How many of the sorted edges go before each value. A null value gets some count in range.
pub(crate) fn count_before(x: &ArrayRef, edges: &Lists, ties: &Ties) -> Result<Vec<u32>> {
    let (values, keys) = (Ordered::new(x)?, edges.ordered_for(x.data_type())?);
    // The count for a row, from the only positions of its list that it can be.
    let settle = |row: usize, candidates: Range<usize>| {
        let span = edges.span(row);
        partition_point(candidates, |at| {
            let order = keys.compare(span.start + at, &values, row);
            goes_before(order, ties.side(at, span.len()))
        }) as u32
    };
    let Some(rows) = &edges.rows else {
        let len = edges.values().len();
        if len == 0 {
            return Ok(vec![0; x.len()]);
        }
        let build = |_: &_| Ok(Arc::new(Prefixes::new(keys.leading_keys(), len)));
        let prefixes = edges.derive(Recipe::Prefixes(x.data_type().clone()), build)?;
        return Ok(prefixes.count_before(values.leading_keys(), x.len(), settle));
    };
    let side = match ties {
        Ties::All(side) if keys.exact_keys().is_some() => Some(*side),
        _ => None,
    };
    Ok(match (keys.leading_keys(), values.leading_keys()) {
        (Keys::I32(keys), Keys::I32(x)) => in_own_lists(keys, rows, x, side, settle),
        (Keys::U32(keys), Keys::U32(x)) => in_own_lists(keys, rows, x, side, settle),
        (Keys::I64(keys), Keys::I64(x)) => in_own_lists(keys, rows, x, side, settle),
        (Keys::U64(keys), Keys::U64(x)) => in_own_lists(keys, rows, x, side, settle),
        (Keys::F32(keys), Keys::F32(x)) => in_own_lists(keys, rows, x, side, settle),
        (Keys::F64(keys), Keys::F64(x)) => in_own_lists(keys, rows, x, side, settle),
        _ => {
            let lengths = rows.lengths.iter().enumerate();
            lengths
                .map(|(row, &len)| settle(row, 0..len as usize))
                .collect()
        }
    })
}

/// `side` is given if it settles every tie between keys.
fn in_own_lists<T: Number>(
    keys: &[T],
    Rows {
        starts, lengths, ..
    }: &Rows,
    x: &[T],
    side: Option<Side>,
    settle: impl Fn(usize, Range<usize>) -> u32,
) -> Vec<u32> {
    let set = InstructionSet::best();
    let lists = kernels::Lists {
        keys,
        starts,
        lengths,
    };
    let mut counts = match side {
        Some(Side::Right) => lists.count_below::<true>(set, x),
        _ => lists.count_below::<false>(set, x),
    };
    if side.is_some() && count_disorder(set, x, x) == 0 {
        return counts;
    }
    for (row, (count, x)) in counts.iter_mut().zip(x).enumerate() {
        let is_tied = || keys.get((starts[row] + *count) as usize) == Some(x);
        if x.partial_cmp(x).is_none() || (side.is_none() && is_tied()) {
            *count = settle(row, *count as usize..lengths[row] as usize);
        }
    }
    counts
}

#[inline]
fn partition_point(
    Range { mut start, mut end }: Range<usize>,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        (start, end) =
            std::hint::select_unpredictable(is_before(middle), (middle + 1, end), (start, middle));
    }
    start
}
