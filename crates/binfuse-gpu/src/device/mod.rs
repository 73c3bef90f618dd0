//! A started device: its memory, its link to the host, and launches.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "cuda")]
mod foreign;
#[cfg(feature = "cuda")]
mod pinned;
mod server;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use cubecl::server::Handle;

use crate::Error;
use crate::card::{Card, not_cuda};
use crate::kernel::Launch;
use crate::limits::Limits;
pub use server::Pending;

/// Host bytes, and where they lie in a device buffer.
pub struct Part<Bytes> {
    pub offset: usize,
    pub bytes: Bytes,
}

/// What the rest of the crate needs of a runtime. Any thread may call any method at any time.
pub trait Device: Send + Sync {
    fn limits(&self) -> &Limits;

    /// A buffer of `size` bytes for a kernel to fill.
    fn allocate(&self, size: usize) -> Result<Handle, Error>;

    /// A buffer of `size` bytes that holds `parts`, and anything in between.
    fn upload(&self, size: usize, parts: &[Part<&[u8]>]) -> Result<Handle, Error>;

    /// Fills `parts` from a buffer that no pending launch writes.
    fn download(&self, buffer: &Handle, parts: &mut [Part<&mut [u8]>]) -> Result<(), Error>;

    /// Starts a kernel, compiling it the first time.
    fn launch(&self, launch: Launch) -> Result<Pending, Error>;

    /// The memory that can be shared with other libraries.
    fn card(&self) -> Result<&dyn Card, Error> {
        Err(not_cuda())
    }

    /// Where a buffer is in that memory, once all work on it has ended.
    fn address_of(&self, _buffer: &Handle) -> Result<u64, Error> {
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
