//! `cut`: the label of a value's bin.

use binfuse_plan::program::Binary;

use super::Search;
use crate::edges::{Lists, Rule, Ties};
use crate::lower::Value;
use crate::{Closed, Result};

pub(super) fn lower(
    search: &mut Search,
    edges: &Lists,
    labels: &Lists,
    closed: Closed,
) -> Result<Value> {
    search.require_bounds(edges)?;
    search.require_of_pair(Rule::LabelCount, edges, labels)?;
    let (edge_count, label_count) = (
        search.lowering.length(edges),
        search.lowering.length(labels),
    );
    let is_open_ended = search.code().less(edge_count, label_count);
    let known = search.code().known(is_open_ended);

    // Only when rows have lists of their own can both kinds be needed.
    let mut bin = edge_count;
    if known != Some(true) {
        let position = search.position(edges, Ties::Enclosing(closed.into()))?;
        // Below the first edge this wraps, and so is past the labels too.
        bin = search.code().with(Binary::Subtract, position, 1_u32);
    }
    if known != Some(false) {
        let position = search.position(edges, Ties::All(closed.into()))?;
        bin = search.code().select(is_open_ended, position, bin);
    }
    let has_label = search.code().less(bin, label_count);
    let inside = search.code().or(is_open_ended, has_label);
    search.item_where(inside, labels, bin)
}
