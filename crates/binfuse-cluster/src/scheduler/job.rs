//! The life of a stage on the scheduler, from its arrival until its files are deleted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{JobStatus, PartitionLocation};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::timeout;

use super::watchdog::{TICK, Watchdog};
use super::{Ballista, Scheduler};
use crate::protocol::{Failure, Outcome, Reply, Report, ShuffleFile, Stage, StageOutput, VERSION};
use crate::server::ballista_config;
use crate::shuffle;
use crate::stage_exec::StageExec;

pub struct Jobs {
    ballista: Ballista,
    flags: Scheduler,
    /// Ballista needs one to make a job. Nothing is planned with it.
    session: Arc<SessionContext>,
    /// What the tasks have said of each job whose outcome a client waits for.
    awaited: Mutex<HashMap<JobId, News>>,
}

#[derive(Default)]
struct News {
    has_advanced: bool,
    failure: Option<Failure>,
}

struct Job {
    id: JobId,
    partitions: usize,
    /// Ballista closes it when the job has ended.
    statuses: Receiver<JobStatus>,
}

impl Jobs {
    pub fn new(ballista: Ballista, flags: Scheduler) -> Self {
        let state = SessionStateBuilder::new().with_config(ballista_config());
        Self {
            ballista,
            flags,
            session: Arc::new(state.build().into()),
            awaited: Mutex::default(),
        }
    }

    /// Runs a stage, and keeps its files for as long as the client listens.
    pub async fn run(self: Arc<Self>, stage: Stage, client: Sender<Outcome>) {
        let seconds = match self.flags.finished_job_data_clean_up_interval_seconds {
            seconds @ 1.. if stage.is_last => seconds,
            _ => u64::MAX,
        };
        let mut job = match self.submit(stage).await {
            Ok(job) => job,
            Err(failure) => return tell(&client, Err(failure)).await,
        };
        let result = tokio::select! {
            result = self.watch(&mut job) => result,
            () = client.closed() => Err(Failure::error("the client has gone".to_owned())),
        };
        self.awaited.lock().await.remove(&job.id);
        let has_output = result.is_ok();
        tell(&client, result).await;
        if has_output {
            let _ = timeout(Duration::from_secs(seconds), client.closed()).await;
        } else {
            self.cancel(&mut job).await;
        }
        let executors = &self.ballista.state.executor_manager;
        executors.clean_up_job_data(job.id);
    }

    pub async fn take_report(&self, report: Report) -> Reply {
        let mut awaited = self.awaited.lock().await;
        let Some(news) = awaited.get_mut(report.job_id.as_str()) else {
            return Reply { is_wanted: false };
        };
        news.has_advanced |= report.has_advanced;
        news.failure = news.failure.take().or(report.failure);
        Reply { is_wanted: true }
    }

    async fn submit(&self, stage: Stage) -> Result<Job, Failure> {
        if stage.version != VERSION {
            return Err(Failure::error(format!(
                "the scheduler has binfuse {VERSION}, and the client {}",
                stage.version
            )));
        }
        let partitions = stage.partitions as usize;
        let plan = Arc::new(StageExec::new(stage));
        let (subscriber, statuses) = mpsc::channel(16);
        // Held, so that no task can report on the job before it is listed.
        let mut awaited = self.awaited.lock().await;
        let id = (self.ballista)
            .submit_physical_plan("", self.session.clone(), plan, Some(subscriber))
            .await
            .map_err(|error| Failure::error(error.to_string()))?;
        awaited.insert(id.clone(), News::default());
        Ok(Job {
            id,
            partitions,
            statuses,
        })
    }

    async fn watch(&self, job: &mut Job) -> Result<StageOutput, Failure> {
        let mut watchdog = Watchdog::new(&self.ballista, &self.flags, job.id.clone());
        loop {
            let update = timeout(TICK, job.statuses.recv()).await;
            let news = self.take_news(&job.id).await;
            if let Some(failure) = news.failure {
                return Err(failure);
            }
            match update.map(|update| update.and_then(|update| update.status)) {
                Ok(Some(Status::Successful(success))) => {
                    return self.output(job, success.partition_location);
                }
                Ok(Some(Status::Failed(failed))) => return Err(Failure::error(failed.error)),
                Ok(Some(Status::Queued(_) | Status::Running(_))) => {}
                Ok(None) => return Err(Failure::error("the job was dropped".to_owned())),
                Err(_) => watchdog.tick(news.has_advanced).await?,
            }
        }
    }

