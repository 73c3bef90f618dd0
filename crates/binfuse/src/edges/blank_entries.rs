//! Leaves out the entries that are null in all of a call's lists, as a spreadsheet's empty rows are.

use std::ops::Range;

use arrow::array::{Array, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use foldhash::HashMap;

use super::lists::{Rows, check_size};
use super::{Lists, Recipe, Source};
use crate::Result;

/// Lists of unequal length stay as they are, to be refused.
pub(crate) fn without_blank_entries(all: Vec<Lists>) -> Result<Vec<Lists>> {
    if (all.iter()).any(|lists| lists.values().logical_null_count() == 0) {
        return Ok(all);
    }
    let nulls = Vec::from_iter(all.iter().filter_map(|it| it.values().logical_nulls()));
    let without = |lists: &Lists| match all.iter().find_map(|it| it.rows.as_ref()) {
        Some(rows) => for_each_row(lists, &all, &nulls, rows.starts.len()),
        None => shared(lists, &all, &nulls),
    };
    all.iter().map(without).collect()
}

/// The positions that are kept within each of these spans, one for each list.
fn kept<'a>(spans: &'a [Range<usize>], nulls: &'a [NullBuffer]) -> impl Iterator<Item = usize> {
    let is_paired = spans.iter().all(|span| span.len() == spans[0].len());
    let longest = spans.iter().map(Range::len).max().unwrap_or(0);
    (0..longest).filter(move |at| {
        !is_paired || (spans.iter().zip(nulls)).any(|(span, it)| it.is_valid(span.start + at))
    })
}

fn spans(all: &[Lists], row: usize) -> Vec<Range<usize>> {
    all.iter().map(|lists| lists.span(row)).collect()
}

fn shared(lists: &Lists, all: &[Lists], nulls: &[NullBuffer]) -> Result<Lists> {
    let recipe = Recipe::WithoutBlanks(all.iter().map(|it| it.source.id).collect());
    let newest = all.iter().max_by_key(|it| it.source.id).unwrap_or(lists);
    let source = lists.source.derive(recipe, &newest.source, || {
        let spans = spans(all, 0);
        let picks = kept(&spans, nulls).take_while(|&at| at < lists.values().len());
        let picks = UInt32Array::from_iter_values(picks.map(|at| at as u32));
        Ok(Source::new(take(lists.values(), &picks, None)?))
    })?;
    Ok(Lists {
        source,
        ..lists.clone()
    })
}

fn for_each_row(lists: &Lists, all: &[Lists], nulls: &[NullBuffer], rows: usize) -> Result<Lists> {
    let (mut picks, mut starts, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    // Views may repeat a long list on many rows.
    let mut copied = HashMap::default();
    for row in 0..rows {
        let own = lists.span(row);
        let span = copied.entry(spans(all, row)).or_insert_with_key(|spans| {
            let start = picks.len();
            let kept = kept(spans, nulls).take_while(|&at| at < own.len());
            picks.extend(kept.map(|at| (own.start + at) as u32));
            start..picks.len()
        });
        check_size(lists.name, span.end)?;
        starts.push(span.start as u32);
        lengths.push(span.len() as u32);
    }
    Ok(Lists {
        name: lists.name,
        source: Source::new(take(lists.values(), &UInt32Array::from(picks), None)?),
        rows: Some(Rows {
            starts: starts.into(),
            lengths: lengths.into(),
            nulls: lists.nulls().cloned(),
        }),
    })
}
