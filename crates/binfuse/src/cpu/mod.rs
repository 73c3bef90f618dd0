//! Runs a program on the CPU, a tile of rows at a time.
//!
//! Each step is one SIMD loop over the tile. Values between steps live in a few reused buffers,
//! which stay in the nearest cache.

mod layout;
mod steps;
mod tile;

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;

use arrow::buffer::{Buffer, MutableBuffer};
use binfuse_kernels::{BLOCK, InstructionSet, Upcoming};
use binfuse_plan::program::{Column, Program, Storage};

use layout::{Layout, Line};
use tile::Tile;

/// Large enough to hide the cost of choosing each step, and small enough that three buffers of
/// 64-bit values fit a 32 KiB cache.
const TILE: usize = 16 * BLOCK;

thread_local! {
    static SCRATCH: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

/// What the CPU works out for a program once, whatever its columns.
pub(crate) struct Machine {
    set: InstructionSet,
    layout: Layout,
    /// For each table that is searched, its `Index`.
    indexes: Vec<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Machine {
    pub(crate) fn new(program: &Program) -> Self {
        Self {
            set: InstructionSet::best(),
            layout: Layout::new(program),
            indexes: steps::indexes(program),
        }
    }

    /// A buffer for each output of the program that this was made for, run on `columns`.
    pub(crate) fn run(&self, program: &Program, columns: &[Column], rows: usize) -> Vec<Buffer> {
        let mut scratch = SCRATCH.take();
        scratch.resize(scratch.len().max(self.layout.lines), Line::ZERO);
        let bytes = |storage: Storage, rows: usize| (rows * storage.bits()).div_ceil(8);
        let mut outputs: Vec<_> = (program.outputs.iter())
            .map(|output| MutableBuffer::with_capacity(bytes(output.storage, rows)))
            .collect();

        let mut wanted = Vec::new();
        for start in (0..rows).step_by(TILE) {
            let mut tile = Tile {
                program,
                columns,
                layout: &self.layout,
                rows: start..rows.min(start + TILE),
                scratch: &mut scratch,
            };
            // This tile's outputs will be wanted first, and then the next tile's inputs.
            let addresses = |base: *const u8, storage, start: usize| {
                let address = |row: usize| base.addr() + bytes(storage, row.min(rows));
                address(start)..address(start + TILE)
            };
            let written = program.outputs.iter().zip(&outputs);
            wanted.clear();
            wanted.extend(
                written.map(|(output, buffer)| addresses(buffer.as_ptr(), output.storage, start)),
            );
            wanted.extend(
                columns
                    .iter()
                    .map(|column| addresses(column.bytes.as_ptr(), column.storage, start + TILE)),
            );
            let mut upcoming = Upcoming::new(&wanted);
            for (slot, place) in self.layout.places() {
                if place.varies || start == 0 {
                    self.execute(&mut tile, slot, &mut upcoming);
                    upcoming.fetch();
                }
            }
            for (output, buffer) in program.outputs.iter().zip(&mut outputs) {
                let values = tile.reader().bytes(output.slot);
                let end = bytes(output.storage, tile.rows.end);
                // A value that is the same on every row is one block long, and repeats.
                while buffer.len() < end {
                    append(buffer, values, output.storage, end - buffer.len());
                }
            }
        }
        SCRATCH.set(scratch);
        outputs.into_iter().map(Buffer::from).collect()
    }
}

/// Appends values, narrowed to `storage`, up to `most` bytes.
fn append(buffer: &mut MutableBuffer, values: &[u8], storage: Storage, most: usize) {
    let wide = || bytemuck::cast_slice::<u8, i32>(values).iter();
    match storage.bits() {
        8 => buffer.extend(wide().take(most).map(|value| *value as u8)),
        16 => buffer.extend(wide().take(most / 2).map(|value| *value as u16)),
        _ => buffer.extend_from_slice(&values[..most.min(values.len())]),
    }
}
