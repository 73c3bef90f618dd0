//! NVIDIA cards. CubeCL writes the kernels, and the driver does the rest directly: CubeCL's own
//! runtime has one stream, cannot use another library's memory, and uploads 30 times too slowly.

mod blocks;
mod channel;
mod compiler;
mod context;
mod foreign;

use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use cudarc::driver::{DriverError, result, sys};

use super::{Device, Memory, Part};
use crate::card::Card;
use crate::error::Error;
use crate::kernel::Launch;
use crate::limits::Limits;
use crate::rows::{CHUNK_BYTES, Layout};
use crate::threads::{MOST_THREADS, in_parallel};
use blocks::Blocks;
use channel::Channel;
use compiler::{Compiler, Function};
use context::Context;

/// Whether the driver's library is installed. This does not start it.
pub fn has_driver() -> bool {
    // SAFETY: this loads NVIDIA's library, whose initialisers ask nothing of the caller.
    static IS_PRESENT: LazyLock<bool> = LazyLock::new(|| unsafe { sys::is_culib_present() });
    *IS_PRESENT
}

/// The number of cards.
pub fn count() -> Result<usize, Error> {
    if !has_driver() {
        return Err(Error::Unavailable(
            "no NVIDIA driver was found (libcuda)".into(),
        ));
    }
    match result::init().and_then(|()| result::device::get_count()) {
        Ok(cards) => Ok(cards as usize),
        Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(0),
        Err(cause) => Err(refused(cause)),
    }
}

/// The card's name, if all that it needs is there.
pub fn probe(ordinal: usize) -> Result<String, Error> {
    let cards = count()?;
    if ordinal >= cards {
        let reason = format!("there is no card {ordinal}: the NVIDIA driver lists {cards}");
        return Err(Error::Unavailable(reason));
    }
    // SAFETY: as in `has_driver`.
    if !unsafe { cudarc::nvrtc::sys::is_culib_present() } {
        let reason = "NVRTC was not found (libnvrtc): install the CUDA toolkit, or add its \
                      libraries to the library path";
        return Err(Error::Unavailable(reason.into()));
    }
    let card = result::device::get(ordinal as i32);
    card.and_then(result::device::get_name).map_err(refused)
}

pub fn open(ordinal: usize) -> Result<Box<dyn Device>, Error> {
    probe(ordinal)?;
    let context = Context::new(ordinal).map_err(refused)?;
    Ok(Box::new(Cuda {
        limits: Limits::cuda(),
        blocks: Blocks::new(context),
        compiler: Compiler::new(context),
        context,
        idle: Mutex::default(),
        mover: OnceLock::new(),
    }))
}

fn refused(cause: DriverError) -> Error {
    Error::Unavailable(format!("the NVIDIA driver did not start: {cause}"))
}

struct Cuda {
    context: Context,
    limits: Limits,
    blocks: Arc<Blocks>,
    compiler: Compiler,
    /// Pinning takes milliseconds, so channels are kept.
    idle: Mutex<Vec<Channel>>,
    /// The kernel that copies strided arrays, compiled when first needed.
    mover: OnceLock<Result<Function, Error>>,
}

impl Cuda {
    /// Lends a channel that no other thread has. One whose work failed is not used again.
    fn with_channel(
        &self,
        work: impl FnOnce(&mut Channel) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        self.context.enter(|| {
            let spare = idle().pop();
            let mut channel = spare.map_or_else(|| Channel::new(&self.blocks), Ok)?;
            work(&mut channel)?;
            let mut idle = idle();
            if idle.len() < 4 * MOST_THREADS {
                idle.push(channel);
            }
            Ok(())
        })
    }

    /// Runs kernels on a stream, in the context.
    fn run_on(&self, stream: sys::CUstream, launches: &[Launch]) -> Result<(), Error> {
        let started = (launches.iter()).try_for_each(|launch| self.compiler.start(launch, stream));
        // SAFETY: the caller's stream is alive.
        let ended = unsafe { result::stream::synchronize(stream) };
        started.and(ended.map_err(Error::from))
    }
}

impl Device for Cuda {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn upload(&self, size: usize, parts: &[Part]) -> Result<Memory, Error> {
        let memory = self.blocks.take(size)?;
        let pieces = parts.iter().flat_map(|part| {
            let offsets = (part.offset..size).step_by(CHUNK_BYTES);
            offsets.zip(part.bytes[..part.bytes.len().min(size - part.offset)].chunks(CHUNK_BYTES))
        });
        in_parallel(pieces.collect(), |(offset, bytes)| {
            self.with_channel(|channel| {
                // SAFETY: the piece lies within the new buffer, which nothing else is using.
                unsafe { channel.send(&memory.at(offset), &[Part { offset: 0, bytes }]) }?;
                self.run_on(channel.stream, &[])
            })
        })?;
        Ok(memory)
    }

    fn download(&self, buffer: &Memory, size: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; size];
        // SAFETY: a buffer is asked for no more than it holds.
        unsafe { Card::read(self, buffer.start, &mut bytes) }?;
        Ok(bytes)
    }

    fn run(&self, launches: &[Launch]) -> Result<(), Error> {
        self.context
            .enter(|| self.run_on(result::stream::null(), launches))
    }

    fn round_trip(
        &self,
        layout: &Layout,
        columns: &[Part],
        launch: &dyn Fn(&Memory, &Memory) -> Launch,
        receive: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        self.with_channel(|channel| {
            let [up, down] = channel.buffers.clone();
            // SAFETY: the buffer is the channel's own, and as large as its pinned one.
            unsafe { channel.send(&up, columns) }?;
            self.compiler.start(&launch(&up, &down), channel.stream)?;
            receive(channel.receive(layout.outputs.size)?);
            Ok(())
        })
    }

    fn kernel_count(&self) -> usize {
        self.compiler.kernel_count()
    }

    fn card(&self) -> Result<&dyn Card, Error> {
        Ok(self)
    }
}
