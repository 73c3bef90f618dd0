//! A window that looks to the end of its partition, such as `sum(x) OVER (PARTITION BY k)`, holds
//! all of its input outside the memory limit, and gives it back as one batch that no sort can take.
//!
//! Here it is run on a few partitions at a time. Their rows spill, and only the columns that the
//! functions read have to stay in memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{concat, concat_batches};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::utils::evaluate_partition_ranges;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::window::{StandardWindowExpr, WindowExpr};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::spill::{SpillManager, get_record_batch_memory_size};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use futures::stream::{self, BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt};

use super::sort_slices::{compact, compact_column};
use super::wrapper::{Plan, Run, Wrapper};

type Batches = BoxStream<'static, Result<RecordBatch>>;

pub fn wrap(node: Plan) -> Result<Transformed<Plan>> {
    Ok(match node.is::<WindowAggExec>() {
        true => Transformed::yes(Wrapper::around(node, InParts)),
        false => Transformed::no(node),
    })
}

#[derive(Debug)]
struct InParts;

impl Run for InParts {
    const NAME: &str = "SpillingWindowExec";

    fn fresh(&self) -> Self {
        Self
    }

    fn execute(
        &self,
        node: &Plan,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let window = node.downcast_ref::<WindowAggExec>();
        let window = window.ok_or_else(|| internal_datafusion_err!("not a window"))?;
        let input = window.input().schema();
        let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), partition);
        let consumer = MemoryConsumer::new(format!("Window[{partition}]")).with_can_spill(true);
        let parts = Parts {
            functions: window.window_expr().to_vec(),
            keys: window.partition_by_sort_keys()?,
            operand_schema: operand_schema(window.window_expr(), &input),
            schema: node.schema(),
            spills: SpillManager::new(task.runtime_env(), metrics, input),
            reservation: consumer.register(task.memory_pool()),
            input: window.input().execute(partition, task)?.fuse(),
            begun: None,
        };
        let parts = stream::try_unfold(parts, |mut parts| async move {
            Result::<_>::Ok(parts.next().await?.map(|rows| (rows, parts)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            node.schema(),
            parts.try_flatten(),
        )))
    }
}

/// The input's schema, with the type Null for each column that no function reads.
fn operand_schema(functions: &[Arc<dyn WindowExpr>], input: &SchemaRef) -> SchemaRef {
    let mut read = BTreeSet::new();
    for function in functions {
        // An aggregate shows its `FILTER` nowhere else, and that may read any column.
        if !function.as_any().is::<StandardWindowExpr>()
            && !format!("{function:?}").contains("filter: None")
        {
            return input.clone();
        }
        let all = function.all_expressions();
        let operands = all
            .args
            .iter()
            .chain(&all.partition_by_exprs)
            .chain(&all.order_by_exprs);
        read.extend(
            operands
                .flat_map(collect_columns)
                .map(|column| column.index()),
        );
    }
    let fields = input
        .fields()
        .iter()
        .enumerate()
        .map(|(at, field)| match read.contains(&at) {
            true => field.clone(),
            false => Arc::new(Field::new(field.name(), DataType::Null, true)),
        });
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

struct Parts {
    functions: Vec<Arc<dyn WindowExpr>>,
    keys: Vec<PhysicalSortExpr>,
    operand_schema: SchemaRef,
    schema: SchemaRef,
    spills: SpillManager,
    reservation: MemoryReservation,
    input: Fuse<SendableRecordBatchStream>,
    /// The first rows of the next part.
    begun: Option<RecordBatch>,
}

impl Parts {
    /// The next whole partitions, with their results.
    async fn next(&mut self) -> Result<Option<Batches>> {
        self.reservation.free();
        let (mut operands, mut held, mut spilled) = (Vec::new(), Vec::new(), None);
        let mut is_complete = false;
        while !is_complete {
            let Some(mut batch) = self.next_batch().await? else {
                break;
            };
            if let Some(last) = self
                .partitions(&batch)?
                .last()
                .filter(|last| last.start > 0)
            {
                self.begun = Some(batch.slice(last.start, last.len()));
                (batch, is_complete) = (batch.slice(0, last.start), true);
            }
            let batch = compact(batch)?;
            operands.push(self.operands(&batch)?);
            if spilled.is_none()
                && self
                    .reservation
                    .try_grow(get_record_batch_memory_size(&batch))
                    .is_err()
            {
                spilled = Some(self.spills.create_in_progress_file("a window")?);
            }
            match &mut spilled {
                Some(file) => drop(file.append_batch(&batch)?),
                None => held.push(batch),
            }
        }
        if operands.is_empty() {
            return Ok(None);
        }
        let mut rows = stream::iter(held).map(Ok).boxed();
        if let Some(file) = spilled.map(|mut file| file.finish()).transpose()?.flatten() {
            rows = rows
                .chain(self.spills.read_spill_as_stream(file, None)?)
                .boxed();
        }
        let whole = concat_batches(&self.operand_schema, &operands)?;
        drop(operands);
        Ok(Some(with_results(
            rows,
            self.evaluate(&whole)?,
            self.schema.clone(),
        )))
    }

    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self
            .begun
            .as_ref()
            .is_none_or(|batch| batch.num_rows() == 0)
        {
            match self.input.try_next().await? {
                None => return Ok(None),
                batch => self.begun = batch,
            }
        }
        Ok(self.begun.take())
    }

    fn partitions(&self, batch: &RecordBatch) -> Result<Vec<std::ops::Range<usize>>> {
        let keys = self
            .keys
            .iter()
            .map(|key| key.evaluate_to_sort_column(batch));
        evaluate_partition_ranges(batch.num_rows(), &keys.collect::<Result<Vec<_>>>()?)
    }

    fn operands(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = batch.columns().iter().zip(self.operand_schema.fields());
        let columns = columns.map(|(column, field)| match field.data_type() {
            DataType::Null => Arc::new(NullArray::new(column.len())),
            _ => column.clone(),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.operand_schema.clone(),
            columns.collect(),
            &options,
        )?)
    }

    fn evaluate(&self, operands: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let (partitions, mut results) = (self.partitions(operands)?, Vec::new());
        for function in &self.functions {
            let each = partitions
                .iter()
                .map(|rows| function.evaluate(&operands.slice(rows.start, rows.len())));
            let each = each.collect::<Result<Vec<_>>>()?;
            results.push(concat(&Vec::from_iter(each.iter().map(AsRef::as_ref)))?);
        }
        Ok(results)
    }
}

fn with_results(rows: Batches, results: Vec<ArrayRef>, schema: SchemaRef) -> Batches {
    let mut given = 0;
    rows.map(move |batch| {
        let (_, mut columns, count) = batch?.into_parts();
        for result in &results {
            columns.push(compact_column(result.slice(given, count))?);
        }
        given += count;
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    })
    .boxed()
}
