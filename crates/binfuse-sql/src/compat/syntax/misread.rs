//! Two forms that DataFusion takes for something else. `SIMILAR TO` is matched as a plain regular
//! expression, and a percentile with `ORDER BY` in its brackets ignores its first argument.

use datafusion::common::{DataFusionError, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArgumentClause, FunctionArguments, VisitorMut,
};

use super::tree::{Flow, arguments, flow, function_name};

const PERCENTILES: [&str; 4] = [
    "percentile_cont",
    "quantile_cont",
    "approx_percentile_cont",
    "approx_percentile_cont_with_weight",
];

/// Refuses them.
pub struct Misread;

impl VisitorMut for Misread {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        flow(match expr {
            Expr::SimilarTo { .. } => {
                plan_err!("SIMILAR TO is not supported; use LIKE, or ~ with a regular expression")
            }
            Expr::Function(call) if ignores_first_argument(call) => {
                plan_err!(
                    "write {}(fraction) WITHIN GROUP (ORDER BY value)",
                    call.name
                )
            }
            _ => Ok(()),
        })
    }
}

fn ignores_first_argument(call: &Function) -> bool {
    let FunctionArguments::List(list) = &call.args else {
        return false;
    };
    let key = list.clauses.iter().find_map(|clause| match clause {
        FunctionArgumentClause::OrderBy(keys) => keys.first(),
        _ => None,
    });
    key.is_some_and(|key| {
        function_name(call).is_some_and(|name| PERCENTILES.contains(&&*name))
            && list.args.len() > 1
            && arguments(call).is_none_or(|arguments| *arguments[0] != key.expr)
    })
}
