//! A search of each value in a list of its own.
//!
//! A block of rows halves its lists in step, until one vector comparison covers the longest.

use std::hint::select_unpredictable;

use fearless_simd::{Simd, dispatch, prelude::*};

use crate::{BLOCK, InstructionSet, Number};

/// Sorted lists, which may overlap. Each lies within `keys`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Lists<'a, T> {
    pub keys: &'a [T],
    pub starts: &'a [u32],
    pub lengths: &'a [u32],
}

impl<T: Number> Lists<'_, T> {
    /// For each row, how many keys of its list are below its value, or also equal if `OR_EQUAL`.
    /// No key is below a NaN.
    pub fn count_below<const OR_EQUAL: bool>(&self, set: InstructionSet, x: &[T]) -> Vec<u32> {
        // A whole cache line of keys is read at once.
        let mut padded = [T::TOP; 16];
        let mut keys = self.keys;
        if keys.len() < padded.len() {
            padded[..keys.len()].copy_from_slice(keys);
            keys = &padded;
        }
        let mut out = vec![0; x.len()];
        let spans = self.starts.chunks(BLOCK).zip(self.lengths.chunks(BLOCK));
        let blocks = spans.zip(x.chunks(BLOCK)).zip(out.chunks_mut(BLOCK));
        dispatch!(set.0, simd => {
            for (((starts, lengths), x), out) in blocks {
                Lists { keys, starts, lengths }.search_block::<_, OR_EQUAL>(simd, x, out);
            }
        });
        out
    }

    #[inline(always)]
    fn search_block<S: Simd, const OR_EQUAL: bool>(&self, simd: S, x: &[T], out: &mut [u32]) {
        let mut longest = self.lengths.iter().fold(0, |a, b| a.max(*b)) as usize;
        if longest <= T::Window::<S>::LEN {
            return self.compare::<S, T::Window<S>, OR_EQUAL>(simd, x, out);
        }
        // Each answer is from its start to the end of its length, both included.
        let (mut starts, mut lengths) = ([0; BLOCK], [0; BLOCK]);
        let (starts, lengths) = (&mut starts[..x.len()], &mut lengths[..x.len()]);
        starts.copy_from_slice(self.starts);
        lengths.copy_from_slice(self.lengths);
        let last = self.keys.len() - 1;
        while longest > T::Line::<S>::LEN {
            for ((start, length), &x) in starts.iter_mut().zip(&*lengths).zip(x) {
                let middle = *start + length / 2;
                let key = self.keys[(middle as usize).min(last)];
                let is_below = if OR_EQUAL { key <= x } else { key < x };
                *start = select_unpredictable(is_below, middle, *start);
            }
            lengths.iter_mut().for_each(|length| *length -= *length / 2);
            longest -= longest / 2;
        }
        let rest = Lists {
            keys: self.keys,
            starts,
            lengths,
        };
        rest.compare::<S, T::Line<S>, OR_EQUAL>(simd, x, out);
        for ((out, start), first) in out.iter_mut().zip(rest.starts).zip(self.starts) {
            *out += start - first;
        }
    }

    /// Counts in lists that are no longer than a `V`.
    #[inline(always)]
    fn compare<S: Simd, V: SimdBase<S, Element = T>, const OR_EQUAL: bool>(
        &self,
        simd: S,
        x: &[T],
        out: &mut [u32],
    ) {
        let last = self.keys.len() - V::LEN;
        let spans = self.starts.iter().zip(self.lengths);
        for (((&start, &length), &x), out) in spans.zip(x).zip(out) {
            let from = (start as usize).min(last);
            let keys = V::from_slice(simd, &self.keys[from..from + V::LEN]);
            let x = V::splat(simd, x);
            let below = if OR_EQUAL {
                keys.simd_le(x)
            } else {
                keys.simd_lt(x)
            };
            let own = below.to_bitmask() >> (start as usize - from);
            *out = (own & ((1 << length) - 1)).count_ones();
        }
    }
}
