//! Computes some partitions of a stage, and tells the scheduler how that goes.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_core::utils::collect_plan_metrics;
use ballista_executor::execution_engine::QueryStageExecutor;
use binfuse_sql::failure;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::repartition::RepartitionExec;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::plan::{self, settings};
use crate::protocol::{self, Connection, Failure, Report, Stage, VERSION};
use crate::shuffle::{self, Inputs, ShuffleWriter};
use crate::{codec, registry};

const REPORT_INTERVAL: Duration = Duration::from_secs(1);

type Sections = Vec<ShuffleWritePartition>;

#[derive(Clone)]
pub struct Task {
    pub job_id: JobId,
    pub id: usize,
    pub partitions: Vec<usize>,
    pub stage: Stage,
    pub work_dir: String,
    pub scheduler: Connection,
    pub workers: Handle,
    /// Set once it is decoded. Its metrics show whether the task advances.
    pub plan: Arc<OnceLock<Weak<dyn ExecutionPlan>>>,
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(&self, _: usize, ballista: Arc<TaskContext>) -> Result<Sections> {
        let mut work = JoinSet::new();
        let computing = self.clone().compute(ballista.runtime_env());
        work.spawn_on(failure::catch_panic(computing), &self.workers);
        let error = tokio::select! {
            outcome = join_all(work) => match outcome {
                Ok(sections) => return Ok(sections),
                Err(error) => error,
            },
            () = self.report_while_wanted() => exec_datafusion_err!("the query was cancelled"),
        };
        let failure = describe(&error);
        // Not the error itself, since Ballista would run the task again after one of I/O.
        let error = exec_datafusion_err!("{}", failure.message);
        self.report(false, Some(failure)).await;
        // The job is over, and this task may have written after the scheduler had its files deleted.
        let _ = std::fs::remove_dir_all(Path::new(&self.work_dir).join(self.job_id.as_str()));
        Err(error)
    }

    /// The scheduler warns unless it gets a set for its writer.
    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        vec![MetricsSet::new()]
    }
}

impl Task {
    async fn compute(self, runtime: Arc<RuntimeEnv>) -> Result<Sections> {
        if self.stage.version != VERSION {
            let version = self.stage.version;
            return exec_err!("an executor has binfuse {VERSION}, and the client {version}");
        }
        let config = settings::decode(&self.stage.settings)?
            .with_extension(Arc::new(Inputs(self.stage.inputs)));
        let runtime = binfuse_sql::with_own_pool(&runtime)?;
        let context = Arc::new(registry::task_context(config, runtime)?);
        let root = codec::decode(&self.stage.plan, &context)?;
        let root = plan::wrap(root, context.session_config().options())?;
        self.plan.get_or_init(|| Arc::downgrade(&root));

        let repartition = root.downcast_ref::<RepartitionExec>();
        let plan = repartition.map_or(&root, RepartitionExec::input);
        let writer = ShuffleWriter {
            job_id: self.job_id,
            work_dir: self.work_dir,
            repartition: repartition.map(|node| node.partitioning().clone()),
        };
        let mut work = JoinSet::new();
        for partition in self.partitions {
            let batches = plan.execute(partition, context.clone())?;
            let file_id = shuffle::file_id(self.id, partition, self.stage.partitions as usize);
            let writing = writer.clone().write(batches, file_id, context.clone());
            work.spawn(failure::catch_panic(writing));
        }
        join_all(work).await
    }

    /// Ballista's order to cancel misses a task that is just starting, so the task also asks.
    async fn report_while_wanted(&self) {
        let mut reported = 0;
        loop {
            tokio::time::sleep(REPORT_INTERVAL).await;
            let progress = self.progress();
            if !self.report(progress != reported, None).await {
                return;
            }
            reported = progress;
        }
    }

    /// Whether the task is still wanted. It is, as far as is known, if the scheduler does not answer.
    async fn report(&self, has_advanced: bool, failure: Option<Failure>) -> bool {
        let report = Report {
            job_id: self.job_id.to_string(),
            has_advanced,
            failure,
        };
        let reply = self.scheduler.report(report).await;
        reply.map_or(true, |reply| reply.is_wanted)
    }

    /// A number that changes whenever a node has read bytes, given rows or spent time.
    fn progress(&self) -> usize {
        let Some(plan) = self.plan.get().and_then(Weak::upgrade) else {
            return 0;
        };
        let nodes = collect_plan_metrics(&*plan);
        let metrics = nodes.iter().flat_map(MetricsSet::iter);
        metrics.fold(0, |sum, metric| sum.wrapping_add(metric.value().as_usize()))
    }
}

fn describe(error: &DataFusionError) -> Failure {
    let mut message = failure::cause(error);
    if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) {
        message += "; an executor's limit is --memory-pool-size, which its --vcores share";
    }
    Failure {
        message,
        is_loss: protocol::is_loss(error),
    }
}

/// The first error stops the others.
async fn join_all(mut work: JoinSet<Result<Sections>>) -> Result<Sections> {
    let mut sections = Vec::new();
    while let Some(outcome) = work.join_next().await {
        sections.extend(outcome.map_err(|error| DataFusionError::ExecutionJoin(error.into()))??);
    }
    Ok(sections)
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "partitions {:?}", self.partitions)
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
