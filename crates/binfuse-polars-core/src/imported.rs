//! Restates arrays that the Arrow format allows but arrow-rs cannot read.

use arrow::array::ArrayData;
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;

/// The same values. No data is copied, except views that are not empty under their nulls.
pub(crate) fn restated(data: ArrayData) -> ArrayData {
    match data.data_type() {
        DataType::Utf8View | DataType::BinaryView => without_stray_views(data),
        _ if data.child_data().is_empty() => data,
        _ => part(&data, 0, data.len()),
    }
}

/// Some rows, with the offsets of structs moved into their fields. arrow-rs applies those twice.
fn part(data: &ArrayData, start: usize, len: usize) -> ArrayData {
    let children = data.child_data().iter();
    let per_row = match data.data_type() {
        DataType::Struct(_) => Some(1),
        DataType::FixedSizeList(_, size) => Some(*size as usize),
        _ if children.len() == 0 => return restated(data.slice(start, len)),
        _ => None,
    };
    let first = data.offset() + start;
    let (offset, children) = match per_row {
        Some(count) => (
            0,
            children
                .map(|child| part(child, first * count, len * count))
                .collect(),
        ),
        None => (first, children.cloned().map(restated).collect()),
    };
    let nulls = data.nulls().map(|nulls| nulls.slice(start, len));
    let rows = data
        .clone()
        .into_builder()
        .offset(offset)
        .len(len)
        .nulls(nulls);
    // SAFETY: these are rows of a sound array.
    unsafe { rows.child_data(children).build_unchecked() }
}

/// A view under a null may point anywhere, and arrow-rs follows it.
fn without_stray_views(data: ArrayData) -> ArrayData {
    let Some(nulls) = data.nulls() else {
        return data;
    };
    let (views, absent) = (&data.buffer::<u128>(0)[..data.len()], !nulls.inner());
    if absent.set_indices().all(|row| views[row] == 0) {
        return data;
    }
    let mut views = views.to_vec();
    absent.set_indices().for_each(|row| views[row] = 0);
    let mut buffers = data.buffers().to_vec();
    buffers[0] = Buffer::from_vec(views);
    // SAFETY: the values are those of a sound array, and an empty view is sound.
    unsafe {
        data.into_builder()
            .offset(0)
            .buffers(buffers)
            .build_unchecked()
    }
}
