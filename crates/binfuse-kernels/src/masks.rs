//! Loops between numbers and mask words.

use fearless_simd::{Simd, dispatch, prelude::*};

use crate::{BLOCK, Block, InstructionSet, Number, Operand};

/// A test on two numbers. The first three are false when either is NaN.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    EitherIsNan,
}

/// Writes a mask word for each pair of blocks.
pub fn compare<T: Number>(
    set: InstructionSet,
    comparison: Comparison,
    left: Operand<Block<T>>,
    right: Operand<Block<T>>,
    out: &mut [u64],
) {
    dispatch!(set.0, simd => {
        for (position, out) in out.iter_mut().enumerate() {
            let (left, right) = (left.get(position), right.get(position));
            // Naming each case lets the compiler lift the choice out of the loop over vectors.
            *out = match comparison {
                Comparison::Equal => mask(simd, Comparison::Equal, left, right),
                Comparison::Less => mask(simd, Comparison::Less, left, right),
                Comparison::LessOrEqual => mask(simd, Comparison::LessOrEqual, left, right),
                Comparison::EitherIsNan => mask(simd, Comparison::EitherIsNan, left, right),
            };
        }
    });
}

#[inline(always)]
pub(crate) fn mask<S: Simd, T: Number>(
    simd: S,
    comparison: Comparison,
    left: &Block<T>,
    right: &Block<T>,
) -> u64 {
    let width = T::Vector::<S>::LEN;
    let mut word = 0;
    for vector in 0..BLOCK / width {
        let start = vector * width;
        let left = T::Vector::<S>::from_slice(simd, &left[start..start + width]);
        let right = T::Vector::<S>::from_slice(simd, &right[start..start + width]);
        let holds = match comparison {
            Comparison::Equal => left.simd_eq(right),
            Comparison::Less => left.simd_lt(right),
            Comparison::LessOrEqual => left.simd_le(right),
            Comparison::EitherIsNan => left.simd_ne(left) | right.simd_ne(right),
        };
        word |= holds.to_bitmask() << start;
    }
    word
}

/// Takes `then` where the mask is set and `otherwise` elsewhere. Only the width of `T` matters.
pub fn select<T: Number>(
    set: InstructionSet,
    masks: Operand<u64>,
    then: Operand<Block<T>>,
    otherwise: Operand<Block<T>>,
    out: &mut [Block<T>],
) {
    dispatch!(set.0, simd => {
        for (position, out) in out.iter_mut().enumerate() {
            blend(simd, *masks.get(position), then.get(position), otherwise.get(position), out);
        }
    });
}

#[inline(always)]
fn blend<S: Simd, T: Number>(
    simd: S,
    word: u64,
    then: &Block<T>,
    otherwise: &Block<T>,
    out: &mut Block<T>,
) {
    let width = T::Vector::<S>::LEN;
    for vector in 0..BLOCK / width {
        let rows = vector * width..(vector + 1) * width;
        <T::Vector<S> as SimdBase<S>>::Mask::from_bitmask(simd, word >> rows.start)
            .select(
                T::Vector::<S>::from_slice(simd, &then[rows.clone()]),
                T::Vector::<S>::from_slice(simd, &otherwise[rows.clone()]),
            )
            .store_slice(&mut out[rows]);
    }
}

/// Whether any value is NaN. Far quicker than finding out which are.
pub fn has_nan<T: Number>(set: InstructionSet, x: &[Block<T>]) -> bool {
    dispatch!(set.0, _ => {
        let (low, high) = x.as_flattened().split_at(x.len() * BLOCK / 2);
        // One instruction tests two values.
        low.iter().zip(high).fold(false, |any, (a, b)| any | a.partial_cmp(b).is_none())
    })
}
