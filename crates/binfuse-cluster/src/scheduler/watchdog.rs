//! Ends a job that would otherwise never end.

use std::time::Duration;

use ballista_core::JobId;
use ballista_core::serde::protobuf::task_status::Status;
use ballista_scheduler::state::task_manager::JobInfoCache;

use super::{Ballista, Scheduler};
use crate::protocol::Failure;

pub const TICK: Duration = Duration::from_secs(1);

/// A task that kills its executor would go on doing so for as long as executors are restarted.
const MAX_LOSSES_OF_A_PARTITION: usize = 3;

pub struct Watchdog<'a> {
    ballista: &'a Ballista,
    flags: &'a Scheduler,
    job_id: JobId,
    tasks: Tasks,
    seconds_without_executor: u64,
    seconds_without_progress: u64,
}

#[derive(Default, PartialEq)]
struct Tasks {
    started: usize,
    running: usize,
    /// The most times that any one partition's task has been lost.
    losses: usize,
}

impl<'a> Watchdog<'a> {
    pub fn new(ballista: &'a Ballista, flags: &'a Scheduler, job_id: JobId) -> Self {
        Self {
            ballista,
            flags,
            job_id,
            tasks: Tasks::default(),
            seconds_without_executor: 0,
            seconds_without_progress: 0,
        }
    }

    /// To be called every [`TICK`], with whether any of the job's tasks has advanced.
    pub async fn tick(&mut self, has_advanced: bool) -> Result<(), Failure> {
        if !self.ballista.is_ready() {
            return self.wait_for_executor();
        }
        self.seconds_without_executor = 0;

        let jobs = self.ballista.state.task_manager.get_running_job_cache();
        let tasks = match jobs.get(&self.job_id) {
            Some(job) => tasks_of(job).await,
            None => Tasks::default(),
        };
        if tasks.losses >= MAX_LOSSES_OF_A_PARTITION {
            let message = format!(
                "{} executors were lost while they ran one task",
                tasks.losses
            );
            return Err(Failure::loss(message));
        }
        // A job that waits its turn is not stuck. Those ahead of it have their own watchdogs.
        let is_queued = tasks.running == 0 && any_is_running(jobs.values()).await;
        if has_advanced || is_queued || tasks != self.tasks {
            self.tasks = tasks;
            self.seconds_without_progress = 0;
            return Ok(());
        }
        self.wait_for_progress()
    }

    fn wait_for_executor(&mut self) -> Result<(), Failure> {
        self.seconds_without_executor += 1;
        let seconds = self.seconds_without_executor;
        if seconds < self.flags.no_executors_grace_period_seconds {
            return Ok(());
        }
        Err(Failure::error(format!(
            "it has no executor, and none has come in {seconds} seconds"
        )))
    }

    fn wait_for_progress(&mut self) -> Result<(), Failure> {
        self.seconds_without_progress += 1;
        let seconds = self.seconds_without_progress;
        if seconds < self.flags.no_progress_timeout_seconds {
            return Ok(());
        }
        Err(Failure::error(format!(
            "the query made no progress in {seconds} seconds: its {} running task(s) read and \
             computed nothing; the limit is the scheduler's --no-progress-timeout-seconds",
            self.tasks.running
        )))
    }
}

async fn any_is_running(jobs: impl Iterator<Item = &JobInfoCache>) -> bool {
    for job in jobs {
        if tasks_of(job).await.running > 0 {
            return true;
        }
    }
    false
}

async fn tasks_of(job: &JobInfoCache) -> Tasks {
    let graph = job.execution_graph.read().await;
    let stage = graph.stages().values().next();
    let infos = stage
        .and_then(|stage| stage.task_infos())
        .unwrap_or_default();
    let mut lost: Vec<_> = (infos.iter())
        .filter(|task| matches!(task.task_status, Status::Failed(_)))
        .flat_map(|task| &task.global_input_partition_ids)
        .collect();
    lost.sort_unstable();
    Tasks {
        started: infos.len(),
        running: graph.running_tasks().len(),
        losses: lost
            .chunk_by(|a, b| a == b)
            .map(<[_]>::len)
            .max()
            .unwrap_or(0),
    }
}
