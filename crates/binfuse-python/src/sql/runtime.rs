//! Runs a query on other threads, while the thread that called does its work in Python.
//!
//! So a generator runs where it was made, Ctrl-C is seen, and nothing calls Python after the query.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use datafusion::common::{DataFusionError, Result};
use futures::channel::oneshot;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tokio::runtime::Runtime;

/// How often a waiting query looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

type Job = Box<dyn FnOnce(Python) + Send>;

/// The way to the thread that waits for a session's query.
#[derive(Clone, Debug)]
pub(super) struct Caller(Sender<Job>);

impl Caller {
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(Box::new(move |py| {
            if !reply.is_canceled() {
                let _ = reply.send(job(py));
            }
        }));
        let answer = answer
            .await
            .map_err(|error| DataFusionError::External(error.into()))?;
        answer.map_err(|error| DataFusionError::External(error.into()))
    }
}

/// Where that thread waits.
pub(super) struct Waiter {
    pub caller: Caller,
    jobs: Mutex<Receiver<Job>>,
}

impl Waiter {
    pub(super) fn new() -> Self {
        let (caller, jobs) = mpsc::channel();
        Self {
            caller: Caller(caller),
            jobs: Mutex::new(jobs),
        }
    }

    pub(super) fn run<T: Send + 'static>(
        &self,
        py: Python,
        query: impl Future<Output = T> + Send + 'static,
    ) -> PyResult<T> {
        let ((reply, mut answer), caller) = (oneshot::channel(), self.caller.clone());
        let task = runtime()?.spawn(async move {
            let _ = reply.send(query.await);
            let _ = caller.0.send(Box::new(|_| {}));
        });
        loop {
            let next_job = || {
                self.jobs
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .recv_timeout(SIGNAL_INTERVAL)
            };
            if let Ok(job) = py.detach(next_job) {
                job(py);
            }
            match answer.try_recv() {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => py.check_signals().inspect_err(|_| task.abort())?,
                Err(_) => return Err(PyRuntimeError::new_err("the query ended without a result")),
            }
        }
    }
}

/// Threads do not survive a fork, so each process starts its own.
fn runtime() -> std::io::Result<&'static Runtime> {
    static STARTED: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = started.filter(|(process, _)| *process == std::process::id()) {
        return Ok(runtime);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(binfuse_sql::STACK_BYTES)
        .build()?;
    Ok(started
        .insert((std::process::id(), Box::leak(Box::new(runtime))))
        .1)
}
