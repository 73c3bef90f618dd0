//! Where programs run.

mod auto;
mod gpu;
mod placement;

use std::fmt;
use std::str::FromStr;

pub use placement::Placement;
pub(crate) use placement::Route;

use crate::{Error, Result};

/// A choice of device. One that is named is used or reported as an error, never skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Device {
    /// The CPU, until a long job proves faster on a CUDA card.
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
