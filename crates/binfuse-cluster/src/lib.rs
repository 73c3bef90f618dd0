//! Runs queries on Ballista.
//!
//! The client plans and fuses a query as it would for itself, and sends the physical plan. The
//! scheduler cuts that into stages for the executors. Rows come back to the client, which alone
//! writes files, so a task that is run twice cannot write twice.

mod client;
mod codec;
mod scans;
mod sendable;
mod servers;
mod subqueries;
mod windows;

pub use client::{Cluster, repeat_if_results_are_lost};
pub use servers::{Executor, Scheduler};

/// The largest message that gRPC can carry. Only the scheduler's door has a lower limit: it would
/// take an executor that refuses a task for dead.
const ANY_MESSAGE: u32 = i32::MAX as u32;

const SCHEDULER_PORT: u16 = 50050;
