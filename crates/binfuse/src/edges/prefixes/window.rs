//! Maps from wide keys to 64 bits, which never fall as the key rises.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::BinaryViewArray;
use binfuse_plan::exact::Keys;

use crate::types::LONGEST_INLINE_VIEW;

/// The place where some sorted edges begin to differ.
#[derive(Default)]
pub(super) struct Window {
    /// For bytes: an edge, and the length of the start that all share.
    edge: usize,
    shared: usize,
    /// For numbers: the least edge, and how far above it the greatest is.
    origin: i128,
    spread: u128,
}

impl Window {
    pub(super) fn new(edges: &Keys, span: &Range<usize>) -> Self {
        let (first, last) = (span.start, span.end - 1);
        if let Keys::Bytes(edges) = edges {
            let pairs = edges.value(first).iter().zip(edges.value(last));
            return Self {
                edge: first,
                shared: pairs.take_while(|(a, b)| a == b).count(),
                ..Self::default()
            };
        }
        let origin = as_integer(edges, first);
        Self {
            origin,
            spread: as_integer(edges, last).abs_diff(origin),
            ..Self::default()
        }
    }

    #[inline(always)]
    fn of_number(&self, number: i128) -> u64 {
        let above = number.wrapping_sub(self.origin).cast_unsigned();
        let leading = (above.wrapping_shl(self.spread.leading_zeros()) >> 64) as u64;
        // A value outside the edges ties with none of them.
        let word = select_unpredictable(above > self.spread, u64::MAX, leading / 2 + 1);
        select_unpredictable(number < self.origin, 0, word)
    }

    #[inline(always)]
    fn of_bytes(&self, edges: &BinaryViewArray, values: &BinaryViewArray, at: usize) -> u64 {
        if self.shared > 0 {
            let (bytes, shared) = (values.value(at), &edges.value(self.edge)[..self.shared]);
            if !bytes.starts_with(shared) {
                return if bytes < shared { 0 } else { u64::MAX };
            }
        }
        let view = values.views()[at];
        if view as u32 <= LONGEST_INLINE_VIEW {
            // Zeros follow the bytes in a view.
            return ((view >> 32 >> (8 * self.shared)) as u64).swap_bytes();
        }
        let bytes = values.value(at);
        let from = self.shared.min(bytes.len() - 8);
        let eight = bytes[from..].first_chunk().copied().unwrap_or_default();
        u64::from_be_bytes(eight).unbounded_shl(8 * (self.shared - from) as u32)
    }
}

/// Reads the key at each position through its window.
#[inline]
pub(super) fn read_all<'a>(
    edges: &Keys,
    keys: &Keys,
    windows: impl Iterator<Item = (usize, &'a Window)>,
    out: &mut [u64],
) {
    let all = out.iter_mut().zip(windows);
    match (edges, keys) {
        (Keys::Bytes(edges), Keys::Bytes(values)) => {
            all.for_each(|(out, (at, window))| *out = window.of_bytes(edges, values, at));
        }
        (_, Keys::I128(values)) => {
            all.for_each(|(out, (at, window))| *out = window.of_number(values[at]));
        }
        _ => all.for_each(|(out, (at, window))| *out = window.of_number(as_integer(keys, at))),
    }
}

/// An integer that never falls as the key rises.
#[inline]
fn as_integer(keys: &Keys, at: usize) -> i128 {
    let of_float = |value: f64| match i128::from(value.abs().to_bits()) {
        _ if value.is_nan() => i64::MAX.into(),
        size if value < 0.0 => -size,
        size => size,
    };
    match keys {
        Keys::I32(values) => values[at].into(),
        Keys::U32(values) => values[at].into(),
        Keys::I64(values) => values[at].into(),
        Keys::U64(values) => values[at].into(),
        Keys::F32(values) => of_float(values[at].into()),
        Keys::F64(values) => of_float(values[at]),
        Keys::I128(values) => values[at],
        Keys::I256(values) => {
            let limit = if values[at].is_negative() {
                i128::MIN
            } else {
                i128::MAX
            };
            values[at].to_i128().unwrap_or(limit)
        }
        Keys::Bytes(_) => 0,
    }
}
