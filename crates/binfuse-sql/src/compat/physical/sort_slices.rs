//! A sort charges each batch for the whole of the buffers that it points into. So slices of a large
//! table, or of an aggregate's result, do not fit a limit that their rows would.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt64Array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use super::wrapper::{Plan, Run, Wrapper};

pub fn wrap(node: Plan) -> Result<Transformed<Plan>> {
    if !node.is::<SortExec>() || node.fetch().is_some() {
        return Ok(Transformed::no(node));
    }
    node.map_children(|input| Ok(Transformed::yes(Wrapper::around(input, Compact))))
}

#[derive(Debug)]
struct Compact;

impl Run for Compact {
    const NAME: &str = "CompactExec";

    fn fresh(&self) -> Self {
        Self
    }

    fn execute(
        &self,
        input: &Plan,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = input.execute(partition, task)?.map(|batch| compact(batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            input.schema(),
            batches,
        )))
    }
}

/// The same rows, in buffers that hold little else.
pub fn compact(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, columns, rows) = batch.into_parts();
    let columns = columns
        .into_iter()
        .map(compact_column)
        .collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

pub fn compact_column(column: ArrayRef) -> Result<ArrayRef> {
    const VIEW_BYTES: usize = 16;
    let is_loose = |used: usize| column.get_buffer_memory_size() > 2 * used;
    let views = VIEW_BYTES * column.len();
    Ok(match column.data_type() {
        DataType::Utf8View => {
            let text = column.as_string_view();
            match is_loose(views + text.total_buffer_bytes_used()) {
                true => copy(&text.gc())?,
                false => column,
            }
        }
        DataType::BinaryView => {
            let bytes = column.as_binary_view();
            match is_loose(views + bytes.total_buffer_bytes_used()) {
                true => copy(&bytes.gc())?,
                false => column,
            }
        }
        // The size of a slice counts all of its children, used or not.
        nested if nested.is_nested() => copy(&column)?,
        _ if is_loose(column.to_data().get_slice_memory_size()?) => copy(&column)?,
        _ => column,
    })
}

fn copy(column: &dyn Array) -> Result<ArrayRef> {
    Ok(take(
        column,
        &UInt64Array::from_iter_values(0..column.len() as u64),
        None,
    )?)
}
