//! Arrays as parts of an expression.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef};
use arrow::util::display::array_value_to_string;

use crate::lists;

/// An array that is compared by its contents.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Constant(
    #[cfg_attr(feature = "serde", serde(with = "crate::serial::array"))] pub ArrayRef,
);

impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.as_ref() == other.0.as_ref()
    }
}

impl Eq for Constant {}

/// Reads a few values, however long the array is.
impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.len().hash(state);
        if !self.0.is_empty() {
            show(&self.0, 0).hash(state);
        }
    }
}

/// Reads every byte of an array.
pub(super) fn hash_memory(data: &ArrayData, state: &mut impl Hasher) {
    let nulls = data.nulls().map(|nulls| (nulls.offset(), nulls.validity()));
    (data.offset(), data.len(), nulls).hash(state);
    for buffer in data.buffers() {
        buffer.as_slice().hash(state);
    }
    for child in data.child_data() {
        hash_memory(child, state);
    }
}

/// One value as text for a person, with long lists cut short.
pub fn show(array: &dyn Array, position: usize) -> String {
    if array.slice(position, 1).logical_null_count() > 0 {
        return "NULL".to_owned();
    }
    if let Some(items) = lists::row(array, position) {
        return show_list(items.len(), |at| show(&items, at));
    }
    let text = array_value_to_string(array, position).unwrap_or_else(|error| error.to_string());
    match crate::types::Family::of(array.data_type()) {
        Some(crate::types::Family::Text) => format!("'{}'", text.replace('\'', "''")),
        _ => text,
    }
}

/// `[a, b, c]`, or the ends of a long list and its length.
pub fn show_list(len: usize, item: impl Fn(usize) -> String) -> String {
    const LONGEST: usize = 8;
    if len > LONGEST {
        return format!(
            "[{}, {}, {}, ..., {}; {len} values]",
            item(0),
            item(1),
            item(2),
            item(len - 1)
        );
    }
    format!("[{}]", (0..len).map(item).collect::<Vec<_>>().join(", "))
}
