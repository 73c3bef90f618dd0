//! The memory that a program's outputs are written to.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use arrow::buffer::{Buffer, MutableBuffer};
use binfuse_plan::program::Storage;

use crate::Room;

/// An output that is filled from start to end.
pub(super) struct Sink {
    storage: Storage,
    start: NonNull<u8>,
    written: usize,
    size: usize,
    memory: Memory,
}

enum Memory {
    Own(MutableBuffer),
    Lent(Room),
}

impl Sink {
    pub(super) fn new(storage: Storage, rows: usize, room: Option<Room>) -> Self {
        let (start, size, memory) = match room {
            Some(room) => (room.0.cast(), room.0.len(), Memory::Lent(room)),
            None => {
                let mut own = MutableBuffer::with_capacity(storage.bytes(rows));
                let start = NonNull::new(own.as_mut_ptr()).unwrap_or(NonNull::dangling());
                (start, storage.bytes(rows), Memory::Own(own))
            }
        };
        Self {
            storage,
            start,
            written: 0,
            size,
            memory,
        }
    }

    pub(super) fn address(&self) -> usize {
        self.start.addr().get()
    }

    /// Fills it up to row `end` with a tile's values, narrowed to the storage. A value that is the
    /// same on every row is one block long, and repeats.
    pub(super) fn fill_to(&mut self, end: usize, values: &[u8]) {
        let end = self.storage.bytes(end).min(self.size);
        while self.written < end {
            // SAFETY: the bytes are within the memory, which nothing else refers to.
            let free = unsafe {
                let start = self.start.add(self.written).cast::<MaybeUninit<u8>>();
                NonNull::slice_from_raw_parts(start, end - self.written).as_mut()
            };
            self.written += match self.storage.bits() {
                8 => narrow(values, free, |value| (value as u8).to_ne_bytes()),
                16 => narrow(values, free, |value| (value as u16).to_ne_bytes()),
                _ => {
                    let len = free.len().min(values.len());
                    free[..len].write_copy_of_slice(&values[..len]).len()
                }
            };
        }
    }

    /// What has been written.
    pub(super) fn finish(self) -> Buffer {
        match self.memory {
            Memory::Own(mut own) => {
                // SAFETY: that many bytes are written.
                unsafe { own.set_len(self.written) };
                own.into()
            }
            Memory::Lent(room) => room.into_buffer(),
        }
    }
}

/// Writes as many 32-bit values as fit, and gives the count of bytes.
fn narrow<const WIDTH: usize>(
    values: &[u8],
    free: &mut [MaybeUninit<u8>],
    low_bytes: impl Fn(i32) -> [u8; WIDTH],
) -> usize {
    let pairs = free
        .as_chunks_mut::<WIDTH>()
        .0
        .iter_mut()
        .zip(bytemuck::cast_slice::<u8, i32>(values));
    let written = pairs.len() * WIDTH;
    pairs.for_each(|(free, value)| *free = low_bytes(*value).map(MaybeUninit::new));
    written
}
