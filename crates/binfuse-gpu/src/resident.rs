//! Rows that stay on the device between launches.

use arrow::buffer::Buffer;

use crate::device::Memory;
use crate::error::{Error, contain};
use crate::job::Job;
use crate::kernel::Launch;
use crate::rows::{HostOutput, Layout};

/// A program whose columns and outputs are on the device. See [`Gpu::upload`](crate::Gpu::upload).
pub struct Resident<'a> {
    job: Job<'a>,
    rows: usize,
    layout: Layout,
    outputs: Memory,
    launch: Launch,
    /// Launches that have been asked for and not awaited.
    pending: usize,
    /// Whether the outputs hold the results of a launch that succeeded.
    computed: bool,
}

impl<'a> Resident<'a> {
    pub(crate) fn new(job: Job<'a>, rows: usize) -> Result<Self, Error> {
        let layout = Layout::of(&job.kernel, rows);
        let parts = layout.parts(job.program, &job.kernel, &(0..rows))?;
        let columns = job.device.upload(layout.columns.size, &parts)?;
        let outputs = job.device.upload(layout.outputs.size, &[])?;
        Ok(Self {
            launch: job.launch_packed(0..rows, &layout, [&columns, &outputs]),
            job,
            rows,
            layout,
            outputs,
            pending: 0,
            computed: false,
        })
    }

    /// Queues the kernel, to run by the next [`wait`](Self::wait).
    pub fn launch(&mut self) -> Result<(), Error> {
        self.pending += 1;
        Ok(())
    }

    /// Runs the queued launches back to back, and waits for them.
    pub fn wait(&mut self) -> Result<(), Error> {
        let launches = vec![self.launch.clone(); std::mem::take(&mut self.pending)];
        if !launches.is_empty() {
            self.computed = false;
            contain(|| self.job.device.run(&launches))?;
            self.computed = true;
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
            let Self { job, layout, .. } = &*self;
            let mut outputs = HostOutput::all(job.program, self.rows)?;
            let bytes = job.device.download(&self.outputs, layout.outputs.size)?;
            let mut places: Vec<_> = outputs.iter_mut().map(HostOutput::bytes).collect();
            job.unpack(layout, &bytes, self.rows, &mut places);
            Ok(outputs.into_iter().map(HostOutput::finish).collect())
        })
    }
}
