//! Takes the place of Ballista's way to run a task.

use std::sync::Arc;

use ballista_core::JobId;
use ballista_executor::execution_engine::{ExecutionEngine, QueryStageExecutor};
use datafusion::common::exec_err;
use datafusion::prelude::SessionConfig;
use tokio::runtime::{Builder, Handle};

use super::task::Task;
use crate::protocol::Connection;
use crate::server::Result;
use crate::stage_exec::StageExec;
use crate::{Plan, registry};

pub struct Engine {
    scheduler: Connection,
    /// Threads that only compute, so that a busy executor still answers and reports. Ballista's own
    /// have too small a stack.
    workers: Handle,
}

impl Engine {
    pub fn new(scheduler: &str, vcores: usize) -> Result<Self> {
        // A mistake in the environment is found now, and not by the first task.
        registry::state()?;
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .worker_threads(vcores)
            .thread_stack_size(binfuse_sql::STACK_BYTES)
            .build()?;
        Ok(Self {
            scheduler: Connection::new(scheduler)?,
            // It lasts as long as the process, which must not wait for a stuck task to exit.
            workers: Box::leak(Box::new(runtime)).handle().clone(),
        })
    }
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job_id: JobId,
        _: usize,
        task_id: usize,
        partitions: Vec<usize>,
        writer: Plan,
        work_dir: &str,
        _: &SessionConfig,
    ) -> datafusion::error::Result<Arc<dyn QueryStageExecutor>> {
        let leaf = writer.children().pop();
        let Some(StageExec { stage, .. }) = leaf.and_then(|leaf| leaf.downcast_ref()) else {
            return exec_err!("every process needs the same version of binfuse");
        };
        Ok(Arc::new(Task {
            job_id,
            id: task_id,
            partitions: match stage.is_single_task {
                true => Vec::from_iter(0..stage.partitions as usize),
                false => partitions,
            },
            stage: stage.clone(),
            work_dir: work_dir.to_owned(),
            scheduler: self.scheduler.clone(),
            workers: self.workers.clone(),
            plan: Arc::default(),
        }))
    }
}
