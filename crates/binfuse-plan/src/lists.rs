//! Arrow's five list layouts, read as one.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field, FieldRef};

/// Where each row's items lie among the values.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Spans {
    pub starts: ScalarBuffer<i64>,
    pub ends: ScalarBuffer<i64>,
    /// Whether each row starts where the one before ends.
    are_consecutive: bool,
}

impl Spans {
    /// The span of one row.
    #[inline]
    pub fn of(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.ends[row] as usize
    }

    /// A range that holds the items of all rows that are not null.
    pub fn extent(&self, nulls: Option<&NullBuffer>) -> Range<usize> {
        let is_present = |row: &usize| nulls.is_none_or(|nulls| nulls.is_valid(*row));
        let present = (0..self.starts.len()).filter(is_present);
        let mut occupied = present
            .map(|row| self.of(row))
            .filter(|span| !span.is_empty());
        let first = occupied.next().unwrap_or(0..0);
        let join = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        match self.are_consecutive {
            true => occupied.next_back().into_iter().fold(first, join),
            false => occupied.fold(first, join),
        }
    }

    fn between(offsets: ScalarBuffer<i64>) -> Self {
        let rows = offsets.len() - 1;
        Self {
            starts: offsets.slice(0, rows),
            ends: offsets.slice(1, rows),
            are_consecutive: true,
        }
    }

    fn sized<T: Copy + Into<i64>>(starts: ScalarBuffer<i64>, sizes: &[T]) -> Self {
        let ends = starts.iter().zip(sizes);
        Self {
            ends: ends.map(|(start, &size)| start + size.into()).collect(),
            starts,
            are_consecutive: false,
        }
    }
}

/// The items of all rows and the span of each row, or `None` if this is no list.
pub fn parts(array: &dyn Array) -> Option<(&ArrayRef, Spans)> {
    let widened = |offsets: &[i32]| offsets.iter().map(|&at| i64::from(at)).collect();
    Some(match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            (lists.values(), Spans::between(widened(lists.offsets())))
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            let offsets = lists.offsets().inner().clone();
            (lists.values(), Spans::between(offsets))
        }
        DataType::ListView(_) => {
            let lists = array.as_list_view::<i32>();
            let starts = widened(lists.offsets());
            (lists.values(), Spans::sized(starts, lists.sizes()))
        }
        DataType::LargeListView(_) => {
            let lists = array.as_list_view::<i64>();
            let starts = lists.offsets().clone();
            (lists.values(), Spans::sized(starts, lists.sizes()))
        }
        DataType::FixedSizeList(_, size) => {
            let offsets = (0..array.len() as i64 + 1).map(|row| row * i64::from(*size));
            let lists = array.as_fixed_size_list();
            (lists.values(), Spans::between(offsets.collect()))
        }
        _ => return None,
    })
}

/// The items of one row, or `None` if it is null or no list.
pub fn row(array: &dyn Array, row: usize) -> Option<ArrayRef> {
    if array.len() > 1 {
        return self::row(&array.slice(row, 1), 0);
    }
    let (values, spans) = parts(array).filter(|_| array.is_valid(row))?;
    let span = spans.of(row);
    Some(values.slice(span.start, span.len()))
}

/// The field of a list that holds these items.
pub fn item_of(items: &ArrayRef) -> FieldRef {
    Arc::new(Field::new_list_field(items.data_type().clone(), true))
}

/// A list of one row, which holds these items.
pub fn of(items: ArrayRef) -> crate::Result<ArrayRef> {
    let item = item_of(&items);
    Ok(Arc::new(LargeListArray::try_new(
        item,
        OffsetBuffer::from_lengths([items.len()]),
        items,
        None,
    )?))
}
