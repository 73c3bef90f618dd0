//! Values that are in order, or nearly, meet only a few keys in each block, and need no index.

use fearless_simd::{Simd, prelude::*};

use super::{count, count_in, gallop};
use crate::{Block, Number, Upcoming, prefetch};

/// Comparing with this many keys beats any index.
pub(super) const FEW: usize = 6;

/// Comparing with one key from each of this many cache lines beats an index that misses the cache.
const LINES: usize = 64;

/// An index of fewer keys is quicker, so a block may span no more than this share of them.
const KEYS_PER_SPANNED: usize = 512;

/// Searches blocks until one is spread too widely, and says how many it did.
#[inline(always)]
pub(super) fn search<S: Simd, T: Number>(
    simd: S,
    keys: &[T],
    x: &[Block<T>],
    out: &mut [Block<u32>],
    upcoming: &mut Upcoming,
) -> usize {
    let line = T::Line::<S>::LEN;
    let widest = (keys.len() / KEYS_PER_SPANNED).clamp(FEW, LINES * line);
    let mut previous = None;
    for (done, (x, out)) in x.chunks(1).zip(out.chunks_mut(1)).enumerate() {
        let (least, greatest) = bounds(simd, &x[0]);
        let Some(hint) = previous.or_else(|| meeting_point(keys, least, greatest, widest)) else {
            return done;
        };
        let first = count_from(hint, keys, least);
        if keys.get(first + widest).is_some_and(|key| *key < greatest) {
            return done;
        }
        upcoming.fetch();
        let spanned = &keys[first..first + gallop(&keys[first..], greatest)];
        previous = Some(first + spanned.len());
        if spanned.len() <= 2 * line {
            count::search(simd, spanned.iter(), x, out);
            out[0].iter_mut().for_each(|count| *count += first as u32);
            continue;
        }
        // The processor does not see that the keys are read in order.
        for key in spanned.iter().step_by(line) {
            prefetch(std::ptr::from_ref(key).wrapping_add(2 * widest));
        }
        let line_ends = spanned.chunks_exact(line).map(|keys| &keys[line - 1]);
        count::search(simd, line_ends, x, out);
        let last_line = (keys.len() - line) as u32;
        for (out, &x) in out[0].iter_mut().zip(&x[0]) {
            let start = (first as u32 + *out * line as u32).min(last_line);
            *out = start + count_in::<S, T::Line<S>>(simd, keys, start, x);
        }
    }
    x.len()
}

/// The least and the greatest value that is not NaN.
#[inline(always)]
fn bounds<S: Simd, T: Number>(simd: S, x: &Block<T>) -> (T, T) {
    let width = T::Vector::<S>::LEN;
    let vectors = x
        .chunks_exact(width)
        .map(|x| T::Vector::<S>::from_slice(simd, x));
    let [mut least, mut greatest] = [T::TOP, T::BOTTOM].map(|x| T::Vector::<S>::splat(simd, x));
    for x in vectors {
        least = x.simd_lt(least).select(x, least);
        greatest = greatest.simd_lt(x).select(x, greatest);
    }
    let least = least.as_slice().iter().fold(T::TOP, |a, b| a.lesser(*b));
    (
        least,
        greatest.as_slice().iter().fold(least, |a, b| a.greater(*b)),
    )
}

/// A position between the places of two values, unless those are plainly more than twice `widest`
/// apart. For random values, the first step shows that.
fn meeting_point<T: Number>(keys: &[T], least: T, greatest: T, widest: usize) -> Option<usize> {
    let (mut start, mut end) = (0, keys.len());
    while end - start > 2 * widest {
        let middle = start.midpoint(end);
        if keys[middle] < least {
            start = middle;
        } else if keys[middle] >= greatest {
            end = middle;
        } else {
            let is_close = keys[middle - widest] < least || keys[middle + widest] >= greatest;
            return is_close.then_some(middle);
        }
    }
    Some(start)
}

/// How many keys are below `x`, soonest if that is near `hint`.
#[inline(always)]
fn count_from<T: Number>(mut hint: usize, keys: &[T], x: T) -> usize {
    let mut step = 4;
    while hint > 0 && keys[hint - 1] >= x {
        (hint, step) = (hint.saturating_sub(step), 4 * step);
    }
    hint + gallop(&keys[hint..], x)
}
