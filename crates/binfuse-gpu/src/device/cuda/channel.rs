//! Moves chunks to and from a card through page-locked memory.

use std::sync::Arc;

use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::sys;

use super::blocks::Blocks;
use crate::Error;
use crate::device::{Memory, Part};
use crate::rows::CHUNK_BYTES;

/// Room for one chunk on the host and on the card, with a stream of its own so that its copies
/// overlap the kernels and copies of other threads. It is used and dropped in the context.
pub struct Channel {
    pub stream: sys::CUstream,
    /// For the columns, and for the outputs.
    pub buffers: [Memory; 2],
    /// Both ways use it. The stream's order keeps them apart.
    pinned: *mut u8,
}

// SAFETY: it has one owner, and the driver accepts its parts from any thread.
unsafe impl Send for Channel {}

impl Channel {
    pub fn new(blocks: &Arc<Blocks>) -> Result<Self, Error> {
        let mut channel = Self {
            buffers: [blocks.take(CHUNK_BYTES)?, blocks.take(CHUNK_BYTES)?],
            stream: result::stream::create(StreamKind::NonBlocking)?,
            pinned: std::ptr::null_mut(),
        };
        // SAFETY: the new memory is initialised at once, over the size that was asked for.
        unsafe {
            channel.pinned = result::malloc_host(CHUNK_BYTES, 0)?.cast();
            channel.pinned.write_bytes(0, CHUNK_BYTES);
        }
        Ok(channel)
    }

    /// Starts to copy the parts of one chunk to the card.
    ///
    /// # Safety
    /// They fit `memory`, which nothing else is using, and the stream is idle.
    pub unsafe fn send(&mut self, memory: &Memory, parts: &[Part]) -> Result<(), Error> {
        // SAFETY: `new` initialised this much, and no copy is under way.
        let staged = unsafe { std::slice::from_raw_parts_mut(self.pinned, CHUNK_BYTES) };
        let mut end = 0;
        for part in parts {
            end = part.offset + part.bytes.len();
            staged[part.offset..end].copy_from_slice(part.bytes);
        }
        if end > 0 {
            // SAFETY: as the caller promises, and `drop` waits for the copy if nothing else does.
            unsafe { result::memcpy_htod_async(memory.start, &staged[..end], self.stream) }?;
        }
        Ok(())
    }

    /// Waits for the stream's work, and gives the start of the buffer of outputs.
    pub fn receive(&mut self, size: usize) -> Result<&[u8], Error> {
        let (size, outputs) = (size.min(CHUNK_BYTES), self.buffers[1].start);
        // SAFETY: both buffers hold a chunk, and the bytes are read once the copy has ended.
        unsafe {
            sys::cuMemcpyDtoHAsync_v2(self.pinned.cast(), outputs, size, self.stream).result()?;
            result::stream::synchronize(self.stream)?;
            Ok(std::slice::from_raw_parts(self.pinned, size))
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // An error means that the context is lost, and these with it.
        // SAFETY: this is their one owner, and the stream's work ends before they go.
        unsafe {
            let _ = result::stream::synchronize(self.stream);
            let _ = result::stream::destroy(self.stream);
            if !self.pinned.is_null() {
                let _ = result::free_host(self.pinned.cast());
            }
        }
    }
}
