//! When its left side does not fit in memory, a nested loop join runs that side a second time to
//! spill it. A scan then gives only the files that the first run had not begun. And each partition
//! goes on to report the left rows that it alone did not match. The right rows that nothing matched
//! are lost if the left side ends just where memory does.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, Result, resources_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};
use futures::{StreamExt, stream};

use super::wrapper::{Plan, Run, Wrapper};

pub fn wrap(node: Plan) -> Result<Transformed<Plan>> {
    use JoinType::*;
    let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() else {
        return Ok(Transformed::no(node));
    };
    let has_one_partition = join.right().output_partitioning().partition_count() == 1;
    let resume = Resume {
        may_spill: match join.join_type() {
            Inner => true,
            Left | LeftSemi | LeftAnti | LeftMark => has_one_partition,
            Right | Full | RightSemi | RightAnti | RightMark => false,
        },
        progress: Arc::default(),
    };
    let inputs = vec![
        Wrapper::around(join.left().clone(), resume),
        join.right().clone(),
    ];
    replace_children_if_necessary(node, inputs).map(Transformed::yes)
}

/// A second run repeats the batches of the first, and goes on where that stopped.
#[derive(Debug)]
struct Resume {
    may_spill: bool,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
enum Progress {
    #[default]
    NotStarted,
    /// The join holds these batches too, and has reserved their memory.
    Reading {
        given: Vec<RecordBatch>,
        rest: SendableRecordBatchStream,
    },
    Finished,
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Progress")
    }
}

impl Run for Resume {
    const NAME: &str = "ResumeExec";

    fn fresh(&self) -> Self {
        Self {
            may_spill: self.may_spill,
            progress: Arc::default(),
        }
    }

    fn execute(
        &self,
        input: &Plan,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let batches = match std::mem::replace(&mut *progress, Progress::Finished) {
            Progress::NotStarted => {
                let rest = input.execute(partition, task)?;
                *progress = Progress::Reading {
                    given: Vec::new(),
                    rest,
                };
                let progress = self.progress.clone();
                stream::poll_fn(move |context| {
                    progress
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .poll_next(context)
                })
                .boxed()
            }
            Progress::Reading { given, rest } if self.may_spill => {
                stream::iter(given).map(Ok).chain(rest).boxed()
            }
            _ => return resources_err!("one side of a join without an equality does not fit"),
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            input.schema(),
            batches,
        )))
    }
}

impl Progress {
    fn poll_next(
        &mut self,
        context: &mut std::task::Context<'_>,
    ) -> Poll<Option<Result<RecordBatch>>> {
        let Self::Reading { given, rest } = self else {
            return Poll::Ready(None);
        };
        let next = ready!(rest.poll_next_unpin(context));
        match &next {
            Some(Ok(batch)) => given.push(batch.clone()),
            _ => *self = Self::Finished,
        }
        Poll::Ready(next)
    }
}
