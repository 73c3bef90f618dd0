//! Tables whose rows are asked for as a query needs them.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::read::table::Files;

/// Starts one reading of a table.
pub type Reading = Box<dyn Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync>;

/// Something that gives rows in batches.
pub trait BatchSource: Debug + Send + Sync + 'static {
    /// All of its columns.
    fn schema(&self) -> SchemaRef;

    /// A way to read these columns, of which `limit` rows would do. Each scan of a query is planned
    /// before any starts.
    fn plan(&self, columns: Vec<usize>, limit: Option<usize>) -> Reading;
}

/// A [`BatchSource`] as a table.
#[derive(Debug)]
pub struct StreamedTable(pub Arc<dyn BatchSource>);

#[async_trait]
impl TableProvider for StreamedTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = self.schema();
        let columns = projection
            .cloned()
            .unwrap_or_else(|| (0..all.fields().len()).collect());
        let schema = Arc::new(all.project(&columns)?);
        let scan = Scan {
            schema: schema.clone(),
            reading: self.0.plan(columns, limit),
        };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(scan)],
            None,
            [],
            false,
            limit,
        )?))
    }
}

struct Scan {
    schema: SchemaRef,
    reading: Reading,
}

impl Debug for Scan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Scan")
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let size = task.session_config().batch_size();
        let pieces =
            (self.reading)().map_ok(move |batch| stream::iter(slices(batch, size)).map(Ok));
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            pieces.try_flatten(),
        ))
    }
}

/// A batch in pieces of at most `size` rows, which share its memory.
pub fn slices(batch: RecordBatch, size: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows)
        .step_by(size)
        .map(move |start| batch.slice(start, size.min(rows - start)))
}

/// A query that only selects and filters a stream, CSV or JSON is not dealt out among the cores. So its
/// rows keep their order, and a `LIMIT` reads no further than it must.
pub(crate) fn keep_order(state: &mut SessionState, plan: &LogicalPlan) -> Result<()> {
    use LogicalPlan::*;
    let search = plan.apply_with_subqueries(|node| {
        let is_plain = match node {
            TableScan(scan) => {
                let table = source_as_provider(&scan.source)?;
                let files = table.downcast_ref::<Files>();
                table.is::<StreamedTable>() || files.is_some_and(|it| it.source.text.is_some())
            }
            _ => matches!(
                node,
                Projection(_) | Filter(_) | Limit(_) | SubqueryAlias(_) | Copy(_)
            ),
        };
        Ok(match node {
            Subquery(_) => TreeNodeRecursion::Jump,
            _ if is_plain => TreeNodeRecursion::Continue,
            _ => TreeNodeRecursion::Stop,
        })
    })?;
    state
        .config_mut()
        .options_mut()
        .optimizer
        .enable_round_robin_repartition &= search == TreeNodeRecursion::Stop;
    Ok(())
}