    async fn take_news(&self, id: &JobId) -> News {
        let mut awaited = self.awaited.lock().await;
        awaited.get_mut(id).map(std::mem::take).unwrap_or_default()
    }

    fn output(&self, job: &Job, locations: Vec<PartitionLocation>) -> Result<StageOutput, Failure> {
        Ok(StageOutput {
            job_id: job.id.to_string(),
            is_repartitioned: locations.iter().any(|location| location.is_sort_shuffle),
            files: one_file_each(locations, job.partitions)
                .ok_or_else(|| Failure::loss("a partition's file is missing".to_owned()))?,
            timeout_seconds: self.flags.executor_timeout_seconds,
        })
    }

    /// Ballista ignores an order to cancel a job that it is still setting up, so it is repeated.
    async fn cancel(&self, job: &mut Job) {
        while !job.statuses.is_closed() {
            if let Err(error) = self.ballista.cancel_job(job.id.clone()).await {
                return log::warn!("cannot cancel job {}: {error}", job.id);
            }
            let _ = timeout(TICK, job.statuses.recv()).await;
        }
    }
}

async fn tell(client: &Sender<Outcome>, result: Result<StageOutput, Failure>) {
    let outcome = Outcome {
        failure: result.as_ref().err().cloned(),
        output: result.ok(),
    };
    // A client that has gone needs no answer.
    let _ = client.send(outcome).await;
}

/// When an executor is lost, Ballista runs its tasks again, and lists both the old files and the
/// new. Either holds the whole partition, so only the latest is kept.
fn one_file_each(locations: Vec<PartitionLocation>, partitions: usize) -> Option<Vec<ShuffleFile>> {
    let mut files: Vec<Option<ShuffleFile>> = vec![None; partitions];
    for location in locations {
        let id = location.file_id?;
        let latest = &mut files[shuffle::partition_of(id, partitions)];
        latest.take_if(|file| file.id < id);
        let executor = location.executor_meta?;
        let file = latest.get_or_insert(ShuffleFile {
            host: executor.host,
            port: executor.port,
            id,
            rows: HashMap::new(),
        });
        if file.id == id {
            let rows = location.partition_stats?.num_rows.try_into().ok()?;
            file.rows.insert(location.partition_id?.partition_id, rows);
        }
    }
    files.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use ballista_core::serde::protobuf::{ExecutorMetadata, PartitionId, PartitionStats};

    use super::*;

    fn location(task: usize, partition: usize, section: u32) -> PartitionLocation {
        PartitionLocation {
            file_id: Some(shuffle::file_id(task, partition, 2) as u64),
            executor_meta: Some(ExecutorMetadata {
                port: task as u32,
                ..ExecutorMetadata::default()
            }),
            partition_id: Some(PartitionId {
                partition_id: section,
                ..PartitionId::default()
            }),
            partition_stats: Some(PartitionStats {
                num_rows: 10,
                ..PartitionStats::default()
            }),
            ..PartitionLocation::default()
        }
    }

    #[test]
    fn a_partition_that_ran_twice_is_read_once() {
        let mut locations = vec![
            location(0, 0, 3),
            location(0, 0, 4),
            location(1, 1, 3),
            location(2, 0, 3),
            location(2, 0, 5),
        ];
        for _ in 0..locations.len() {
            let files = one_file_each(locations.clone(), 2).unwrap();
            assert_eq!([files[0].port, files[1].port], [2, 1]);
            assert_eq!(files[0].rows, HashMap::from([(3, 10), (5, 10)]));
            locations.rotate_left(1);
        }
    }

    #[test]
    fn a_partition_without_a_file_is_noticed() {
        assert_eq!(one_file_each(vec![location(0, 0, 0)], 2), None);
    }
}
