//! Runs a program on the CPU, a tile of rows at a time.
//!
//! Each step is one SIMD loop over the tile. Values between steps live in a few reused buffers,
//! which stay in the nearest cache.

mod layout;
mod sink;
mod steps;
mod tile;

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;

use arrow::buffer::Buffer;
use binfuse_kernels::{BLOCK, InstructionSet, Upcoming};
use binfuse_plan::program::{Column, Program, Storage};

use crate::Room;
use layout::{Layout, Line};
use sink::Sink;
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

    /// A buffer for each output of the program that this was made for, run on `columns`. The
    /// first may lie in `room`.
    pub(crate) fn run(
        &self,
        program: &Program,
        columns: &[Column],
        rows: usize,
        mut room: Option<Room>,
    ) -> Vec<Buffer> {
        let mut scratch = SCRATCH.take();
        scratch.resize(scratch.len().max(self.layout.lines), Line::ZERO);
        let outputs = program.outputs.iter();
        let mut sinks: Vec<_> = outputs
            .map(|output| Sink::new(output.storage, rows, room.take()))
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
            wanted.clear();
            if rows > TILE {
                let addresses = |base: usize, storage: Storage, start: usize| {
                    base + storage.bytes(start)..base + storage.bytes(rows.min(start + TILE))
                };
                let written = program.outputs.iter().zip(&sinks);
                wanted.extend(
                    written.map(|(output, sink)| addresses(sink.address(), output.storage, start)),
                );
                wanted.extend(columns.iter().map(|column| {
                    addresses(column.bytes.as_ptr().addr(), column.storage, start + TILE)
                }));
            }
            let mut upcoming = Upcoming::new(&wanted);
            for (slot, place) in self.layout.places() {
                if place.varies || start == 0 {
                    self.execute(&mut tile, slot, &mut upcoming);
                    upcoming.fetch();
                }
            }
            for (output, sink) in program.outputs.iter().zip(&mut sinks) {
                sink.fill_to(tile.rows.end, tile.reader().bytes(output.slot));
            }
        }
        SCRATCH.set(scratch);
        sinks.into_iter().map(Sink::finish).collect()
    }
}
