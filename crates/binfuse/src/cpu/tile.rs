//! The values of one tile of rows.

use std::ops::Range;

use binfuse_kernels::{BLOCK, Operand};
use binfuse_plan::program::{Column, Op, Program, Slot};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::layout::{Layout, Line, origin};

pub(super) struct Tile<'a> {
    pub program: &'a Program,
    pub columns: &'a [Column],
    pub layout: &'a Layout,
    pub rows: Range<usize>,
    pub scratch: &'a mut [Line],
}

impl<'a> Tile<'a> {
    pub(super) fn reader(&self) -> Reader<'_> {
        self.reader_around(cast_slice(self.scratch), &[], 0)
    }

    fn reader_around<'s>(
        &self,
        before: &'s [u8],
        after: &'s [u8],
        after_offset: usize,
    ) -> Reader<'s>
    where
        'a: 's,
    {
        Reader {
            program: self.program,
            columns: self.columns,
            layout: self.layout,
            rows: self.rows.clone(),
            before,
            after,
            after_offset,
        }
    }

    /// The place to write a step's result, and a view of all the others.
    #[inline]
    pub(super) fn split(&mut self, slot: Slot) -> (Reader<'_>, &mut [u8]) {
        let reader = self.reader_around(&[], &[], 0);
        let range = reader.range(slot);
        let (before, rest) = cast_slice_mut::<Line, u8>(self.scratch).split_at_mut(range.start);
        let (out, after) = rest.split_at_mut(range.len());
        let reader = Reader {
            before,
            after,
            after_offset: range.end,
            ..reader
        };
        (reader, out)
    }
}

/// Reads earlier results.
pub(super) struct Reader<'a> {
    program: &'a Program,
    columns: &'a [Column],
    layout: &'a Layout,
    pub rows: Range<usize>,
    before: &'a [u8],
    after: &'a [u8],
    after_offset: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    fn range(&self, slot: Slot) -> Range<usize> {
        let place = self.layout.place(slot);
        let blocks = if place.varies {
            self.rows.len().div_ceil(BLOCK)
        } else {
            1
        };
        place.offset..place.offset + blocks * place.block_size
    }

    /// An input's own memory, when it is whole blocks that need no widening.
    #[inline]
    pub(super) fn in_place(&self, slot: Slot) -> Option<&'a [u8]> {
        let Op::Load(column) = self.program.steps[origin(self.program, slot).0].op else {
            return None;
        };
        let column = &self.columns[column];
        let width = column.storage.bits() / 8;
        (width >= size_of::<u32>() && self.rows.len().is_multiple_of(BLOCK))
            .then(|| &column.bytes[self.rows.start * width..self.rows.end * width])
    }

    #[inline]
    pub(super) fn bytes(&self, slot: Slot) -> &'a [u8] {
        self.in_place(slot).unwrap_or_else(|| {
            let Range { start, end } = self.range(slot);
            match self.before.get(start..end) {
                Some(bytes) => bytes,
                None => &self.after[start - self.after_offset..end - self.after_offset],
            }
        })
    }

    /// As blocks or mask words.
    #[inline]
    pub(super) fn blocks<B: Pod>(&self, slot: Slot) -> &'a [B] {
        cast_slice(self.bytes(slot))
    }

    #[inline]
    pub(super) fn operand<B: Pod>(&self, slot: Slot) -> Operand<'a, B> {
        Operand::new(self.blocks(slot))
    }
}
