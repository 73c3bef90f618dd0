//! Compares every value with every key.

use fearless_simd::{Simd, prelude::*};

use crate::{Block, Number};

/// Registers of values that meet each key while it is loaded.
const VECTORS: usize = 4;

type Counts<S, T> = <<<T as Number>::Vector<S> as SimdBase<S>>::Mask as SimdMask<S>>::Ints;

#[inline(always)]
pub(super) fn search<'a, S: Simd, T: Number>(
    simd: S,
    keys: impl Iterator<Item = &'a T> + Clone,
    x: &[Block<T>],
    out: &mut [Block<u32>],
) {
    let width = T::Vector::<S>::LEN;
    let groups = x.as_flattened().chunks_exact(VECTORS * width);
    for (x, out) in groups.zip(out.as_flattened_mut().chunks_exact_mut(VECTORS * width)) {
        let zero = <T::Vector<S> as SimdBase<S>>::Mask::splat(simd, false).to_vector();
        let mut counts: [Counts<S, T>; VECTORS] = [zero; VECTORS];
        for &key in keys.clone() {
            let key = T::Vector::<S>::splat(simd, key);
            for (count, x) in counts.iter_mut().zip(x.chunks_exact(width)) {
                // A true lane is -1.
                *count -= key.simd_lt(T::Vector::<S>::from_slice(simd, x)).to_vector();
            }
        }
        for (count, out) in counts.iter().zip(out.chunks_exact_mut(width)) {
            for (out, &count) in out.iter_mut().zip(count.as_slice()) {
                *out = Into::<i64>::into(count) as u32;
            }
        }
    }
}
