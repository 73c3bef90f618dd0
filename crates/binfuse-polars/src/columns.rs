//! Moves columns between Polars' Arrow and arrow-rs, through the C interface that both implement.

use std::mem::transmute;

use arrow::array::ArrayRef;
use binfuse_polars_core::ffi::{self, FFI_ArrowArray, FFI_ArrowSchema};
use polars::prelude::*;
use polars_arrow::ffi as theirs;

pub(crate) fn error(error: binfuse::Error) -> PolarsError {
    let message = binfuse_polars_core::message(&error).into();
    match error {
        binfuse::Error::Type(_) => PolarsError::InvalidOperation(message),
        _ => PolarsError::ComputeError(message),
    }
}

fn schema_of(dtype: &DataType) -> PolarsResult<FFI_ArrowSchema> {
    polars_ensure!(!dtype.contains_objects(), InvalidOperation: "binfuse cannot read values of type Object");
    let field = dtype
        .clone()
        .materialize_unknown(true)?
        .to_arrow_field(PlSmallStr::EMPTY, CompatLevel::newest());
    // SAFETY: both are the C interface's `ArrowSchema`.
    Ok(unsafe {
        transmute::<theirs::ArrowSchema, FFI_ArrowSchema>(theirs::export_field_to_c(&field))
    })
}

pub(crate) fn import_type(dtype: &DataType) -> PolarsResult<arrow::datatypes::Field> {
    ffi::import_field(&schema_of(dtype)?).map_err(error)
}

pub(crate) fn import(series: &Series) -> PolarsResult<binfuse_polars_core::Column> {
    let schema = schema_of(series.dtype())?;
    let arrays = (0..series.n_chunks())
        .map(|chunk| theirs::export_array_to_c(series.to_arrow(chunk, CompatLevel::newest())));
    // SAFETY: both are the C interface's `ArrowArray`, and the chunks are of the series' type.
    unsafe {
        ffi::import(
            &schema,
            arrays
                .map(|array| transmute::<theirs::ArrowArray, FFI_ArrowArray>(array))
                .collect(),
        )
    }
    .map_err(error)
}

pub(crate) fn export_type(field: &arrow::datatypes::Field) -> PolarsResult<ArrowField> {
    let schema = ffi::export_field(field).map_err(error)?;
    // SAFETY: both are the C interface's `ArrowSchema`.
    unsafe {
        theirs::import_field_from_c(&transmute::<FFI_ArrowSchema, theirs::ArrowSchema>(schema))
    }
}

pub(crate) fn export(chunks: &[ArrayRef], field: &arrow::datatypes::Field) -> PolarsResult<Series> {
    let theirs = export_type(field)?;
    let chunks = chunks.iter().map(|chunk| {
        let array = ffi::export(chunk, field).map_err(error)?;
        // SAFETY: both are the C interface's `ArrowArray`, and it was exported as this type.
        unsafe {
            theirs::import_array_from_c(
                transmute::<FFI_ArrowArray, theirs::ArrowArray>(array),
                theirs.dtype.clone(),
            )
        }
    });
    Series::try_from((&theirs, chunks.collect::<PolarsResult<Vec<_>>>()?))
}
