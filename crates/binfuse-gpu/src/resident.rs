//! Rows that stay on the device between launches.

use arrow::buffer::Buffer;

use crate::device::Pending;
use crate::error::{Error, contain};
use crate::job::{Chunk, Job};
use crate::rows::HostOutput;

/// A program whose columns and outputs are on the device. See [`Gpu::upload`](crate::Gpu::upload).
pub struct Resident<'a> {
    job: Job<'a>,
    chunk: Chunk,
    rows: usize,
    pending: Vec<Pending>,
    /// Whether the outputs hold the results of a launch that succeeded.
    computed: bool,
}

impl<'a> Resident<'a> {
    pub(crate) fn new(job: Job<'a>, rows: usize) -> Result<Self, Error> {
        Ok(Self {
            chunk: job.upload(0..rows)?,
            job,
            rows,
            pending: Vec::new(),
            computed: false,
        })
    }

    /// Starts the kernel, and returns without waiting for it.
    pub fn launch(&mut self) -> Result<(), Error> {
        self.pending.push(self.job.launch(&self.chunk)?);
        Ok(())
    }

    /// Waits for every launch so far.
    pub fn wait(&mut self) -> Result<(), Error> {
        for launch in self.pending.drain(..) {
            let result = launch.wait();
            self.computed = result.is_ok();
            result?;
        }
        Ok(())
    }

    /// Waits, and returns the outputs as [`Gpu::run`](crate::Gpu::run) does.
    pub fn download(&mut self) -> Result<Vec<Buffer>, Error> {
        self.wait()?;
        if !self.computed {
            return Err(Error::Failed("no launch has written the outputs".into()));
        }
        contain(|| {
            let mut outputs = HostOutput::all(self.job.program, self.rows)?;
            self.job
                .download(&self.chunk, outputs.iter_mut().map(HostOutput::bytes))?;
            Ok(outputs.into_iter().map(HostOutput::finish).collect())
        })
    }
}
