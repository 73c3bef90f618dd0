//! How rows lie in memory. All columns share one device buffer and all outputs another, so their
//! number costs no extra transfers.

use std::ops::Range;

use arrow::buffer::Buffer;
use binfuse_plan::program::{Column, Program, Storage};

use crate::device::{Memory, Part};
use crate::error::Error;
use crate::kernel::{Steps, TILE_ROWS};

/// The most bytes that go to the device, or come back, for one launch on host data.
pub const CHUNK_BYTES: usize = 4 << 20;

/// A column of `I64` that holds each row's number. The device counts them, so nothing is sent.
pub fn row_numbers() -> Column {
    Column {
        storage: Storage::I64,
        bytes: Buffer::default(),
        len: usize::MAX,
    }
}

pub fn is_row_numbers(column: &Column) -> bool {
    column.len == usize::MAX
}

/// The bytes that `rows` values take.
pub fn byte_count(storage: Storage, rows: usize) -> usize {
    (rows * storage.bits()).div_ceil(8)
}

/// Runs of values, end to end in one buffer.
pub struct Packing {
    /// Where each run starts, in bytes.
    pub offsets: Vec<usize>,
    pub size: usize,
}

impl Packing {
    /// Pads each run to whole tiles, at least one, so that the kernel checks no bounds.
    fn new(runs: impl Iterator<Item = Storage>, rows: usize) -> Self {
        let (mut offsets, mut size) = (Vec::new(), 0);
        for storage in runs {
            offsets.push(size);
            size += byte_count(storage, rows.max(1).next_multiple_of(TILE_ROWS));
        }
        // A buffer cannot be empty, though a program may load nothing.
        let size = size.max(size_of::<u32>());
        Self { offsets, size }
    }

    /// Where each run starts in a buffer.
    pub fn places(&self, buffer: &Memory) -> Vec<Memory> {
        let offsets = self.offsets.iter();
        offsets.map(|offset| buffer.at(*offset)).collect()
    }
}

/// The two buffers of one launch.
pub struct Layout {
    pub columns: Packing,
    pub outputs: Packing,
}

impl Layout {
    pub fn of(kernel: &Steps, rows: usize) -> Self {
        Self {
            columns: Packing::new(kernel.loaded().map(|(_, storage)| storage), rows),
            outputs: Packing::new(kernel.outputs.iter().map(|output| output.storage), rows),
        }
    }

    pub fn largest_buffer(&self) -> usize {
        self.columns.size.max(self.outputs.size)
    }

    /// The bytes of each loaded column over a range of rows that starts on a tile.
    pub fn parts<'a>(
        &self,
        program: &'a Program,
        kernel: &Steps,
        rows: &Range<usize>,
    ) -> Result<Vec<Part<'a>>, Error> {
        let part = |((number, storage), &offset): ((usize, Storage), &usize)| {
            let column: &Column = &program.columns[number];
            let bytes = byte_count(storage, rows.start)..byte_count(storage, rows.end);
            match column.bytes.get(bytes).filter(|_| rows.end <= column.len) {
                Some(bytes) => Ok(Part { offset, bytes }),
                None => Err(Error::Failed(format!(
                    "a column ends after {} rows",
                    column.len
                ))),
            }
        };
        kernel
            .loaded()
            .zip(&self.columns.offsets)
            .map(part)
            .collect()
    }
}

/// The most rows, in whole tiles, that fit `bytes` in each direction.
pub fn rows_within(kernel: &Steps, bytes: usize) -> usize {
    let tile_bytes = Layout::of(kernel, TILE_ROWS).largest_buffer();
    (bytes / tile_bytes).max(1) * TILE_ROWS
}

/// One output in host memory.
pub struct HostOutput {
    storage: Storage,
    rows: usize,
    /// Aligned for every storage. Fresh pages are first touched by the threads that fill them.
    words: Vec<u64>,
}

impl HostOutput {
    pub fn all(program: &Program, rows: usize) -> Result<Vec<Self>, Error> {
        let outputs = program.outputs.iter();
        outputs
            .map(|output| Self::new(output.storage, rows))
            .collect()
    }

    fn new(storage: Storage, rows: usize) -> Result<Self, Error> {
        let bits = rows.checked_mul(storage.bits());
        let words = bits.and_then(|bits| bytemuck::try_zeroed_vec(bits.div_ceil(64)).ok());
        let words = words.ok_or_else(|| Error::Failed(format!("no memory for {rows} rows")))?;
        Ok(Self {
            storage,
            rows,
            words,
        })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..byte_count(self.storage, self.rows)]
    }

    pub fn finish(self) -> Buffer {
        Buffer::from_vec(self.words).slice_with_length(0, byte_count(self.storage, self.rows))
    }
}
