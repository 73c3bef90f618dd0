//! Searches in which the edges are on the card as well as the values.

use binfuse::Choice;
use binfuse::card::{Card, CardEdges};
use pyo3::prelude::*;

use super::Operand;
use crate::raise;

/// Fills `out` and returns true, or leaves the search to [`super::search`]. All three arrays are
/// on one card, and `x` has the type of the edges and the shape of `out`. Descending edges come
/// reversed.
#[pyfunction]
pub fn search_on_card(
    x: &Bound<PyAny>,
    edges: &Bound<PyAny>,
    out: &Bound<PyAny>,
    side: &str,
    descending: bool,
    assume_sorted: bool,
) -> PyResult<bool> {
    let py = x.py();
    let (x, edges, out) = (Operand::new(x)?, Operand::new(edges)?, Operand::new(out)?);
    // Rows follow the output through memory, unless they must stay with their lists.
    let order = out.axis_order(edges.shape.len() != 1);
    let [x, places] = [&x, &out].map(|array| array.view(&out.shape, &order).on_card());
    let lists = CardEdges {
        items: edges.flat().on_card(),
        data_type: edges.data_type.clone(),
        len: edges.shape.last().copied().unwrap_or(0),
        descending,
        assumes_sorted: assume_sorted,
    };
    let (card, index_type) = (out.card.unwrap_or(0), &out.data_type);
    // SAFETY: the package holds the arrays on this card, and had their producers order their work
    // before the default stream.
    py.detach(|| unsafe {
        Card::open(card)?.search(&x, &lists, Choice::parse(side)?, (&places, index_type))
    })
    .map_err(raise)
}
