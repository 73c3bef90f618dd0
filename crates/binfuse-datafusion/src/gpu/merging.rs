//! Runs one partition of a [`GpuExec`].
//!
//! It holds a group of batches, joins only the columns that the calls read, and hands each batch
//! its share of the results. Groups start at one batch and double, so a `LIMIT` ends the query
//! early. Nothing runs in the background, so dropping the stream ends all work.

use std::collections::VecDeque;
use std::sync::Arc;

use binfuse::Placement;
use datafusion::arrow::array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions, make_array};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::scalar::copy_array_data;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, MetricBuilder, RecordOutput, Time,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use super::node::GpuExec;
use super::{Expression, as_call};
use crate::Settings;

/// The most that one partition holds, however wide its rows are.
const MOST_BYTES: usize = 32 << 20;

/// Taken for a result whose type has no fixed width.
const WIDE_RESULT_BYTES: usize = 32;

pub(super) struct Merging {
    /// `None` once it has ended.
    input: Option<SendableRecordBatchStream>,
    /// What it ended with, which follows the batches that came before.
    failure: Option<DataFusionError>,
    schema: SchemaRef,
    calls: Vec<Expression>,
    /// Whether the calls read each column of the input.
    is_read: Vec<bool>,
    /// Joining lists that are views would copy all their items again for each batch.
    can_merge: bool,
    result_row_bytes: usize,
    placement: Placement,
    reservation: MemoryReservation,
    rows_so_far: usize,
    group: VecDeque<RecordBatch>,
    /// The results for the rest of the group. Without them, each batch is computed alone.
    results: Option<Vec<ArrayRef>>,
    baseline: BaselineMetrics,
    groups: Count,
    /// The rows and time on the CPU, and on the GPU.
    devices: [(Count, Time); 2],
}

impl Merging {
    pub(super) fn new(
        node: &GpuExec,
        input: SendableRecordBatchStream,
        partition: usize,
        task: &TaskContext,
    ) -> Result<Self> {
        let (placement, schema, given) = (node.placement.part(), node.schema(), input.schema());
        let mut is_read = vec![false; given.fields().len()];
        for column in node.calls.iter().flat_map(collect_columns) {
            is_read[column.index()] = true;
        }
        let is_view = |field: &Field| {
            matches!(
                field.data_type(),
                DataType::ListView(_) | DataType::LargeListView(_)
            )
        };
        let results = schema.fields()[is_read.len()..].iter();
        let result_bytes = results.map(|field| field.data_type().primitive_width());
        let metric = || MetricBuilder::new(&node.metrics);
        let device = |name: &str| {
            let rows = metric().counter(format!("{name}_rows"), partition);
            (
                rows,
                metric().subset_time(format!("{name}_time"), partition),
            )
        };
        let calls = node
            .calls
            .iter()
            .map(|call| placed(call, &placement, &given));
        Ok(Self {
            calls: calls.collect::<Result<_>>()?,
            can_merge: !(given.fields().iter().zip(&is_read))
                .any(|(field, read)| *read && is_view(field)),
            result_row_bytes: result_bytes
                .map(|bytes| bytes.unwrap_or(WIDE_RESULT_BYTES))
                .sum(),
            input: Some(input),
            failure: None,
            schema,
            is_read,
            placement,
            reservation: MemoryConsumer::new(format!("GpuExec[{partition}]"))
                .register(task.memory_pool()),
            rows_so_far: 0,
            group: VecDeque::new(),
            results: None,
            baseline: BaselineMetrics::new(&node.metrics, partition),
            groups: metric().counter("merged_batches", partition),
            devices: ["cpu", "gpu"].map(device),
        })
    }

    pub(super) fn into_stream(self) -> SendableRecordBatchStream {
        let schema = self.schema.clone();
        let batches = futures::stream::try_unfold(self, |mut merging| async {
            Ok(merging.next().await?.map(|batch| (batch, merging)))
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, batches))
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let is_new = self.group.is_empty();
        if is_new {
            self.results = None;
            self.reservation.free();
            self.gather().await;
        }
        let _timer = self.baseline.elapsed_compute().timer();
        if is_new && self.group.len() > 1 {
            // An error belongs after the batches before its own, which a `LIMIT` may never pass.
            self.results = self.merged().and_then(|all| self.compute(&all)).ok();
        }
        let Some(batch) = self.group.pop_front() else {
            return self.failure.take().map_or(Ok(None), Err);
        };
        let results = match &mut self.results {
            Some(all) => all
                .iter_mut()
                .map(|all| split_off(all, batch.num_rows()))
                .collect(),
            None => self.compute(&batch)?,
        };
        let columns = [batch.columns(), &results].concat();
        let batch = RecordBatch::try_new(self.schema.clone(), columns)?;
        Ok(Some(batch.record_output(&self.baseline)))
    }

