//! The searches that programs cannot do: for strings, 128 bits and structs, and in a list per row.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use binfuse_kernels::{BLOCK, Index, InstructionSet};
use binfuse_plan::exact::{Keys, Ordered, goes_before};

use super::{Lists, Recipe, Ties};
use crate::Result;

/// How many of the sorted edges go before each value. A null value gets some count in range.
pub(crate) fn count_before(x: &ArrayRef, edges: &Lists, ties: &Ties) -> Result<Vec<u32>> {
    if let Some(dictionary) = x.as_any_dictionary_opt()
        && (1..=x.len()).contains(&dictionary.values().len())
        && edges.rows.is_none()
    {
        let counts = count_before(dictionary.values(), edges, ties)?;
        return Ok(dictionary
            .normalized_keys()
            .into_iter()
            .map(|key| counts[key])
            .collect());
    }
    let (values, keys) = (Ordered::new(x)?, edges.ordered_for(x.data_type())?);
    let is_before = |edge: usize, span: &Range<usize>, row: usize| {
        goes_before(
            keys.compare(edge, &values, row),
            ties.side(edge - span.start, span.len()),
        )
    };
    if edges.rows.is_some() || edges.values().is_empty() {
        let count = |row| {
            let span = edges.span(row);
            (partition_point(span.clone(), |edge| is_before(edge, &span, row)) - span.start) as u32
        };
        return Ok((0..x.len()).map(count).collect());
    }

    let all = edges.span(0);
    let recipe = Recipe::Prefixes(x.data_type().clone());
    let prefixes = edges.derive(recipe, |_| {
        Ok(Arc::new(Prefixes::new(keys.leading_keys(), all.len())))
    })?;
    let mut counts = Vec::with_capacity(x.len());
    let (mut tile, mut below) = ([[0; BLOCK]; 4], [[0; BLOCK]; 4]);
    while counts.len() < x.len() {
        let rows = counts.len()..x.len();
        for (prefix, row) in tile.as_flattened_mut().iter_mut().zip(rows.clone()) {
            *prefix = prefixes.rule.apply(values.leading_keys(), row);
        }
        prefixes
            .index
            .count_below(InstructionSet::best(), &tile, &mut below);
        let found = rows.zip(tile.as_flattened()).zip(below.as_flattened());
        counts.extend(found.map(|((row, prefix), &below)| {
            let is_tied = |edge: usize| prefixes.of_edges.get(edge) == Some(prefix);
            let (first, mut tied) = (below as usize, 0);
            while is_tied(first + tied) {
                tied = 2 * tied + 1;
            }
            partition_point(first..all.end.min(first + tied), |edge| {
                is_before(edge, &all, row)
            }) as u32
        }));
    }
    Ok(counts)
}

#[inline]
fn partition_point(
    Range { mut start, mut end }: Range<usize>,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        (start, end) =
            std::hint::select_unpredictable(is_before(middle), (middle + 1, end), (start, middle));
    }
    start
}

/// The 64 bits that best tell the edges apart, searched with the ordinary index. Only values that
/// tie there are compared in full.
struct Prefixes {
    rule: PrefixRule,
    of_edges: ScalarBuffer<u64>,
    index: Index<u64, ScalarBuffer<u64>>,
}

impl Prefixes {
    fn new(keys: &Keys, len: usize) -> Self {
        let rule = PrefixRule::new(keys, len - 1);
        let of_edges: ScalarBuffer<u64> = (0..len).map(|at| rule.apply(keys, at)).collect();
        Self {
            rule,
            index: Index::new(of_edges.clone()),
            of_edges,
        }
    }
}

/// A map to 64 bits that never falls as the key rises.
#[derive(Default)]
struct PrefixRule {
    /// For bytes: what every edge begins with.
    common: Vec<u8>,
    /// For numbers: the least edge, and the low bits to drop for the greatest to fit.
    origin: i128,
    shift: u32,
}

impl PrefixRule {
    fn new(keys: &Keys, last: usize) -> Self {
        if let Keys::Bytes(values) = keys {
            let pairs = values.value(0).iter().zip(values.value(last));
            let common = pairs.take_while(|(a, b)| a == b).map(|(a, _)| *a).collect();
            return Self {
                common,
                ..Self::default()
            };
        }
        let origin = as_integer(keys, 0);
        let spread = as_integer(keys, last).abs_diff(origin);
        let shift = (u128::BITS - spread.leading_zeros()).saturating_sub(u64::BITS - 1);
        Self {
            origin,
            shift,
            ..Self::default()
        }
    }

    #[inline]
    fn apply(&self, keys: &Keys, at: usize) -> u64 {
        let Keys::Bytes(values) = keys else {
            let number = as_integer(keys, at);
            let above = (number.max(self.origin).abs_diff(self.origin) >> self.shift).min(1 << 63);
            return above as u64 + u64::from(number >= self.origin);
        };
        let bytes = values.value(at);
        match bytes.strip_prefix(&self.common[..]) {
            Some(rest) => match rest.first_chunk() {
                Some(eight) => u64::from_be_bytes(*eight),
                None => rest
                    .iter()
                    .zip((0..8).rev())
                    .map(|(byte, place)| u64::from(*byte) << (8 * place))
                    .sum(),
            },
            None if bytes < &self.common[..] => 0,
            None => u64::MAX,
        }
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
