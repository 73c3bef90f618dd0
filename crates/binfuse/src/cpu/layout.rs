//! Gives each step's result a place in the scratch memory.

use binfuse_kernels::BLOCK;
use binfuse_plan::program::{Lane, Op, Program, Slot, Storage};

use super::TILE;

/// A cache line, the unit of scratch memory.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([u8; 64]);

impl Line {
    pub(super) const ZERO: Self = Self([0; 64]);
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// In bytes.
    pub offset: usize,
    /// The bytes of one block.
    pub block_size: usize,
    /// Whether rows can differ. If not, one block is computed, once.
    pub varies: bool,
}

pub(super) struct Layout {
    places: Vec<Place>,
    pub lines: usize,
}

impl Layout {
    pub(super) fn new(program: &Program) -> Self {
        let steps = &program.steps;
        let mut last_reader = vec![usize::MAX; steps.len()];
        for (reader, step) in steps.iter().enumerate() {
            step.op
                .operands()
                .for_each(|slot| last_reader[origin(program, slot).0] = reader);
        }
        for output in &program.outputs {
            last_reader[origin(program, output.slot).0] = usize::MAX;
        }

        let mut layout = Self {
            places: Vec::with_capacity(steps.len()),
            lines: 0,
        };
        let mut free: Vec<usize> = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            if let Op::Reinterpret(x) = step.op {
                layout.places.push(layout.place(x));
                continue;
            }
            let varies = matches!(step.op, Op::Load(_))
                || step.op.operands().any(|slot| layout.place(slot).varies);
            let block_size = BLOCK * Storage::from(step.lane).bits() / 8;
            // Masks and single blocks are too small to be worth reusing.
            let offset = match (varies, step.lane) {
                (false, _) => layout.reserve(block_size),
                (true, Lane::Bool) => layout.reserve(TILE / 8),
                (true, _) => free
                    .pop()
                    .unwrap_or_else(|| layout.reserve(TILE * size_of::<u64>())),
            };
            layout.places.push(Place {
                offset,
                block_size,
                varies,
            });
            for slot in step.op.operands().map(|slot| origin(program, slot)) {
                let place = layout.place(slot);
                if last_reader[slot.0] == position
                    && place.varies
                    && steps[slot.0].lane != Lane::Bool
                {
                    // A step may name one operand twice.
                    last_reader[slot.0] = usize::MAX;
                    free.push(place.offset);
                }
            }
        }
        layout
    }

    fn reserve(&mut self, bytes: usize) -> usize {
        let offset = self.lines * size_of::<Line>();
        self.lines += bytes.div_ceil(size_of::<Line>());
        offset
    }

    #[inline]
    pub(super) fn place(&self, slot: Slot) -> Place {
        self.places[slot.0]
    }

    pub(super) fn places(&self) -> impl Iterator<Item = (Slot, &Place)> {
        self.places
            .iter()
            .enumerate()
            .map(|(position, place)| (Slot(position), place))
    }
}

/// The step that wrote a slot's bits. Reinterpreting them moves nothing.
#[inline]
pub(super) fn origin(program: &Program, mut slot: Slot) -> Slot {
    while let Op::Reinterpret(x) = program.steps[slot.0].op {
        slot = x;
    }
    slot
}
