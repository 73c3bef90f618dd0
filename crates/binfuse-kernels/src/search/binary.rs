//! Binary search without branches. A block of values halves its ranges in step, so their cache
//! misses overlap.

use std::hint::select_unpredictable;

use crate::{Block, Number};

pub(super) fn search<T: Number>(keys: &[T], x: &[Block<T>], out: &mut [Block<u32>]) {
    for (x, counts) in x.iter().zip(out) {
        counts.fill(0);
        // Each answer is one of the `choices` that start at its count.
        let mut choices = keys.len() + 1;
        while choices > 1 {
            let half = choices / 2;
            for (count, x) in counts.iter_mut().zip(x) {
                let next = *count as usize + half;
                *count = select_unpredictable(keys[next - 1] < *x, next as u32, *count);
            }
            choices -= half;
        }
    }
}
