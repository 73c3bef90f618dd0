//! Reads a condition as intervals of one value.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;

use crate::Side;
use crate::exact::{Keys, Ordered};
use crate::expression::{Builder, Node, NodeId};
use crate::program::{NanOrder, Relation};

/// A cut in the line of values. `x` has passed it if `x > value`, or `x >= value` for side right.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Threshold {
    pub value: NodeId,
    pub side: Side,
}

/// The values that have passed all of `from` and none of `until`.
#[derive(Default)]
pub(super) struct Interval {
    pub from: Vec<Threshold>,
    pub until: Vec<Threshold>,
}

/// A condition that is true exactly when `x` is in one of the intervals.
pub(super) struct Test {
    pub x: NodeId,
    /// `None` if it compares nothing.
    pub order: Option<NanOrder>,
    pub intervals: Vec<Interval>,
    pub holds_for_null: bool,
}

impl Test {
    /// Reads an OR of ANDs of comparisons between one value and literals.
    pub(super) fn of(builder: &Builder, condition: NodeId) -> Option<Self> {
        let (mut subject, mut order) = (None, None);
        let mut is_subject = |x: NodeId| *subject.get_or_insert(x) == x;
        let (mut intervals, mut holds_for_null) = (Vec::new(), false);
        let either = |node: &Node| matches!(node, Node::Or(..));
        for alternative in terms(builder, condition, either) {
            if let Node::IsNull(x) = *builder.node(alternative) {
                holds_for_null = is_subject(x).then_some(true)?;
                continue;
            }
            let mut interval = Interval::default();
            for term in terms(builder, alternative, |node| matches!(node, Node::And(..))) {
                let Node::Compare(relation, nan_order, left, right) = *builder.node(term) else {
                    return None;
                };
                let x_is_left = builder.literal_of(right).is_some();
                let (x, value) = if x_is_left {
                    (left, right)
                } else {
                    (right, left)
                };
                let is_usable =
                    is_threshold(builder.literal_of(value)?) && nan_order != NanOrder::Unordered;
                (is_usable && is_subject(x)).then_some(())?;
                order = Some(nan_order);
                let [at_least, above] =
                    [Side::Right, Side::Left].map(|side| Threshold { value, side });
                match (relation, x_is_left) {
                    (Relation::Equal, _) => {
                        interval.from.push(at_least);
                        interval.until.push(above);
                    }
                    (Relation::Less, true) => interval.until.push(at_least),
                    (Relation::LessOrEqual, true) => interval.until.push(above),
                    (Relation::Less, false) => interval.from.push(above),
                    (Relation::LessOrEqual, false) => interval.from.push(at_least),
                }
            }
            intervals.push(interval);
        }
        Some(Self {
            x: subject?,
            order,
            intervals,
            holds_for_null,
        })
    }
}

/// The operands under a tree of nodes that `joins`.
fn terms(builder: &Builder, root: NodeId, joins: impl Fn(&Node) -> bool) -> Vec<NodeId> {
    let (mut pending, mut found) = (vec![root], Vec::new());
    while let Some(id) = pending.pop() {
        match builder.node(id) {
            node if joins(node) => pending.extend(node.operands()),
            _ => found.push(id),
        }
    }
    found
}

/// A search places NaNs beyond all thresholds, so no threshold may be NaN or have only NaNs below it.
fn is_threshold(value: &ArrayRef) -> bool {
    if value.logical_null_count() > 0 || *value.data_type() == DataType::Boolean {
        return false;
    }
    match Ordered::new(value).as_ref().map(Ordered::leading_keys) {
        Ok(Keys::F32(values)) => values[0] > f32::NEG_INFINITY,
        Ok(Keys::F64(values)) => values[0] > f64::NEG_INFINITY,
        other => other.is_ok(),
    }
}
