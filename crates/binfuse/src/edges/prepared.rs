//! Edges that outlive a query.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};

use super::{Cache, Lists, Rule, Source};
use crate::types::{comparable, decoded};
use crate::{Error, Result};

/// Edges that have been checked, with every index that is built for them. An
/// [`Evaluator`](crate::Evaluator) that [adopts](crate::Evaluator::adopt) them shares those.
#[derive(Clone, Debug)]
pub struct Edges {
    pub(crate) source: Arc<Source>,
    descending: bool,
}

impl Edges {
    /// Checks edges, after putting them in the order of their `sorter`.
    pub fn new(values: ArrayRef, sorter: Option<ArrayRef>, descending: bool) -> Result<Self> {
        if !comparable(values.data_type(), values.data_type()) {
            return Err(Error::Type(format!(
                "edges of type {} have no order",
                values.data_type()
            )));
        }
        let cache = Cache::default();
        let mut edges = Lists::shared("edges", values, &cache)?;
        Rule::NoNulls.check_shared(&edges, &edges)?;
        if let Some(sorter) = sorter {
            if !(decoded(sorter.data_type()).is_integer() || sorter.is_empty()) {
                return Err(Error::Type(format!(
                    "sorter must hold integers, not {}",
                    sorter.data_type()
                )));
            }
            let sorter = Lists::shared("sorter", sorter, &cache)?;
            Rule::SameLength.check_shared(&edges, &sorter)?;
            Rule::Permutation.check_shared(&edges, &sorter)?;
            edges = edges.permuted(&sorter, None)?;
        }
        let order = if descending {
            Rule::Descending
        } else {
            Rule::Ascending
        };
        order.check_shared(&edges, &edges)?;
        Ok(Self {
            source: edges.source,
            descending,
        })
    }

    /// The edges, in order.
    pub fn values(&self) -> &ArrayRef {
        &self.source.values
    }

    /// Whether they run from greatest to least.
    pub fn is_descending(&self) -> bool {
        self.descending
    }
}
