//! Loops from numbers to numbers.

use fearless_simd::{Simd, dispatch, prelude::*};

use crate::{BLOCK, Block, InstructionSet, Operand, Upcoming};

/// Applies `op`, which the compiler vectorises, to every value.
#[inline]
pub fn map<T: Copy, U>(
    set: InstructionSet,
    x: &[Block<T>],
    out: &mut [Block<U>],
    op: impl Fn(T) -> U,
) {
    dispatch!(set.0, _ => {
        for (out, x) in out.iter_mut().zip(x) {
            map_block(x, out, &op);
        }
    });
}

// Separate arguments tell the compiler that the blocks do not overlap.
#[inline(always)]
fn map_block<T: Copy, U>(x: &Block<T>, out: &mut Block<U>, op: &impl Fn(T) -> U) {
    for row in 0..BLOCK {
        out[row] = op(x[row]);
    }
}

/// Applies `op`, which the compiler vectorises, to every pair of values.
#[inline]
pub fn zip<T: Copy>(
    set: InstructionSet,
    left: Operand<Block<T>>,
    right: Operand<Block<T>>,
    out: &mut [Block<T>],
    op: impl Fn(T, T) -> T,
) {
    dispatch!(set.0, _ => {
        for (position, out) in out.iter_mut().enumerate() {
            zip_block(left.get(position), right.get(position), out, &op);
        }
    });
}

#[inline(always)]
fn zip_block<T: Copy>(
    left: &Block<T>,
    right: &Block<T>,
    out: &mut Block<T>,
    op: &impl Fn(T, T) -> T,
) {
    for row in 0..BLOCK {
        out[row] = op(left[row], right[row]);
    }
}

/// Reads `table` at each position, or at its end when past it. An empty table writes nothing.
pub fn gather<T: Copy, U: From<T>>(table: &[T], positions: &[Block<u32>], out: &mut [Block<U>]) {
    let Some(last) = table.last() else { return };
    // Plain loads: SIMD gathers are no faster on most processors.
    for (out, &position) in out
        .as_flattened_mut()
        .iter_mut()
        .zip(positions.as_flattened())
    {
        *out = U::from(*table.get(position as usize).unwrap_or(last));
    }
}

/// Horner's rule with one fused multiply-add a term, highest power first.
pub fn polynomial(
    set: InstructionSet,
    coefficients: &[f64],
    x: &[Block<f64>],
    out: &mut [Block<f64>],
    upcoming: &mut Upcoming,
) {
    dispatch!(set.0, simd => horner(simd, coefficients, x.as_flattened(), out.as_flattened_mut(), upcoming));
}

#[inline(always)]
fn horner<S: Simd>(
    simd: S,
    coefficients: &[f64],
    x: &[f64],
    out: &mut [f64],
    upcoming: &mut Upcoming,
) {
    /// Independent sums, enough to hide the latency of a multiply-add.
    const CHAINS: usize = 8;
    let Some((&highest, lower)) = coefficients.split_first() else {
        return;
    };
    let width = S::f64s::LEN;
    let group = CHAINS * width;
    for (turn, (out, x)) in out
        .chunks_exact_mut(group)
        .zip(x.chunks_exact(group))
        .enumerate()
    {
        // A short polynomial ends before memory could answer.
        if lower.len() >= CHAINS && (turn * group).is_multiple_of(BLOCK) {
            upcoming.fetch();
        }
        let mut sums = [S::f64s::splat(simd, highest); CHAINS];
        for &coefficient in lower {
            for (sum, x) in sums.iter_mut().zip(x.chunks_exact(width)) {
                *sum = sum.mul_add_precise(S::f64s::from_slice(simd, x), coefficient);
            }
        }
        for (sum, out) in sums.iter().zip(out.chunks_exact_mut(width)) {
            sum.store_slice(out);
        }
    }
}
