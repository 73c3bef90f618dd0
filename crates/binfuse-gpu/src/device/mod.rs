//! A started device: its memory, its link to the host, and launches.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use std::any::Any;
use std::sync::Arc;

use crate::Error;
use crate::card::{Card, not_cuda};
use crate::kernel::Launch;
use crate::limits::Limits;
use crate::rows::Layout;

/// Host bytes, and where they lie in a device buffer.
pub struct Part<'a> {
    pub offset: usize,
    pub bytes: &'a [u8],
}

/// A place in a device's memory.
#[derive(Clone)]
pub struct Memory {
    /// The runtime's own buffer, which this keeps. Another library's array has none.
    buffer: Option<Arc<dyn Any + Send + Sync>>,
    /// The address on CUDA, and on wgpu the bytes from the buffer's start.
    pub start: u64,
}

impl Memory {
    /// Memory on a CUDA card that someone else keeps.
    pub fn borrowed(address: u64) -> Self {
        Self {
            buffer: None,
            start: address,
        }
    }

    pub fn at(&self, offset: usize) -> Self {
        Self {
            buffer: self.buffer.clone(),
            start: self.start + offset as u64,
        }
    }
}

/// What the rest of the crate needs of a runtime. Any thread may call any method at any time, and
/// the device has finished the work when it returns.
pub trait Device: Send + Sync {
    fn limits(&self) -> &Limits;

    /// A buffer of `size` bytes that holds `parts`, and anything in between.
    fn upload(&self, size: usize, parts: &[Part]) -> Result<Memory, Error>;

    /// The first `size` bytes of a buffer.
    fn download(&self, buffer: &Memory, size: usize) -> Result<Vec<u8>, Error>;

    /// Runs kernels in order, compiling each the first time.
    fn run(&self, launches: &[Launch]) -> Result<(), Error>;

    /// Takes one chunk up, through a kernel and down. `launch` is given the buffers of the columns
    /// and the outputs, and `receive` the bytes of the latter.
    fn round_trip(
        &self,
        layout: &Layout,
        columns: &[Part],
        launch: &dyn Fn(&Memory, &Memory) -> Launch,
        receive: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error>;

    /// How many kernels have been compiled.
    fn kernel_count(&self) -> usize;

    /// The memory that can be shared with other libraries.
    fn card(&self) -> Result<&dyn Card, Error> {
        Err(not_cuda())
    }
}

#[cfg(not(all(feature = "cuda", feature = "wgpu")))]
fn left_out<T>(feature: &str) -> Result<T, Error> {
    let reason = format!("this build of binfuse lacks the `{feature}` feature");
    Err(Error::Unavailable(reason))
}

#[cfg(not(feature = "cuda"))]
pub mod cuda {
    use super::{Device, Error, left_out};

    pub fn has_driver() -> bool {
        false
    }

    pub fn count() -> Result<usize, Error> {
        left_out("cuda")
    }

    pub fn probe(_ordinal: usize) -> Result<String, Error> {
        left_out("cuda")
    }

    pub fn open(_ordinal: usize) -> Result<Box<dyn Device>, Error> {
        left_out("cuda")
    }
}

#[cfg(not(feature = "wgpu"))]
pub mod wgpu {
    use super::{Device, Error, left_out};

    pub fn probe() -> Result<String, Error> {
        left_out("wgpu")
    }

    pub fn open() -> Result<Box<dyn Device>, Error> {
        left_out("wgpu")
    }
}
