//! `ROLLUP` and `CUBE` fail if they list a key twice. `GROUPING SETS` may.

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::{Expr, VisitorMut};
use indexmap::IndexSet;

use super::tree::Flow;

/// DataFusion refuses the sets of a longer `CUBE`.
const MAX_CUBE_KEYS: usize = 12;

/// Spells out their sets.
pub struct RepeatedKeys;

impl VisitorMut for RepeatedKeys {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        let sets = match &*expr {
            Expr::Rollup(keys) if has_repeats(keys) => {
                Vec::from_iter((0..=keys.len()).map(|count| distinct(&keys[..count])))
            }
            Expr::Cube(keys) if has_repeats(keys) && keys.len() <= MAX_CUBE_KEYS => {
                let subset = |bits: usize| {
                    let chosen = (0..keys.len()).filter(|at| bits >> at & 1 == 1);
                    distinct(chosen.map(|at| &keys[at]))
                };
                Vec::from_iter((0..1 << keys.len()).map(subset))
            }
            _ => return Flow::Continue(()),
        };
        *expr = Expr::GroupingSets(sets);
        Flow::Continue(())
    }
}

fn has_repeats(keys: &[Vec<Expr>]) -> bool {
    distinct(keys).len() < keys.iter().flatten().count()
}

fn distinct<'a>(keys: impl IntoIterator<Item = &'a Vec<Expr>>) -> Vec<Expr> {
    let keys: IndexSet<_> = keys.into_iter().flatten().collect();
    keys.into_iter().cloned().collect()
}
