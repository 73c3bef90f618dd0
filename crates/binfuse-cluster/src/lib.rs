//! Runs binfuse's SQL on Ballista.
//!
//! 1. The client plans a query as a local session would, and cuts the plan into stages (`plan/`).
//! 2. It sends each stage to the scheduler once the stages that it reads have finished (`client/`).
//! 3. The scheduler makes the stage a Ballista job, and watches it (`scheduler/`).
//! 4. Executors compute the stage's partitions into shuffle files (`executor/`, `shuffle/`).
//! 5. The client fetches the last stage's files. It alone prints and writes, so it can start again
//!    when a file is lost.
//!
//! Ballista keeps track of executors, hands out tasks, and serves the files. It never sees a plan,
//! and each of its jobs has one stage, because of these faults in version 55:
//!
//! - When a stage loses an input, it runs all that stage's tasks again. The files of those that had
//!   finished stay among the next stage's inputs, so their rows are counted twice. The cores of
//!   those that were running are never given back, so the job can hang.
//! - It prunes each task's plan to its partitions, and then drops the report of a task whose plan
//!   has another shape than the first, as under `UNION ALL`. Its rows are lost, or the job hangs.
//! - It plans joins, sorts and repartitions again, with rules that a session cannot choose.

mod client;
mod codec;
mod executor;
mod plan;
mod protocol;
mod registry;
mod scheduler;
mod server;
mod shuffle;
mod stage_exec;

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;

pub use client::{Cluster, repeat_if_results_are_lost};
pub use executor::Executor;
pub use scheduler::Scheduler;

type Plan = Arc<dyn ExecutionPlan>;

/// The largest message that gRPC can carry. Only a client's stage has a lower limit: the scheduler
/// would take an executor that refuses a task for dead.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

const SCHEDULER_PORT: u16 = 50050;
