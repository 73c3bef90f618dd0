//! Keys that mostly repeat are searched once each.

use super::Index;
use crate::{Block, InstructionSet, Number, Upcoming};

const SAMPLE: usize = 256;

pub(super) struct Distinct<T> {
    index: Index<T, Vec<T>>,
    /// How many keys lie before each distinct one, and last how many there are.
    ranks: Vec<u32>,
}

impl<T: Number> Distinct<T> {
    /// Whether most keys seem to equal the next.
    pub(super) fn suits(keys: &[T]) -> bool {
        let sample = keys.windows(2).step_by((keys.len() / SAMPLE) | 1);
        2 * sample.clone().filter(|pair| pair[0] == pair[1]).count() > sample.len()
    }

    pub(super) fn new(keys: &[T]) -> Self {
        let (mut distinct, mut ranks, mut rank) = (Vec::new(), vec![0], 0);
        for run in keys.chunk_by(T::eq) {
            rank += run.len() as u32;
            distinct.push(run[0]);
            ranks.push(rank);
        }
        Self {
            index: Index::new(distinct),
            ranks,
        }
    }

    pub(super) fn search(
        &self,
        set: InstructionSet,
        x: &[Block<T>],
        out: &mut [Block<u32>],
        upcoming: &mut Upcoming,
    ) {
        self.index.count_below(set, x, out, upcoming);
        for count in out.as_flattened_mut() {
            *count = self.ranks[*count as usize];
        }
    }
}
