//! Quick tests that pass most sound lists of numbers. Failing one proves nothing.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use binfuse_kernels::{InstructionSet, Teamwork, count_disorder};
use binfuse_plan::exact::{Keys, Ordered};

use super::{Lists, Recipe, Rule};
use crate::Result;
use crate::types::integer_range;

/// The items that one thread tests at a time.
const PART: usize = 1 << 16;

/// Testing this many items again is quicker than keeping the outcome.
const SHORT: usize = 256;

/// Runs the body on the keys if they are numbers, and is otherwise `false`.
macro_rules! with_numbers {
    ($ordered:expr, $keys:ident => $body:expr) => {
        match $ordered.exact_keys() {
            Some(Keys::I32($keys)) => $body,
            Some(Keys::U32($keys)) => $body,
            Some(Keys::I64($keys)) => $body,
            Some(Keys::U64($keys)) => $body,
            Some(Keys::F32($keys)) => $body,
            Some(Keys::F64($keys)) => $body,
            Some(Keys::I128($keys)) => $body,
            Some(Keys::I256($keys)) => $body,
            Some(Keys::Bytes(_)) | None => false,
        }
    };
}

/// Whether every list plainly keeps the rule.
pub(super) fn passes(rule: &Rule, lists: &Lists) -> Result<bool> {
    let values = lists.values();
    match rule {
        Rule::Ascending | Rule::Descending => {}
        Rule::NoNulls => return Ok(values.data_type().is_primitive() && values.null_count() == 0),
        Rule::IndexFits(index_type) => {
            let fits = |(_, most)| values.len() as i128 <= most;
            return Ok(integer_range(index_type).is_none_or(fits));
        }
        Rule::NoNan if values.data_type().is_floating() => {}
        _ => return Ok(false),
    }
    let (ordered, len) = (lists.ordered_for(values.data_type())?, values.len());
    let Some(rows) = &lists.rows else {
        if len <= SHORT {
            return Ok(passes_within(rule, &ordered, 0..len));
        }
        let start = |_: &_| {
            Ok(Arc::new((
                Teamwork::new(len.div_ceil(PART)),
                AtomicBool::new(true),
            )))
        };
        let (work, all_pass) = &*lists.derive(Recipe::Screening(rule.clone()), start)?;
        work.finish(|part| {
            let span = part * PART..len.min((part + 1) * PART + 1);
            all_pass.fetch_and(passes_within(rule, &ordered, span), Relaxed);
        });
        return Ok(all_pass.load(Relaxed));
    };
    // Views may use only a few items of a long array.
    if rows.lengths.iter().map(|&len| len as usize).sum::<usize>() < len {
        return Ok(false);
    }
    // Lists that lie end to end may be out of order only where two meet.
    let spans = rows.starts.iter().zip(&rows.lengths);
    Ok(with_numbers!(ordered, keys => match flaws(rule, keys) {
        0 => true,
        _ if *rule == Rule::NoNan => false,
        all if *rule == Rule::Ascending => flaws_at_seams(keys, spans, |a, b| a <= b) == Some(all),
        all => flaws_at_seams(keys, spans, |a, b| a >= b) == Some(all),
    }))
}

/// Whether some of the values plainly keep the rule.
pub(super) fn passes_within(rule: &Rule, values: &Ordered, span: Range<usize>) -> bool {
    with_numbers!(values, keys => flaws(rule, &keys[span]) == 0)
}

fn flaws<T: PartialOrd>(rule: &Rule, keys: &[T]) -> usize {
    let later = keys.get(1..).unwrap_or_default();
    let (lower, upper) = match rule {
        Rule::Ascending => (keys, later),
        Rule::Descending => (later, keys),
        _ => (keys, keys),
    };
    count_disorder(InstructionSet::best(), lower, upper)
}

/// `None` unless each list is empty, repeats the last, or starts where that ends.
fn flaws_at_seams<'a, T: Copy>(
    keys: &[T],
    spans: impl Iterator<Item = (&'a u32, &'a u32)>,
    are_in_order: impl Fn(T, T) -> bool,
) -> Option<usize> {
    let (mut last, mut flaws) = (0..0, 0);
    for (&start, &length) in spans {
        let span = start as usize..start as usize + length as usize;
        if span.start == last.end && length > 0 {
            if let Some(before) = span.start.checked_sub(1) {
                flaws += usize::from(!are_in_order(keys[before], keys[span.start]));
            }
            last = span;
        } else if length > 0 && span != last {
            return None;
        }
    }
    Some(flaws)
}
