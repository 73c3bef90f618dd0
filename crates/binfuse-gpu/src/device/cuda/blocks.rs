//! A card's memory. The driver takes longer to map a large block than a kernel does to fill it, so
//! freed blocks are kept for a while.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::result;

use super::context::Context;
use crate::Error;
use crate::device::Memory;

/// Freed blocks are kept up to this share of the card's memory, and up to this number.
const KEPT_SHARE: usize = 32;
const MOST_KEPT: usize = 64;

pub struct Blocks {
    pub context: Context,
    /// The size and address of each, oldest first.
    kept: Mutex<VecDeque<(usize, u64)>>,
}

/// A block in use. No work on it is pending when it is dropped.
struct Block {
    blocks: Arc<Blocks>,
    size: usize,
    address: u64,
}

impl Blocks {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self {
            context,
            kept: Mutex::default(),
        })
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<(usize, u64)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// At least `size` bytes, which may hold anything.
    pub fn take(self: &Arc<Self>, size: usize) -> Result<Memory, Error> {
        let fits = |(kept, _): &(usize, u64)| (size..=size.saturating_add(size / 8)).contains(kept);
        let found = {
            let mut kept = self.kept();
            let position = kept.iter().rposition(fits);
            position.and_then(|position| kept.remove(position))
        };
        let allocate = || self.context.enter(|| allocate(size.max(1)));
        let (size, address) = match found {
            Some(block) => block,
            None => {
                let again = |_| {
                    self.trim(0);
                    allocate()
                };
                (size, allocate().or_else(again)?)
            }
        };
        let block = Block {
            blocks: self.clone(),
            size,
            address,
        };
        Ok(Memory {
            buffer: Some(Arc::new(block)),
            start: address,
        })
    }

    /// Gives the oldest blocks back to the driver.
    fn trim(&self, most_bytes: usize) {
        let mut kept = self.kept();
        while (kept.len() > MOST_KEPT
            || kept.iter().map(|(size, _)| size).sum::<usize>() > most_bytes)
            && let Some((_, address)) = kept.pop_front()
        {
            // An error means that the context is lost, and its memory with it.
            // SAFETY: the block came from `malloc_sync`, and has no user.
            let _ = (self.context).enter(|| Ok(unsafe { result::free_sync(address) }?));
        }
    }
}

/// Kernels compute on the padding after their rows too, so no byte is left undefined.
fn allocate(size: usize) -> Result<u64, Error> {
    // SAFETY: only the new block is written, and it is freed only if it is not returned.
    unsafe {
        let address = result::malloc_sync(size)?;
        let cleared = result::memset_d8_sync(address, 0, size)
            .and_then(|()| result::stream::synchronize(result::stream::null()));
        if cleared.is_err() {
            let _ = result::free_sync(address);
        }
        Ok(cleared.map(|()| address)?)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.blocks.kept().push_back((self.size, self.address));
        self.blocks
            .trim(self.blocks.context.memory_bytes / KEPT_SHARE);
    }
}
