//! Rewrites a run of branches that test one value against constants as a search and a gather.
//!
//! The constants cut the line of values into rungs, within which every test has one answer. So
//! the first branch that holds is found once per rung, here, instead of once per row.

mod arms;
mod conditions;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;

use super::{Builder, Constant, Node, NodeId};
use crate::exact::Ordered;
use crate::{Result, Side};
use conditions::{Interval, Test, Threshold};

/// With fewer branches, comparing and selecting is as fast.
const SHORTEST: usize = 3;

type Branch = (NodeId, NodeId);

/// The branches and the default, with every ladder among them replaced. `None` if one has too
/// many different results to gain.
pub(super) fn rewrite(
    builder: &mut Builder,
    branches: &[Branch],
    mut otherwise: NodeId,
) -> Result<Option<(Vec<Branch>, NodeId)>> {
    let tests: Vec<_> = branches
        .iter()
        .map(|(condition, _)| Test::of(builder, *condition))
        .collect();
    let mut rewritten = Vec::new();
    let mut rest = branches;
    for run in tests.chunk_by(|a, b| a.as_ref().map(|a| a.x) == b.as_ref().map(|b| b.x)) {
        let (these, later) = rest.split_at(run.len());
        rest = later;
        let run: Vec<&Test> = run.iter().flatten().collect();
        let Some((rung, winners)) = find_winners(builder, &run)? else {
            rewritten.extend_from_slice(these);
            continue;
        };
        // At the end of the branches, rungs that nothing claims go to the default.
        let default = rest.is_empty().then_some(otherwise);
        let results = winners
            .iter()
            .map(|winner| winner.map(|at| these[at].1).or(default));
        let results: Vec<_> = results.collect();
        let Some(mut merged) = arms::merge(builder, rung, &results)? else {
            return Ok(None);
        };
        // The last branch needs no condition, unless only that reads `x`, whose errors must show.
        let varies = results.iter().any(|result| *result != results[0]);
        if let Some((_, last)) = merged.pop_if(|_| rest.is_empty() && varies) {
            otherwise = last;
        }
        rewritten.extend(merged);
    }
    Ok(Some((rewritten, otherwise)))
}

/// The node that finds a row's rung, and the first test that holds on each rung.
fn find_winners(
    builder: &mut Builder,
    tests: &[&Test],
) -> Result<Option<(NodeId, Vec<Option<usize>>)>> {
    let order = tests.iter().find_map(|test| test.order);
    let Some(order) = order.filter(|_| tests.len() >= SHORTEST) else {
        return Ok(None);
    };
    let bounds = |interval: &Interval| [&interval.from[..], &interval.until[..]].concat();
    let all = tests
        .iter()
        .flat_map(|test| &test.intervals)
        .flat_map(bounds);
    let rungs = Rungs::new(builder, all.collect())?;

    let null_rung = rungs.sides.len() + 1;
    let mut winners = vec![None; null_rung + 1];
    let mut unclaimed = BTreeSet::from_iter(0..null_rung);
    for (number, test) in tests.iter().enumerate() {
        for interval in &test.intervals {
            let first = interval
                .from
                .iter()
                .map(|bound| rungs.after(bound))
                .max()
                .unwrap_or(0);
            let end = interval
                .until
                .iter()
                .map(|bound| rungs.after(bound))
                .min()
                .unwrap_or(null_rung);
            for rung in unclaimed.extract_if(first..end.max(first), |_| true) {
                winners[rung] = Some(number);
            }
        }
        if test.holds_for_null {
            winners[null_rung].get_or_insert(number);
        }
    }
    let node = Node::Rung {
        x: tests[0].x,
        order,
        thresholds: Constant(rungs.values),
        sides: rungs.sides.into(),
    };
    Ok(Some((builder.push(node, DataType::UInt32), winners)))
}

/// The distinct thresholds, in order.
struct Rungs {
    values: ArrayRef,
    sides: Vec<Side>,
    first_rung_after: foldhash::HashMap<Threshold, usize>,
}

impl Rungs {
    fn new(builder: &Builder, thresholds: Vec<Threshold>) -> Result<Self> {
        let values = join_literals(builder, thresholds.iter().map(|threshold| threshold.value))?;
        let keys = Ordered::new(&values)?;
        // `x >= c` is passed before `x > c`.
        let is_strict = |at: usize| thresholds[at].side == Side::Left;
        let compare = |a: &usize, b: &usize| {
            keys.compare(*a, &keys, *b)
                .then(is_strict(*a).cmp(&is_strict(*b)))
        };
        let mut sorted: Vec<usize> = (0..thresholds.len()).collect();
        sorted.sort_by(compare);
        let (mut distinct, mut first_rung_after) = (Vec::new(), foldhash::HashMap::default());
        for equal in sorted.chunk_by(|a, b| compare(a, b).is_eq()) {
            distinct.push(equal[0] as u32);
            first_rung_after.extend(equal.iter().map(|at| (thresholds[*at], distinct.len())));
        }
        Ok(Self {
            sides: distinct
                .iter()
                .map(|at| thresholds[*at as usize].side)
                .collect(),
            values: take(&values, &UInt32Array::from(distinct), None)?,
            first_rung_after,
        })
    }

    fn after(&self, threshold: &Threshold) -> usize {
        self.first_rung_after[threshold]
    }
}

/// The values of literal nodes as one array.
fn join_literals(builder: &Builder, literals: impl Iterator<Item = NodeId>) -> Result<ArrayRef> {
    let values: Vec<_> = literals
        .filter_map(|id| builder.literal_of(id))
        .map(AsRef::as_ref)
        .collect();
    let joined = concat(&values)?;
    // Views would keep a buffer for every literal, and pass them all on with each batch.
    Ok(match joined.data_type() {
        DataType::Utf8View => Arc::new(joined.as_string_view().gc()),
        DataType::BinaryView => Arc::new(joined.as_binary_view().gc()),
        _ => joined,
    })
}
