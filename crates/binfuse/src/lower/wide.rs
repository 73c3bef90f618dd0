//! Fetches results that fit no lane from the places that a program worked out.

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, UInt32Array, new_null_array};
use arrow::compute::{interleave, take};
use arrow::datatypes::{BinaryViewType, ByteViewType, DataType, StringViewType};

use crate::types::LONGEST_INLINE_VIEW;
use crate::{Input, Result};

/// The values at `positions` of one source, or `None` if only [`from_several`] can give them.
pub(super) fn from_one(source: &Input, positions: &UInt32Array) -> Result<Option<ArrayRef>> {
    Ok(match source {
        Input::Scalar(values) => Some(take(values, positions, None)?),
        Input::Column(values) => {
            (values.logical_null_count() == positions.null_count()).then(|| values.clone())
        }
    })
}

/// Each row's value from the source that is `chosen` for it. A column is read at the row itself.
/// Sources that belong to other results may be of other types.
pub(super) fn from_several(
    data_type: &DataType,
    sources: &[Input],
    chosen: &[u32],
    positions: &UInt32Array,
) -> Result<ArrayRef> {
    match data_type {
        DataType::Utf8View => return Ok(views::<StringViewType>(sources, chosen, positions)),
        DataType::BinaryView => return Ok(views::<BinaryViewType>(sources, chosen, positions)),
        _ => {}
    }
    let null = new_null_array(data_type, 1);
    let arrays = sources.iter().map(Input::array);
    let arrays = arrays.map(|array| {
        if array.data_type() == data_type {
            array
        } else {
            &null
        }
    });
    let arrays: Vec<&dyn Array> = arrays.chain([&null]).map(AsRef::as_ref).collect();
    let pick = |(row, position): (usize, Option<u32>)| match (position, chosen[row] as usize) {
        (None, _) => (sources.len(), 0),
        (_, source) if matches!(sources[source], Input::Column(_)) => (source, row),
        (Some(position), source) => (source, position as usize),
    };
    let picks: Vec<_> = positions.iter().enumerate().map(pick).collect();
    Ok(interleave(&arrays, &picks)?)
}

/// Views are moved without a branch, and keep all their sources' buffers.
fn views<T: ByteViewType>(sources: &[Input], chosen: &[u32], positions: &UInt32Array) -> ArrayRef {
    struct Source<'a> {
        views: &'a [u128],
        is_column: bool,
        first_buffer: u32,
    }
    let mut buffers = Vec::new();
    let describe = |input| {
        let (array, first_buffer) = (
            Input::array(input).as_byte_view_opt::<T>(),
            buffers.len() as u32,
        );
        buffers.extend(array.iter().flat_map(|array| array.data_buffers()).cloned());
        Source {
            views: array.map_or(&[], |array| array.views()),
            is_column: matches!(input, Input::Column(_)),
            first_buffer,
        }
    };
    let sources: Vec<_> = sources.iter().map(describe).collect();
    let picks = chosen.iter().zip(positions.values()).enumerate();
    let views = picks.map(|(row, (&source, &position))| {
        let source = &sources[source as usize];
        let at = std::hint::select_unpredictable(source.is_column, row, position as usize);
        let view = source.views.get(at).copied().unwrap_or(0);
        let is_in_buffer = view as u32 > LONGEST_INLINE_VIEW;
        let moved = ((view >> 64) as u64)
            .wrapping_add((u32::from(is_in_buffer) * source.first_buffer).into());
        u128::from(moved) << 64 | u128::from(view as u64)
    });
    let (views, nulls) = (views.collect::<Vec<_>>().into(), positions.nulls().cloned());
    // SAFETY: each view is empty, or comes from a sound array of this type and has had its
    // buffer's number moved to where that buffer now is.
    std::sync::Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers, nulls) })
}
