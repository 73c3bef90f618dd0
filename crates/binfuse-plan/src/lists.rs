//! Arrow's five list layouts, read as one.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};

/// Where a row's items lie among the values.
pub type Span<'a> = Box<dyn Fn(usize) -> Range<usize> + 'a>;

/// The items of all rows and the span of each row, or `None` if this is no list.
pub fn parts(array: &dyn Array) -> Option<(&ArrayRef, Span<'_>)> {
    macro_rules! parts {
        ($lists:expr, |$name:ident, $row:ident| $start:expr, $len:expr) => {{
            let $name = $lists;
            let span = move |$row: usize| $start as usize..$start as usize + $len as usize;
            Some(($name.values(), Box::new(span) as Span))
        }};
    }
    match array.data_type() {
        DataType::List(_) => {
            parts!(
                array.as_list::<i32>(),
                |lists, row| lists.offsets()[row],
                lists.value_length(row)
            )
        }
        DataType::LargeList(_) => {
            parts!(
                array.as_list::<i64>(),
                |lists, row| lists.offsets()[row],
                lists.value_length(row)
            )
        }
        DataType::ListView(_) => {
            parts!(
                array.as_list_view::<i32>(),
                |lists, row| lists.offsets()[row],
                lists.sizes()[row]
            )
        }
        DataType::LargeListView(_) => {
            parts!(
                array.as_list_view::<i64>(),
                |lists, row| lists.offsets()[row],
                lists.sizes()[row]
            )
        }
        DataType::FixedSizeList(_, size) => {
            parts!(
                array.as_fixed_size_list(),
                |lists, row| (row * *size as usize),
                lists.value_length()
            )
        }
        _ => None,
    }
}

/// The items of one row, or `None` if it is null or no list.
pub fn row(array: &dyn Array, row: usize) -> Option<ArrayRef> {
    let (values, span) = parts(array).filter(|_| array.is_valid(row))?;
    let span = span(row);
    Some(values.slice(span.start, span.len()))
}

/// A list of one row, which holds these items.
pub fn of(items: ArrayRef) -> crate::Result<ArrayRef> {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(LargeListArray::try_new(
        item,
        OffsetBuffer::from_lengths([items.len()]),
        items,
        None,
    )?))
}
