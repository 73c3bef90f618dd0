//! Copies to and from a CUDA card through page-locked memory.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::Part;
use crate::rows::CHUNK_BYTES;

/// A page-locked buffer of one chunk, with a stream of its own so that its copies overlap
/// kernels and the copies of other threads. The caller binds the context to its thread.
pub struct Pinned {
    memory: *mut u8,
    stream: Arc<CudaStream>,
}

// SAFETY: the memory has one owner, and the driver accepts it from any thread.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        let stream = context.new_stream()?;
        // cudarc's safe wrapper asks for write-combined memory, which is very slow to read.
        // SAFETY: the new memory is initialised at once, over the size that was asked for.
        let memory = unsafe {
            let memory = result::malloc_host(CHUNK_BYTES, 0)?.cast::<u8>();
            memory.write_bytes(0, CHUNK_BYTES);
            memory
        };
        Ok(Self { memory, stream })
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: `new` initialised this much, and no copy outlasts the call that started it.
        unsafe { std::slice::from_raw_parts_mut(self.memory, CHUNK_BYTES) }
    }

    /// Writes `parts` to the card.
    ///
    /// # Safety
    /// `address` starts `size` bytes of device memory that nothing else is using.
    pub unsafe fn send(
        &mut self,
        address: u64,
        size: usize,
        parts: &[Part<&[u8]>],
    ) -> Result<(), DriverError> {
        let stream = self.stream.cu_stream();
        for window in windows(size) {
            let staged = &mut self.bytes()[..window.len()];
            for part in parts {
                if let Some((in_window, in_part)) = overlap(&window, part.offset, part.bytes.len())
                {
                    staged[in_window].copy_from_slice(&part.bytes[in_part]);
                }
            }
            // SAFETY: the window lies in the caller's memory, and the copy is awaited next.
            unsafe { result::memcpy_htod_async(address + window.start as u64, staged, stream) }?;
            self.stream.synchronize()?;
        }
        Ok(())
    }

    /// Fills `parts` from the card.
    ///
    /// # Safety
    /// `address` starts `size` bytes of device memory that nothing is writing.
    pub unsafe fn receive(
        &mut self,
        address: u64,
        size: usize,
        parts: &mut [Part<&mut [u8]>],
    ) -> Result<(), DriverError> {
        let stream = self.stream.cu_stream();
        for window in windows(size) {
            let staged = &mut self.bytes()[..window.len()];
            // SAFETY: the window lies in the caller's memory, and the copy is awaited next.
            unsafe { result::memcpy_dtoh_async(staged, address + window.start as u64, stream) }?;
            self.stream.synchronize()?;
            for part in parts.iter_mut() {
                if let Some((in_window, in_part)) = overlap(&window, part.offset, part.bytes.len())
                {
                    part.bytes[in_part].copy_from_slice(&self.bytes()[in_window]);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // An error means that the context is lost, and its memory with it.
        // SAFETY: the memory came from `malloc_host`, and this is its one owner.
        let _ = unsafe { result::free_host(self.memory.cast()) };
    }
}

/// The pieces of a device buffer that fit the pinned one.
fn windows(size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size)
        .step_by(CHUNK_BYTES)
        .map(move |start| start..size.min(start + CHUNK_BYTES))
}

/// The bytes that a window and a part share, counted from the start of each.
fn overlap(
    window: &Range<usize>,
    offset: usize,
    size: usize,
) -> Option<(Range<usize>, Range<usize>)> {
    let (start, end) = (window.start.max(offset), window.end.min(offset + size));
    let from = |origin: usize| start - origin..end - origin;
    (start < end).then(|| (from(window.start), from(offset)))
}
