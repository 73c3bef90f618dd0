//! Runs a query's stages, each after its inputs, and fetches the rows of the last.

use std::sync::Arc;

use binfuse_sql::failure;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::future::{BoxFuture, try_join_all};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tonic::{Code, Status, Streaming};

use crate::plan::PlannedStage;
use crate::protocol::{Connection, Failure, Outcome, Stage, StageOutput};
use crate::shuffle;

/// This much is fetched before the first row is given. A statement cannot start again once rows
/// have been shown, so a smaller result is never cut short by a loss.
const PREFETCH_BYTES: usize = 64 << 20;

/// It starts when its rows are asked for.
#[derive(Clone, Debug)]
pub struct Query {
    pub address: String,
    pub stages: Arc<[PlannedStage]>,
    pub schema: SchemaRef,
}

#[derive(Default)]
struct Finished {
    output: StageOutput,
    /// The executors keep the files until this is dropped.
    lease: Option<Streaming<Outcome>>,
}

impl PartitionStream for Query {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::once(self.clone().run()).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl Query {
    async fn run(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let scheduler = Connection::new(&self.address)
            .map_err(|error| self.explain(&Status::from_error(Box::new(error))))?;
        let last = self.stages.len() as u32 - 1;
        let Finished { output, lease } = self.run_with_inputs(&scheduler, last).await?;
        let batches = shuffle::fetch(&output, 0..output.files.len(), self.schema.clone());
        // Taken into the closure, the lease lasts as long as the stream.
        let held = batches.inspect(move |_| {
            let _held = &lease;
        });
        let mut rest = held.boxed().fuse();

        let mut first = Vec::new();
        let mut bytes = 0;
        while bytes < PREFETCH_BYTES
            && let Some(batch) = rest.try_next().await?
        {
            bytes += batch.get_array_memory_size();
            first.push(Ok(batch));
        }
        Ok(stream::iter(first).chain(rest).boxed())
    }

    fn run_with_inputs<'a>(
        &'a self,
        scheduler: &'a Connection,
        number: u32,
    ) -> BoxFuture<'a, Result<Finished>> {
        let PlannedStage { stage, inputs } = &self.stages[number as usize];
        Box::pin(async move {
            let running = (inputs.iter()).map(|input| self.run_with_inputs(scheduler, *input));
            let finished = try_join_all(running).await?;
            let outputs = finished.iter().map(|input| input.output.clone());
            let stage = Stage {
                inputs: inputs.iter().copied().zip(outputs).collect(),
                ..stage.clone()
            };
            self.run_stage(scheduler, stage).await
        })
    }

    async fn run_stage(&self, scheduler: &Connection, stage: Stage) -> Result<Finished> {
        if stage.partitions == 0 {
            return Ok(Finished::default());
        }
        let mut outcomes =
            (scheduler.run_stage(stage).await).map_err(|status| self.explain(&status))?;
        let outcome = (outcomes.message().await).map_err(|status| self.explain(&status))?;
        let Outcome { output, failure } = outcome.unwrap_or_default();
        if let Some(output) = output {
            let lease = Some(outcomes);
            return Ok(Finished { output, lease });
        }
        let mut failure =
            failure.unwrap_or_else(|| Failure::error("the scheduler gave no answer".to_owned()));
        failure.message = format!("on the cluster at {}: {}", self.address, failure.message);
        Err(failure.into())
    }

    fn explain(&self, status: &Status) -> DataFusionError {
        let address = &self.address;
        let cause = match failure::chain(status).skip(1).last() {
            Some(root) => root.to_string(),
            None => status.message().to_owned(),
        };
        let message = match status.code() {
            Code::OutOfRange => format!(
                "the query, with its subqueries' answers and tables in memory, is past the \
                 cluster's message limit ({cause}); raise the scheduler's \
                 --grpc-server-max-decoding-message-size"
            ),
            Code::Unimplemented => {
                format!("the server at {address} is no scheduler of this version of binfuse")
            }
            _ => format!("cannot reach a scheduler at {address}: {cause}"),
        };
        Failure::error(message).into()
    }
}
