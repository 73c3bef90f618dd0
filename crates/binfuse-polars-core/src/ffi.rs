//! Polars' dialect of Arrow's C data interface.

use std::ffi::c_void;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, Decimal256Array, FixedSizeBinaryArray, StringViewArray,
    make_array, new_empty_array,
};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Decimal256Type, Field, i256};
pub use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use binfuse::{Error, Result};

use crate::Column;
use crate::imported::restated;
use crate::layout::{
    INT128, UINT128, categories, children, is_enum, program_type, rebuilt, with_children,
};

/// Reads a Polars type.
pub fn import_field(schema: &FFI_ArrowSchema) -> Result<Field> {
    let children = || {
        schema
            .children()
            .map(import_field)
            .collect::<Result<Vec<_>>>()
    };
    let item = || Ok::<_, Error>(Arc::new(children()?.swap_remove(0).with_name("item")));
    let data_type = match (
        schema.format(),
        schema.format().strip_prefix("+w:").map(str::parse),
    ) {
        ("_pli128", _) => INT128,
        ("_plu128", _) => UINT128,
        ("+l", _) => DataType::List(item()?),
        ("+L", _) => DataType::LargeList(item()?),
        ("+s", _) => DataType::Struct(children()?.into()),
        (_, Some(Ok(size))) => DataType::FixedSizeList(item()?, size),
        _ => DataType::try_from(schema)?,
    };
    Ok(
        Field::new(schema.name().unwrap_or_default(), data_type, true)
            .with_metadata(schema.metadata()?),
    )
}

/// Writes a Polars type.
pub fn export_field(field: &Field) -> Result<FFI_ArrowSchema> {
    let children = children(field.data_type())
        .iter()
        .map(|child| export_field(child));
    let children = children.collect::<Result<Vec<_>>>()?;
    let own = |format: &str| FFI_ArrowSchema::try_new(format, children, None);
    let schema = match field.data_type() {
        &INT128 => own("_pli128"),
        &UINT128 => own("_plu128"),
        DataType::List(_) => own("+l"),
        DataType::LargeList(_) => own("+L"),
        DataType::Struct(_) => own("+s"),
        DataType::FixedSizeList(_, size) => own(&format!("+w:{size}")),
        other => FFI_ArrowSchema::try_from(other),
    };
    Ok(schema?
        .with_name(field.name())?
        .with_metadata(field.metadata())?)
}

/// The type whose buffers a Polars type has.
fn stored_type(data_type: &DataType) -> DataType {
    match data_type {
        &UINT128 => DataType::FixedSizeBinary(16),
        other => with_children(
            other,
            children(other)
                .iter()
                .map(|child| Field::new(child.name(), stored_type(child.data_type()), true)),
        ),
    }
}

/// The start of the C interface's `ArrowArray`.
#[repr(C)]
struct RawArray {
    length: i64,
    null_count: i64,
    offset: i64,
    buffer_count: i64,
    child_count: i64,
    buffers: *const *const c_void,
    children: *const *mut RawArray,
}

/// Polars gives arrays of the null type a buffer, which Arrow refuses.
///
/// # Safety
///
/// `array` is a live array of that type.
unsafe fn hide_null_buffers(array: *mut RawArray, data_type: &DataType) {
    // SAFETY: a live array has a child for each of its type's. Its producer frees the buffers
    // through its private data, not through this count.
    unsafe {
        if data_type.is_null() {
            (*array).buffer_count = 0;
        }
        for (position, child) in children(data_type).iter().enumerate() {
            hide_null_buffers(*(*array).children.add(position), child.data_type());
        }
    }
}

/// Takes over one array, in its own type.
///
/// # Safety
///
/// It follows the C interface, and has the buffers of this type.
pub unsafe fn import_array(mut array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayData> {
    // SAFETY: the caller vouches for the array, and `RawArray` is a prefix of its layout.
    unsafe {
        hide_null_buffers((&raw mut array).cast(), data_type);
        Ok(restated(arrow::ffi::from_ffi_and_data_type(
            array,
            data_type.clone(),
        )?))
    }
}

/// Takes over the chunks of a column, without copying them. All are released if any is refused.
///
/// # Safety
///
/// The arrays follow the C interface, and are of the schema's type.
pub unsafe fn import(schema: &FFI_ArrowSchema, arrays: Vec<FFI_ArrowArray>) -> Result<Column> {
    let field = import_field(schema)?;
    let stored = stored_type(field.data_type());
    // SAFETY: the caller vouches for the arrays.
    let chunks = arrays
        .into_iter()
        .map(|array| to_program(unsafe { import_array(array, &stored) }?, &field).map(make_array));
    let mut chunks = chunks.collect::<Result<Vec<_>>>()?;
    if chunks.is_empty() {
        chunks.push(new_empty_array(&program_type(&field)));
    }
    Ok(Column {
        field: field.with_name(""),
        chunks,
    })
}

/// Hands over an array that a program wrote, as the Polars type `field`.
pub fn export(array: &ArrayRef, field: &Field) -> Result<FFI_ArrowArray> {
    Ok(FFI_ArrowArray::new(&to_polars(array.to_data(), field)?))
}

fn map_children(
    data: ArrayData,
    field: &Field,
    convert: fn(ArrayData, &Field) -> Result<ArrayData>,
) -> Result<ArrayData> {
    let fields = children(field.data_type());
    let converted = data
        .child_data()
        .iter()
        .zip(fields)
        .map(|(child, field)| convert(child.clone(), field));
    let converted = converted.collect::<Result<Vec<_>>>()?;
    let new_fields = converted
        .iter()
        .zip(fields)
        .map(|(child, field)| Field::new(field.name(), child.data_type().clone(), true));
    match with_children(data.data_type(), new_fields) {
        same if same == *data.data_type() => Ok(data),
        data_type => rebuilt(data, data_type, converted),
    }
}

fn to_program(data: ArrayData, field: &Field) -> Result<ArrayData> {
    if is_enum(field) {
        return rebuilt(data, program_type(field), Vec::new());
    }
    if *field.data_type() != UINT128 {
        return map_children(data, field, to_program);
    }
    let stored = FixedSizeBinaryArray::from(data);
    let values = stored.value_data().as_chunks().0.iter().take(stored.len());
    let values = values.map(|bytes| i256::from_parts(u128::from_ne_bytes(*bytes), 0));
    Ok(
        Decimal256Array::new(values.collect(), stored.nulls().cloned())
            .with_data_type(UINT128)
            .into_data(),
    )
}

fn to_polars(data: ArrayData, field: &Field) -> Result<ArrayData> {
    if let Some(categories) = categories(field) {
        let dictionary = data.into_builder().data_type(field.data_type().clone());
        let dictionary = dictionary.child_data(vec![StringViewArray::from(categories).into_data()]);
        // SAFETY: every valid code was read from an array of this Enum, or looked up in it.
        return Ok(unsafe { dictionary.build_unchecked() });
    }
    if *field.data_type() != UINT128 {
        return map_children(data, field, to_polars);
    }
    let wide = make_array(data);
    let wide = wide.as_primitive::<Decimal256Type>();
    let values: Vec<i128> = wide.values().iter().map(|value| value.as_i128()).collect();
    Ok(
        FixedSizeBinaryArray::try_new(16, Buffer::from_vec(values), wide.nulls().cloned())?
            .into_data(),
    )
}
