//! Equal cuts of a span of keys, which every level of the index is made of.

/// A span of keys, cut into cells whose width is a power of two.
#[derive(Clone, Copy)]
pub struct Cells {
    pub lowest: u64,
    span: u64,
    pub shift: u32,
}

impl Cells {
    /// The narrowest cells of which `count`, or two, cover the span.
    pub fn at_most(count: usize, lowest: u64, highest: u64) -> Self {
        let span = highest - lowest;
        let least = (u64::BITS - span.leading_zeros()).saturating_sub(count.max(1).ilog2() + 1);
        let shift = (least..63)
            .find(|shift| span >> shift < count as u64)
            .unwrap_or(63);
        Self {
            lowest,
            span,
            shift,
        }
    }

    pub fn count(self) -> usize {
        (self.span >> self.shift) as usize + 1
    }

    pub fn of(self, key: u64) -> usize {
        ((key - self.lowest) >> self.shift) as usize
    }

    /// The lowest and highest key of a cell.
    pub fn bounds(self, cell: usize) -> [u64; 2] {
        let first = (cell as u64) << self.shift;
        [first, (first | ((1 << self.shift) - 1)).min(self.span)].map(|key| self.lowest + key)
    }

    /// For every cell, the number of keys before it and the keys in it.
    pub fn split(self, keys: &[u64]) -> impl Iterator<Item = (usize, &[u64])> {
        let mut end = 0;
        (0..self.count()).map(move |cell| {
            let start = end;
            end += keys[start..]
                .iter()
                .take_while(|key| self.of(**key) == cell)
                .count();
            (start, &keys[start..end])
        })
    }
}
