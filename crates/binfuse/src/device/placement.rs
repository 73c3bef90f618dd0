//! Sends each batch to its device, and counts what ran where.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arrow::buffer::Buffer;
use binfuse_plan::program::{Column, Program};

use super::auto::{self, Trial};
use super::{Device, gpu};
use crate::{Result, Room};

/// A device, and a tally of where rows really ran. Clones share the tally.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// Where programs should run.
    pub device: Device,
    tally: Arc<Tally>,
}

#[derive(Debug, Default)]
struct Tally {
    cpu: Work,
    gpu: Work,
    /// Whether `auto` would now send large batches to a GPU.
    wants_large_batches: AtomicBool,
    /// The tally that this is a part of.
    whole: Option<Arc<Tally>>,
}

#[derive(Debug, Default)]
struct Work {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
}

/// Where one program can run.
pub(crate) enum Route {
    /// Once the CPU has done the searching, too little is left to send elsewhere.
    OnlyCpu,
    /// On a GPU that is named.
    Named,
    /// On one that `auto` finds faster, too.
    Open(Box<Trial>),
}

impl Route {
    pub(crate) fn new(program: &Program, stays_on_cpu: bool) -> Self {
        match stays_on_cpu {
            true => Self::OnlyCpu,
            false => Trial::new(program).map_or(Self::Named, |trial| Self::Open(Box::new(trial))),
        }
    }
}

impl From<Device> for Placement {
    fn from(device: Device) -> Self {
        Self {
            device,
            ..Self::default()
        }
    }
}

impl Placement {
    /// The rows that a batch for a GPU should have: enough to hide the cost of a launch.
    pub const GPU_BATCH_ROWS: usize = 1 << 18;

    /// The same device with a tally of its own, which adds to this one's.
    pub fn part(&self) -> Self {
        let tally = Tally {
            whole: Some(self.tally.clone()),
            ..Tally::default()
        };
        Self {
            device: self.device,
            tally: Arc::new(tally),
        }
    }

    /// Rows that have run on the CPU, whether by choice or because the GPU could not take them.
    pub fn cpu_rows(&self) -> u64 {
        self.tally.cpu.rows.load(Relaxed)
    }

    /// Rows that have run on a GPU.
    pub fn gpu_rows(&self) -> u64 {
        self.tally.gpu.rows.load(Relaxed)
    }

    /// The time that threads have spent running programs on the CPU.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(self.tally.cpu.nanoseconds.load(Relaxed))
    }

    /// The time that threads have spent on programs for a GPU, with its transfers and set-up.
    pub fn gpu_time(&self) -> Duration {
        Duration::from_nanos(self.tally.gpu.nanoseconds.load(Relaxed))
    }

    /// Whether the next batches should have [`Self::GPU_BATCH_ROWS`] or more. Under `auto` this
    /// changes as the work goes on.
    pub fn wants_large_batches(&self) -> bool {
        self.device.is_gpu()
            || (self.device == Device::Auto && self.tally.wants_large_batches.load(Relaxed))
    }

    /// Whether a GPU could come to search this many edges. The job's rows are counted only if that
    /// matters.
    pub fn may_use_gpu<E>(
        &self,
        edges: usize,
        rows: impl FnOnce() -> Result<usize, E>,
    ) -> Result<bool, E> {
        Ok(match self.device {
            Device::Auto => {
                edges >= auto::LEAST_EDGES
                    && rows()? > auto::LEAST_CPU_ROWS
                    && gpu::has_cuda_driver()
            }
            device => device.is_gpu(),
        })
    }

    /// A buffer for each output of a program, from a GPU or else from `on_cpu`. The first may
    /// lie in `room`.
    pub(crate) fn run(
        &self,
        route: &Route,
        (program, columns, rows): (&Program, &[Column], usize),
        room: Option<Room>,
        on_cpu: impl FnOnce(Option<Room>) -> Vec<Buffer>,
    ) -> Result<Vec<Buffer>> {
        let on_gpu = |device: Device, room: Option<Room>| {
            let started = Instant::now();
            let program = Program {
                columns: columns.to_vec(),
                ..program.clone()
            };
            let outputs = match room.filter(|_| program.outputs.len() == 1) {
                Some(mut room) => gpu::run_into(device, &program, rows, room.bytes())
                    .map(|ran| ran.map(|()| vec![room.into_buffer()])),
                None => gpu::run(device, &program, rows),
            };
            let outputs = outputs.map_err(|cause| device.failure(cause))?;
            Ok(outputs.inspect(|_| self.count(|tally| &tally.gpu, rows, started)))
        };
        let on_cpu = |room| {
            let (started, outputs) = (Instant::now(), on_cpu(room));
            self.count(|tally| &tally.cpu, rows, started);
            outputs
        };
        match (route, self.device) {
            (Route::Open(trial), Device::Auto) => {
                let on_card = || on_gpu(auto::CARD, None).ok().flatten();
                let (outputs, is_wanted) = trial.run(rows, || on_cpu(room), on_card);
                if let Some(is_wanted) = is_wanted {
                    self.tally.wants_large_batches.store(is_wanted, Relaxed);
                }
                Ok(outputs)
            }
            (Route::Named | Route::Open(_), device) if device.is_gpu() => {
                on_gpu(device, room).map(|outputs| outputs.unwrap_or_else(|| on_cpu(None)))
            }
            _ => Ok(on_cpu(room)),
        }
    }

    fn count(&self, side: fn(&Tally) -> &Work, rows: usize, started: Instant) {
        let nanoseconds = started.elapsed().as_nanos() as u64;
        for tally in std::iter::successors(Some(&self.tally), |tally| tally.whole.as_ref()) {
            side(tally).rows.fetch_add(rows as u64, Relaxed);
            side(tally).nanoseconds.fetch_add(nanoseconds, Relaxed);
        }
    }
}
