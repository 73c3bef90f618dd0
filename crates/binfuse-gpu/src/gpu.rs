//! Opens a device, and streams host data through it.

use std::collections::HashMap;
use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;

use arrow::buffer::Buffer;
use binfuse_plan::program::Program;

use crate::device::Device;
use crate::error::{contain, failed};
use crate::job::Job;
use crate::rows::{HostOutput, chunk_rows};
use crate::{Error, Resident, Runtime};

/// One thread's copies into pinned memory fill about an eighth of a PCIe 5 link.
const MOST_THREADS: usize = 16;

/// An open device, shared by all threads.
pub struct Gpu {
    pub(crate) device: Box<dyn Device>,
}

/// A range of rows, and where each of its outputs goes.
type Task<'a> = (Range<usize>, Vec<&'a mut [u8]>);

impl Gpu {
    /// Starts a device. Later calls return the first one's result.
    pub fn open(runtime: Runtime) -> Result<Arc<Self>, Error> {
        type Opened = HashMap<Runtime, Result<Arc<Gpu>, Error>>;
        static OPENED: LazyLock<Mutex<Opened>> = LazyLock::new(Mutex::default);
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        let start = || runtime.open().map(|device| Arc::new(Self { device }));
        opened.entry(runtime).or_insert_with(start).clone()
    }

    /// Runs a program on the first `rows` rows of its columns, however many they are.
    ///
    /// Returns one buffer per output, in its storage and aligned for it.
    pub fn run(&self, program: &Program, rows: usize) -> Result<Vec<Buffer>, Error> {
        contain(|| {
            let chunk_rows = chunk_rows(program);
            let job = Job::new(&*self.device, program, chunk_rows.min(rows))?;
            let mut outputs = HostOutput::all(program, rows)?;
            let mut tasks: Vec<Task> = (0..rows)
                .step_by(chunk_rows)
                .map(|start| (start..rows.min(start + chunk_rows), Vec::new()))
                .collect();
            for output in &mut outputs {
                for ((_, places), bytes) in tasks.iter_mut().zip(output.chunks(chunk_rows)) {
                    places.push(bytes);
                }
            }
            stream(&job, tasks)?;
            Ok(outputs.into_iter().map(HostOutput::finish).collect())
        })
    }

    /// Puts the first `rows` rows of a program's columns on the device, to stay there. The
    /// columns together must fit one buffer, and so must the outputs.
    pub fn upload<'a>(&'a self, program: &'a Program, rows: usize) -> Result<Resident<'a>, Error> {
        contain(|| Resident::new(Job::new(&*self.device, program, rows)?, rows))
    }
}

/// Each thread takes one chunk at a time up, through the kernel and down. With several threads,
/// the three overlap.
fn stream(job: &Job, tasks: Vec<Task>) -> Result<(), Error> {
    let threads = match tasks.len() {
        0 | 1 => 1,
        chunks => {
            let cores = thread::available_parallelism().map_or(1, NonZero::get);
            chunks.min(cores).min(MOST_THREADS)
        }
    };
    let queue = Mutex::new(tasks.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        while let Some((rows, outputs)) = next() {
            let chunk = job.upload(rows)?;
            job.launch(&chunk)?.wait()?;
            job.download(&chunk, outputs)?;
        }
        Ok(())
    };
    // Emptying the queue after an error stops the other threads.
    let work = || contain(drain).inspect_err(|_| while next().is_some() {});
    thread::scope(|scope| {
        // If a thread cannot be started, the rest do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        work()?;
        let mut results = others.into_iter().map(|other| other.join());
        results.try_for_each(|result| result.map_err(|_| failed("a transfer was cut short"))?)
    })
}
