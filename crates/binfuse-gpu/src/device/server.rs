//! Talks to the thread on which CubeCL drives a device.

use cubecl::client::ComputeClient;
use cubecl::future::{DynFut, block_on};
use cubecl::prelude::{ArrayArg, CubeCount, KernelLauncher};
use cubecl::server::{Handle, ServerError};
use cubecl::stream_id::StreamId;

use crate::error::{Error, contain, failed};
use crate::kernel::{self, Launch};
use crate::limits::Limits;

/// One CubeCL stream on one device.
pub struct Server<R: cubecl::Runtime> {
    client: ComputeClient<R>,
    pub limits: Limits,
}

impl<R: cubecl::Runtime> Server<R> {
    pub fn new(device: &R::Device) -> Self {
        let mut client = R::client(device);
        // By default each calling thread gets a stream, and each stream its own memory pools.
        // SAFETY: `call` gives the stream to one caller at a time, and a buffer is read or
        // written from outside it only after the work queued on that buffer has been awaited.
        unsafe { client.set_stream(StreamId { value: 0 }) };
        let limits = Limits::of(client.properties());
        Self { client, limits }
    }

    /// Runs `work` on the device's thread, and returns its result with the end of all that it
    /// queued.
    ///
    /// Queued from another thread, a task that panicked would be dropped in silence, and an
    /// error would go to whichever caller asked next. Here both reach the caller who caused them.
    pub fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ComputeClient<R>) -> Result<T, ServerError> + Send,
    ) -> Result<(T, Pending), Error> {
        let task = || {
            let result = work(&self.client);
            let pending = Pending(self.client.sync());
            Ok((result.map_err(explain)?, pending))
        };
        self.client.exclusive(|| contain(task)).map_err(explain)?
    }

    /// As [`Self::call`], and waits for the device.
    pub fn finish<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ComputeClient<R>) -> Result<T, ServerError> + Send,
    ) -> Result<T, Error> {
        let (result, pending) = self.call(work)?;
        pending.wait().map(|()| result)
    }

    pub fn allocate(&self, size: usize) -> Result<Handle, Error> {
        self.finish(|client| Ok(client.empty(size)))
    }

    pub fn launch(&self, launch: Launch) -> Result<Pending, Error> {
        let start = |client: &ComputeClient<R>| {
            let mut launcher = KernelLauncher::<R>::new(kernel::settings());
            for buffer in launch.buffers {
                let words = buffer.size_in_used() as usize / size_of::<u32>();
                // SAFETY: the length is the buffer's own.
                let array = unsafe { ArrayArg::from_raw_parts(buffer, words) };
                launcher.register_array(array, kernel::WORD);
            }
            for word in launch.arguments {
                launcher.register_scalar(word);
            }
            let tiles = CubeCount::Static(launch.tiles, 1, 1);
            // SAFETY: the kernel stays inside its buffers. Columns and outputs are padded to
            // whole tiles, a gather clamps its position, and a search clamps its key to the
            // index, whose entries point inside it. Its loops go down that tree or halve a range.
            unsafe { launcher.launch_unchecked(tiles, launch.kernel, client) };
            Ok(())
        };
        self.call(start).map(|((), pending)| pending)
    }
}

/// Work that the device has been given.
#[must_use = "only waiting tells whether the work succeeded"]
pub struct Pending(DynFut<Result<(), ServerError>>);

impl Pending {
    pub fn wait(self) -> Result<(), Error> {
        contain(|| block_on(self.0).map_err(explain))
    }
}

/// The cause inside CubeCL's wrappers, whose own texts speak of profiling.
fn explain(error: ServerError) -> Error {
    match error {
        ServerError::ServerUnhealthy { mut errors, .. } if !errors.is_empty() => {
            explain(errors.swap_remove(0))
        }
        ServerError::Generic { reason, .. } => failed(reason),
        ServerError::Launch(cause) => failed(cause),
        ServerError::Io(cause) => failed(cause),
        other => failed(other),
    }
}
