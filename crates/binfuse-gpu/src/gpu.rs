//! Opens a device, and streams host data through it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::buffer::Buffer;
use binfuse_plan::program::Program;

use crate::device::Device;
use crate::error::contain;
use crate::job::Job;
use crate::rows::HostOutput;
use crate::{Error, Resident, Runtime};

/// An open device, shared by all threads.
pub struct Gpu {
    pub(crate) device: Box<dyn Device>,
}

static OPENED: LazyLock<Mutex<HashMap<Runtime, Arc<Gpu>>>> = LazyLock::new(Mutex::default);

impl Gpu {
    /// Starts a device, or returns it if it has started before.
    pub fn open(runtime: Runtime) -> Result<Arc<Self>, Error> {
        static STARTING: Mutex<()> = Mutex::new(());
        if let Some(gpu) = Self::opened(runtime) {
            return Ok(gpu);
        }
        let _alone = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        let start = || runtime.open().map(|device| Arc::new(Self { device }));
        let gpu = Self::opened(runtime).map_or_else(start, Ok)?;
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(opened.entry(runtime).or_insert(gpu).clone())
    }

    /// The device, if it has been started.
    pub fn opened(runtime: Runtime) -> Option<Arc<Self>> {
        let opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        opened.get(&runtime).cloned()
    }

    /// Runs a program on the first `rows` rows of its columns, however many they are.
    ///
    /// Returns one buffer per output, in its storage and aligned for it.
    pub fn run(&self, program: &Program, rows: usize) -> Result<Vec<Buffer>, Error> {
        contain(|| {
            let job = Job::for_host(&*self.device, program)?;
            let mut outputs = HostOutput::all(program, rows)?;
            job.stream(rows, outputs.iter_mut().map(HostOutput::bytes).collect())?;
            Ok(outputs.into_iter().map(HostOutput::finish).collect())
        })
    }

    /// As [`Gpu::run`], into memory that has room for each output.
    pub fn run_into(
        &self,
        program: &Program,
        rows: usize,
        outputs: Vec<&mut [u8]>,
    ) -> Result<(), Error> {
        contain(|| Job::for_host(&*self.device, program)?.stream(rows, outputs))
    }

    /// Puts the first `rows` rows of a program's columns on the device, to stay there. The
    /// columns together must fit one buffer, and so must the outputs.
    pub fn upload<'a>(&'a self, program: &'a Program, rows: usize) -> Result<Resident<'a>, Error> {
        contain(|| Resident::new(Job::new(&*self.device, program, rows)?, rows))
    }

    /// How many kernels this device has compiled.
    pub fn kernel_count(&self) -> usize {
        self.device.kernel_count()
    }
}
