//! NVIDIA cards. CubeCL owns the memory and runs the kernels; transfers go around it, since its
//! own are some 30 times slower than the link.

use std::sync::{Arc, Mutex, PoisonError};

use cubecl::client::ComputeClient;
use cubecl::cuda::{CudaDevice, CudaRuntime, install};
use cubecl::server::{Handle, ServerError};
use cudarc::driver::{CudaContext, DriverError, result, sys};

use super::foreign::Foreign;
use super::pinned::Pinned;
use super::server::Server;
use super::{Device, Part, Pending};
use crate::card::Card;
use crate::error::{Error, failed};
use crate::kernel::Launch;
use crate::limits::Limits;

/// The number of cards.
pub fn count() -> Result<usize, Error> {
    // SAFETY: this loads NVIDIA's library, whose initialisers ask nothing of the caller.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Unavailable(
            "no NVIDIA driver was found (libcuda)".into(),
        ));
    }
    match CudaContext::device_count() {
        Ok(cards) => Ok(cards as usize),
        Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(0),
        Err(cause) => Err(refused(cause)),
    }
}

/// The card's name, if all that CubeCL would panic without is there.
pub fn probe(ordinal: usize) -> Result<String, Error> {
    let cards = count()?;
    if ordinal >= cards {
        let reason = format!("there is no card {ordinal}: the NVIDIA driver lists {cards}");
        return Err(Error::Unavailable(reason));
    }
    // SAFETY: as in `count`.
    if !unsafe { cudarc::nvrtc::sys::is_culib_present() } {
        let reason = "NVRTC was not found (libnvrtc): install the CUDA toolkit, or add its \
                      libraries to the library path";
        return Err(Error::Unavailable(reason.into()));
    }
    if !install::cuda_path().is_some_and(|root| root.join("include/cuda_runtime.h").exists()) {
        let reason = "the CUDA headers were not found (include/cuda_runtime.h): install the CUDA \
                      toolkit, or set CUDA_PATH to it";
        return Err(Error::Unavailable(reason.into()));
    }
    let card = result::device::get(ordinal as i32);
    card.and_then(result::device::get_name).map_err(refused)
}

pub fn open(ordinal: usize) -> Result<Box<dyn Device>, Error> {
    probe(ordinal)?;
    // CubeCL shares this context. Making it first turns a busy or full card into an error.
    let context = CudaContext::new(ordinal).map_err(refused)?;
    let mut server = Server::new(&CudaDevice::new(ordinal));
    // Every CUDA card has them, though CubeCL leaves them off its list.
    server.limits.has_64_bit_floats = true;
    Ok(Box::new(Cuda {
        server,
        foreign: Foreign::new(context.clone()),
        context,
        idle: Mutex::default(),
    }))
}

fn refused(cause: DriverError) -> Error {
    Error::Unavailable(format!("the NVIDIA driver did not start: {cause}"))
}

struct Cuda {
    server: Server<CudaRuntime>,
    foreign: Foreign,
    context: Arc<CudaContext>,
    /// Pinning takes milliseconds, so there are as many as were ever in use at once.
    idle: Mutex<Vec<Pinned>>,
}

impl Cuda {
    fn transfer(
        &self,
        copy: impl FnOnce(&mut Pinned) -> Result<(), DriverError>,
    ) -> Result<(), Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        self.context.bind_to_thread().map_err(failed)?;
        let spare = idle().pop();
        let mut pinned = spare
            .map_or_else(|| Pinned::new(&self.context), Ok)
            .map_err(failed)?;
        copy(&mut pinned).map_err(failed)?;
        idle().push(pinned);
        Ok(())
    }
}

fn address(client: &ComputeClient<CudaRuntime>, buffer: &Handle) -> Result<u64, ServerError> {
    Ok(client.get_resource(buffer.clone())?.resource().ptr)
}

impl Device for Cuda {
    fn limits(&self) -> &Limits {
        &self.server.limits
    }

    fn allocate(&self, size: usize) -> Result<Handle, Error> {
        self.server.allocate(size)
    }

    fn upload(&self, size: usize, parts: &[Part<&[u8]>]) -> Result<Handle, Error> {
        let (address, buffer) = self.server.finish(|client| {
            let buffer = client.empty(size);
            Ok((address(client, &buffer)?, buffer))
        })?;
        // SAFETY: `buffer` keeps these `size` bytes, and `finish` waited for every kernel that
        // could have used them before.
        self.transfer(|pinned| unsafe { pinned.send(address, size, parts) })?;
        Ok(buffer)
    }

    fn download(&self, buffer: &Handle, parts: &mut [Part<&mut [u8]>]) -> Result<(), Error> {
        let address = self.address_of(buffer)?;
        let size = buffer.size_in_used() as usize;
        // SAFETY: `buffer` keeps these `size` bytes, and `finish` waited for their writers.
        self.transfer(|pinned| unsafe { pinned.receive(address, size, parts) })
    }

    fn launch(&self, launch: Launch) -> Result<Pending, Error> {
        self.server.launch(launch)
    }

    fn card(&self) -> Result<&dyn Card, Error> {
        Ok(&self.foreign)
    }

    fn address_of(&self, buffer: &Handle) -> Result<u64, Error> {
        self.server.finish(|client| address(client, buffer))
    }
}
