//! Tests of order.

use fearless_simd::dispatch;

use crate::InstructionSet;

/// How many of `lower` are not at most their partners in `upper`. A pair with a NaN counts.
pub fn count_disorder<T: PartialOrd>(set: InstructionSet, lower: &[T], upper: &[T]) -> usize {
    let pairs = lower.iter().zip(upper);
    pairs.len() - dispatch!(set.0, _ => pairs.filter(|(low, high)| low <= high).count())
}
