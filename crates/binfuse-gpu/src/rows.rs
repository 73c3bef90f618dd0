//! How rows lie in memory. All columns share one device buffer and all outputs another, so their
//! number costs no bindings and no extra transfers.

use std::ops::Range;

use arrow::buffer::Buffer;
use binfuse_plan::program::{Column, Op, Program, Storage};

use crate::device::Part;
use crate::error::Error;
use crate::kernel::TILE_ROWS;

/// The most bytes that go to the device, or come back, for one launch on host data.
pub const CHUNK_BYTES: usize = 4 << 20;

/// The bytes that `rows` values take.
pub fn byte_count(storage: Storage, rows: usize) -> usize {
    (rows * storage.bits()).div_ceil(8)
}

/// The columns that a program loads, in the order of its steps.
fn loaded(program: &Program) -> impl Iterator<Item = &Column> {
    program.steps.iter().filter_map(|step| match step.op {
        Op::Load(column) => Some(&program.columns[column]),
        _ => None,
    })
}

/// Runs of values, end to end in one buffer.
pub struct Packing {
    /// Where each run starts, in bytes.
    pub offsets: Vec<usize>,
    pub size: usize,
}

impl Packing {
    /// Pads each run to whole tiles, so that the kernel checks no bounds.
    fn new(runs: impl Iterator<Item = Storage>, rows: usize) -> Self {
        let (mut offsets, mut size) = (Vec::new(), 0);
        for storage in runs {
            offsets.push(size);
            size += byte_count(storage, rows.next_multiple_of(TILE_ROWS));
        }
        // A buffer cannot be empty, though a program may load nothing.
        let size = size.max(size_of::<u32>());
        Self { offsets, size }
    }

    pub fn parts<Bytes>(&self, runs: impl IntoIterator<Item = Bytes>) -> Vec<Part<Bytes>> {
        let placed = self.offsets.iter().zip(runs);
        placed
            .map(|(&offset, bytes)| Part { offset, bytes })
            .collect()
    }
}

/// The two buffers of one launch.
pub struct Layout {
    pub columns: Packing,
    pub outputs: Packing,
}

impl Layout {
    pub fn of(program: &Program, rows: usize) -> Self {
        Self {
            columns: Packing::new(loaded(program).map(|column| column.storage), rows),
            outputs: Packing::new(program.outputs.iter().map(|output| output.storage), rows),
        }
    }

    pub fn largest_buffer(&self) -> usize {
        self.columns.size.max(self.outputs.size)
    }
}

/// The most rows, in whole tiles, that fit a chunk.
pub fn chunk_rows(program: &Program) -> usize {
    let tile_bytes = Layout::of(program, TILE_ROWS).largest_buffer();
    (CHUNK_BYTES / tile_bytes).max(1) * TILE_ROWS
}

/// The bytes of each loaded column over a range of rows that starts on a tile.
pub fn column_bytes<'a>(program: &'a Program, rows: &Range<usize>) -> Result<Vec<&'a [u8]>, Error> {
    let slice = |column: &'a Column| {
        let bytes = byte_count(column.storage, rows.start)..byte_count(column.storage, rows.end);
        let slice = column.bytes.get(bytes).filter(|_| rows.end <= column.len);
        slice.ok_or_else(|| Error::Failed(format!("a column ends after {} rows", column.len)))
    };
    loaded(program).map(slice).collect()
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

    /// The bytes of each chunk of `rows` rows.
    pub fn chunks(&mut self, rows: usize) -> impl Iterator<Item = &mut [u8]> {
        let size = byte_count(self.storage, rows);
        self.bytes().chunks_mut(size)
    }

    pub fn finish(mut self) -> Buffer {
        // The spare bits of a bitmap were computed from padding.
        let used_bits = self.rows * self.storage.bits() % 8;
        if let (1.., Some(last)) = (used_bits, self.bytes().last_mut()) {
            *last &= (1 << used_bits) - 1;
        }
        Buffer::from_vec(self.words).slice_with_length(0, byte_count(self.storage, self.rows))
    }
}