    /// Takes the next group. It ends early where the memory pool has no more room.
    async fn gather(&mut self) {
        let wanted = match self.can_merge && self.placement.wants_large_batches() {
            true => self.rows_so_far.min(Placement::GPU_BATCH_ROWS),
            false => 0,
        };
        let first_row = self.rows_so_far;
        while let Some(input) = &mut self.input {
            let batch = match input.next().await {
                Some(Ok(batch)) => batch,
                end => return (self.input, self.failure) = (None, end.and_then(Result::err)),
            };
            self.rows_so_far += batch.num_rows();
            let has_room = wanted > 0
                && self.reservation.try_grow(self.bytes_for(&batch)).is_ok()
                && self.reservation.size() < MOST_BYTES;
            self.group.push_back(batch);
            if !has_room || self.rows_so_far - first_row >= wanted {
                return;
            }
        }
    }

    /// The batch, the copy of what is read from it, and its results.
    fn bytes_for(&self, batch: &RecordBatch) -> usize {
        let columns = batch
            .columns()
            .iter()
            .zip(&self.is_read)
            .map(|(column, is_read)| {
                let data = column.to_data();
                let bytes = data
                    .get_slice_memory_size()
                    .unwrap_or_else(|_| data.get_buffer_memory_size());
                bytes << u8::from(*is_read)
            });
        columns.sum::<usize>() + batch.num_rows() * self.result_row_bytes
    }

    /// The group as one batch, with nulls in place of the columns that are not read.
    fn merged(&self) -> Result<RecordBatch> {
        let rows = self.group.iter().map(RecordBatch::num_rows).sum();
        let (mut fields, mut columns) = (Vec::new(), Vec::<ArrayRef>::new());
        for (number, field) in self.group[0].schema_ref().fields().iter().enumerate() {
            if self.is_read[number] {
                let pieces = self.group.iter().map(|batch| batch.column(number).as_ref());
                fields.push(field.clone());
                columns.push(concat(&pieces.collect::<Vec<_>>())?);
            } else {
                fields.push(Arc::new(Field::new(field.name(), DataType::Null, true)));
                columns.push(Arc::new(NullArray::new(rows)));
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let schema = Arc::new(Schema::new(fields));
        Ok(RecordBatch::try_new_with_options(
            schema, columns, &options,
        )?)
    }

    fn compute(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let compute =
            |call: &Expression| call.evaluate(batch)?.into_array_of_size(batch.num_rows());
        let results = self.calls.iter().map(compute).collect();
        self.groups.add(1);
        let placement = &self.placement;
        let totals = [
            (placement.cpu_rows(), placement.cpu_time()),
            (placement.gpu_rows(), placement.gpu_time()),
        ];
        for ((rows, time), (all_rows, all_time)) in self.devices.iter().zip(totals) {
            rows.add(all_rows as usize - rows.value());
            let nanoseconds = (all_time.as_nanos() as usize).saturating_sub(time.value());
            if nanoseconds > 0 {
                time.add_duration(std::time::Duration::from_nanos(nanoseconds as u64));
            }
        }
        results
    }
}

/// Takes the first rows off an array. They are copied, because an operator that keeps a slice
/// charges the memory pool for the whole array.
fn split_off(all: &mut ArrayRef, rows: usize) -> ArrayRef {
    let first = all.slice(0, rows);
    *all = all.slice(rows, all.len() - rows);
    make_array(copy_array_data(&first.to_data()))
}

/// An expression whose calls count their rows in this placement.
fn placed(expr: &Expression, placement: &Placement, schema: &Schema) -> Result<Expression> {
    let place = |part: Expression| {
        let Some(call) = as_call(&part) else {
            return Ok(Transformed::no(part));
        };
        let mut options = call.config_options().clone();
        let mut settings = Settings::of(&options)?.into_owned();
        settings.placement = placement.clone();
        options.extensions.insert(settings);
        let (function, arguments) = (Arc::new(call.fun().clone()), call.args().to_vec());
        let field = call.return_field(schema)?;
        let call = ScalarFunctionExpr::new(call.name(), function, arguments, field, options.into());
        Ok(Transformed::yes(Arc::new(call) as Expression))
    };
    expr.clone().transform_up(place).data()
}
