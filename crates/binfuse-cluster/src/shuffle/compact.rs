//! Arrow writes all the text that a view array holds on to, however little of it is in use. Each
//! slice of an aggregate's output would take the room of the whole.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt64Array, make_array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

pub fn compact_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compact).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        batch.schema(),
        columns,
        &options,
    )?)
}

fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8View => return Ok(Arc::new(array.as_string_view().gc())),
        DataType::BinaryView => return Ok(Arc::new(array.as_binary_view().gc())),
        _ if !has_views(&array.to_data()) => return Ok(array.clone()),
        _ => {}
    }
    // This leaves out the items of a sliced list that no row has.
    let all_rows = UInt64Array::from_iter_values(0..array.len() as u64);
    let data = take(array, &all_rows, None)?.to_data();
    let mut children = Vec::new();
    for child in data.child_data() {
        children.push(compact(&make_array(child.clone()))?.to_data());
    }
    Ok(make_array(
        data.into_builder().child_data(children).build()?,
    ))
}

fn has_views(data: &ArrayData) -> bool {
    matches!(data.data_type(), DataType::Utf8View | DataType::BinaryView)
        || data.child_data().iter().any(has_views)
}
