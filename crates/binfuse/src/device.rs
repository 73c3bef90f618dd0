//! Where programs run.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::buffer::Buffer;
use binfuse_plan::program::Program;

use crate::{Error, Result};

/// A choice of device. One that is named is used or reported as an error, never skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Device {
    /// The fastest for the job. For batches in host memory that is the CPU.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// An NVIDIA card, by its number.
    Cuda(usize),
    /// The default adapter of Vulkan, Metal or Direct3D.
    Wgpu,
}

impl Device {
    /// The device named by `BINFUSE_DEVICE`, or `Auto`.
    pub fn from_environment() -> Result<Self> {
        match std::env::var_os("BINFUSE_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => (name.to_string_lossy().parse())
                .map_err(|error: Error| error.in_function("BINFUSE_DEVICE")),
            None => Ok(Self::Auto),
        }
    }

    /// Whether this names a GPU.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda(_) | Self::Wgpu)
    }

    /// Starts the device, or says why it cannot be used.
    pub fn open(self) -> Result<()> {
        match self.is_gpu() {
            true => gpu::open(self)
                .map(drop)
                .map_err(|reason| self.failure(reason)),
            false => Ok(()),
        }
    }

    pub(crate) fn failure(self, reason: impl fmt::Display) -> Error {
        Error::Device(format!("cannot use the device {self}: {reason}"))
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        match (lower.as_str(), lower.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            ("wgpu", _) => Ok(Self::Wgpu),
            (_, Some(Ok(number))) => Ok(Self::Cuda(number)),
            _ => Err(Error::Invalid(format!(
                "unknown device '{name}'; the devices are auto, cpu, cuda, cuda:N and wgpu"
            ))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(number) => write!(f, "cuda:{number}"),
            Self::Wgpu => f.write_str("wgpu"),
        }
    }
}

/// A device, and a tally of where rows really ran. Clones share the tally.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// Where programs should run.
    pub device: Device,
    cpu_rows: Arc<AtomicU64>,
    gpu_rows: Arc<AtomicU64>,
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
    /// Rows that have run on the CPU, whether by choice or because the GPU could not take them.
    pub fn cpu_rows(&self) -> u64 {
        self.cpu_rows.load(Relaxed)
    }

    /// Rows that have run on a GPU.
    pub fn gpu_rows(&self) -> u64 {
        self.gpu_rows.load(Relaxed)
    }

    /// A buffer for each output, or `None` if no GPU is chosen or the program is beyond it.
    pub(crate) fn run_on_gpu(
        &self,
        program: impl FnOnce() -> Program,
        rows: usize,
    ) -> Result<Option<Vec<Buffer>>> {
        if !self.device.is_gpu() {
            return Ok(None);
        }
        let outputs = gpu::run(self.device, &program(), rows)
            .map_err(|reason| self.device.failure(reason))?;
        Ok(outputs.inspect(|_| {
            self.gpu_rows.fetch_add(rows as u64, Relaxed);
        }))
    }

    pub(crate) fn count_cpu_rows(&self, rows: usize) {
        self.cpu_rows.fetch_add(rows as u64, Relaxed);
    }
}

/// Each device, with what it is or why it cannot be used.
pub fn devices() -> Vec<(Device, Result<String, String>)> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let cpu = format!(
        "{threads} threads, {}",
        binfuse_kernels::InstructionSet::best()
    );
    std::iter::once((Device::Cpu, Ok(cpu)))
        .chain(gpu::discover())
        .collect()
}

#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod gpu {
    use binfuse_gpu::{Error, Gpu, Runtime};

    use super::{Buffer, Device, Program};

    pub fn open(device: Device) -> Result<std::sync::Arc<Gpu>, Error> {
        Gpu::open(match device {
            Device::Cuda(number) => Runtime::Cuda(number),
            _ => Runtime::Wgpu,
        })
    }

    pub fn run(
        device: Device,
        program: &Program,
        rows: usize,
    ) -> Result<Option<Vec<Buffer>>, Error> {
        match open(device)?.run(program, rows) {
            Err(Error::Unsupported(_)) => Ok(None),
            outputs => outputs.map(Some),
        }
    }

    pub fn discover() -> impl Iterator<Item = (Device, Result<String, String>)> {
        binfuse_gpu::discover().into_iter().map(|found| {
            let device = match found.runtime {
                Runtime::Cuda(number) => Device::Cuda(number),
                Runtime::Wgpu => Device::Wgpu,
            };
            (device, found.status.map_err(|error| error.to_string()))
        })
    }
}

#[cfg(not(any(feature = "cuda", feature = "wgpu")))]
mod gpu {
    use super::{Buffer, Device, Program};

    const REASON: &str = "binfuse was built without the cuda and wgpu features";

    pub fn open(_: Device) -> Result<(), &'static str> {
        Err(REASON)
    }

    pub fn run(_: Device, _: &Program, _: usize) -> Result<Option<Vec<Buffer>>, &'static str> {
        Err(REASON)
    }

    pub fn discover() -> [(Device, Result<String, String>); 2] {
        [Device::Cuda(0), Device::Wgpu].map(|device| (device, Err(REASON.to_owned())))
    }
}
