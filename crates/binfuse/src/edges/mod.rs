//! The lists that functions search and gather from: read, checked, converted and kept.

mod blank_entries;
mod cache;
mod counts;
mod lists;
mod prefixes;
mod prepared;
mod rules;
mod screening;
mod thresholds;

use std::sync::Arc;

pub(crate) use blank_entries::without_blank_entries;
pub(crate) use cache::{Cache, Recipe, Source};
pub(crate) use counts::count_before;
pub(crate) use lists::Lists;
pub use prepared::Edges;
pub(crate) use rules::Rule;
pub(crate) use thresholds::{Thresholds, narrowed};

use crate::Side;

/// Which way a value goes when it equals an edge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ties {
    All(Side),
    /// Inwards at the two outer edges, and to this side at the others.
    Enclosing(Side),
    /// One side for each edge.
    Each(Arc<[Side]>),
}

impl Ties {
    #[inline]
    fn side(&self, position: usize, len: usize) -> Side {
        match self {
            Self::Enclosing(_) if position == 0 => Side::Right,
            Self::Enclosing(_) if position + 1 == len => Side::Left,
            Self::All(side) | Self::Enclosing(side) => *side,
            Self::Each(sides) => sides[position],
        }
    }
}
