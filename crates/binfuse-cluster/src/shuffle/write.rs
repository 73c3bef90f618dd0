//! Writes one partition of a stage to a file.
//!
//! Ballista's writers detach the work that drives their input, so a cancelled task would run on to
//! its end. Here the task drives its plan itself, and hands the writer batches through a channel.

use std::sync::{Arc, Mutex};

use ballista_core::JobId;
use ballista_core::execution_plans::sort_shuffle::SortShuffleConfig;
use ballista_core::execution_plans::{ShuffleWriterExec, SortShuffleWriterExec};
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{
    DefaultQueryStageExec, QueryStageExecutor, ShuffleWriterVariant,
};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::STAGE_ID;
use super::compact::compact_batch;
use crate::Plan;

#[derive(Clone)]
pub struct ShuffleWriter {
    pub job_id: JobId,
    pub work_dir: String,
    /// How the rows are divided into sections. Without it, a file has one.
    pub repartition: Option<Partitioning>,
}

impl ShuffleWriter {
    /// Gives the file's sections, of which there is at least one.
    pub async fn write(
        self,
        batches: SendableRecordBatchStream,
        file_id: usize,
        task: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        let (sender, receiver) = mpsc::channel(1);
        let writer = self.writer(Feed::plan(batches.schema(), receiver)?, file_id)?;
        let (rows, mut sections) = tokio::try_join!(
            send_all(batches, sender),
            writer.execute_query_stage(file_id, task)
        )?;
        let written: u64 = sections.iter().map(|section| section.num_rows).sum();
        if written != rows {
            return internal_err!("a shuffle file got {written} of {rows} rows");
        }
        if sections.is_empty() {
            sections.push(ShuffleWritePartition {
                file_id: Some(file_id as u64),
                is_sort_shuffle: self.repartition.is_some(),
                ..ShuffleWritePartition::default()
            });
        }
        Ok(sections)
    }

    fn writer(&self, input: Plan, file_id: usize) -> Result<DefaultQueryStageExec> {
        let job = self.job_id.clone();
        let folder = self.work_dir.clone();
        Ok(DefaultQueryStageExec::new(match self.repartition.clone() {
            Some(hash) => {
                let config = SortShuffleConfig::default();
                let writer =
                    SortShuffleWriterExec::try_new(job, STAGE_ID, input, folder, hash, config)?;
                ShuffleWriterVariant::Sort(writer.with_task_id(file_id))
            }
            None => {
                let writer = ShuffleWriterExec::try_new(job, STAGE_ID, input, folder)?;
                ShuffleWriterVariant::Passthrough(writer.with_task_id(file_id))
            }
        }))
    }
}

/// Ends with `None`, and counts the rows. A writer that hangs up has an error of its own to give.
async fn send_all(
    mut batches: SendableRecordBatchStream,
    sender: Sender<Option<RecordBatch>>,
) -> Result<u64> {
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows() as u64;
        if sender.send(Some(compact_batch(&batch)?)).await.is_err() {
            break;
        }
    }
    let _ = sender.send(None).await;
    Ok(rows)
}

/// The writer's end of the channel.
#[derive(Debug)]
struct Feed {
    schema: SchemaRef,
    receiver: Mutex<Option<Receiver<Option<RecordBatch>>>>,
}

impl Feed {
    fn plan(schema: SchemaRef, receiver: Receiver<Option<RecordBatch>>) -> Result<Plan> {
        let feed = Arc::new(Self {
            schema: schema.clone(),
            receiver: Mutex::new(Some(receiver)),
        });
        let plan = StreamingTableExec::try_new(schema, vec![feed], None, [], false, None)?;
        Ok(Arc::new(plan))
    }
}

impl PartitionStream for Feed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let receiver = self.receiver.lock().ok().and_then(|mut held| held.take());
        let batches = stream::try_unfold(receiver, async |mut receiver| {
            let received = match &mut receiver {
                Some(receiver) => receiver.recv().await,
                None => None,
            };
            match received {
                Some(batch) => Ok(batch.map(|batch| (batch, receiver))),
                None => exec_err!("the task has stopped"),
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
