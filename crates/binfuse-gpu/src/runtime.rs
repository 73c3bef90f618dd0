//! Names devices, and finds them.

use std::fmt;

use crate::device::{self, Device};
use crate::error::{Error, contain};

/// A way to reach a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    /// The NVIDIA card with this ordinal.
    Cuda(usize),
    /// The fastest adapter that Vulkan, Metal or DirectX 12 offers.
    Wgpu,
}

impl fmt::Display for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(ordinal) => write!(formatter, "cuda:{ordinal}"),
            Self::Wgpu => formatter.write_str("wgpu"),
        }
    }
}

impl Runtime {
    /// Starts the device. Whatever stops it from starting makes it unavailable.
    pub(crate) fn open(self) -> Result<Box<dyn Device>, Error> {
        let opened = contain(|| match self {
            Self::Cuda(ordinal) => device::cuda::open(ordinal),
            Self::Wgpu => device::wgpu::open(),
        });
        opened.map_err(unavailable)
    }

    fn probe(self) -> Found {
        let name = contain(|| match self {
            Self::Cuda(ordinal) => device::cuda::probe(ordinal),
            Self::Wgpu => device::wgpu::probe(),
        });
        Found {
            runtime: self,
            status: name.map_err(unavailable),
        }
    }
}

fn unavailable(error: Error) -> Error {
    Error::Unavailable(error.to_string())
}

/// A device that was looked for.
#[derive(Clone, Debug)]
pub struct Found {
    /// How it is reached.
    pub runtime: Runtime,
    /// The card's name, or why it cannot be used.
    pub status: Result<String, Error>,
}

/// Whether NVIDIA's driver is installed. Unlike [`discover`], this does not start it.
pub fn has_cuda_driver() -> bool {
    device::cuda::has_driver()
}

/// Every CUDA card, then wgpu's adapter, without starting any. Where there is no CUDA card,
/// `cuda:0` is listed with the reason.
pub fn discover() -> Vec<Found> {
    let cards = contain(device::cuda::count).unwrap_or(0).max(1);
    let runtimes = (0..cards).map(Runtime::Cuda).chain([Runtime::Wgpu]);
    runtimes.map(Runtime::probe).collect()
}
