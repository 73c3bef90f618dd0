//! The unit of work of every loop.

/// The rows in a block: the bits of one mask word.
pub const BLOCK: usize = 64;

/// One value for each row of a block.
pub type Block<T> = [T; BLOCK];

/// A sequence of blocks or mask words. A constant is a single one that repeats, so loops need no
/// second version for it.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a, B> {
    blocks: &'a [B],
    position_mask: usize,
}

impl<'a, B> Operand<'a, B> {
    /// One block stands for every position; more stand for one each.
    #[inline]
    pub fn new(blocks: &'a [B]) -> Self {
        Self {
            blocks,
            position_mask: if blocks.len() == 1 { 0 } else { usize::MAX },
        }
    }

    /// The block at a position.
    #[inline(always)]
    pub fn get(&self, position: usize) -> &'a B {
        &self.blocks[position & self.position_mask]
    }
}
