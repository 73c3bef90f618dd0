//! `ROLLUP` and `CUBE` fail if they list a key twice. `GROUPING SETS` may.

use std::collections::HashSet;

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::{Expr, VisitorMut};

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
                Vec::from_iter((0..=keys.len()).map(|count| keys[..count].concat()))
            }
            Expr::Cube(keys) if has_repeats(keys) && keys.len() <= MAX_CUBE_KEYS => {
                let subset = |bits: usize| {
                    let chosen = (0..keys.len()).filter(|at| bits >> at & 1 == 1);
                    Vec::from_iter(chosen.flat_map(|at| keys[at].clone()))
                };
                Vec::from_iter((0..1 << keys.len()).map(subset))
            }
            _ => return Flow::Continue(()),
        };
        *expr = Expr::GroupingSets(sets);
        Flow::Continue(())
    }
}

/// `k` and `t.k` may be one column.
fn has_repeats(keys: &[Vec<Expr>]) -> bool {
    let mut seen = HashSet::new();
    keys.iter().flatten().any(|key| {
        let text = key.to_string().to_lowercase();
        !seen.insert(text.rsplit('.').next().map(str::to_owned))
    })
}
