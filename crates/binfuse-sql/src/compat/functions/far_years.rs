//! A test of `extract(year FROM t)` becomes a test of `t` against the ends of that year. If they do
//! not fit the type of `t`, as those of 9999 do not fit nanoseconds, they are null and no row passes.

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::functions::datetime::date_part;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF};

use super::scalar::{Remedy, replace, replace_calls};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["date_part"], &BothEnds)
}

pub fn mend_extract(plan: LogicalPlan) -> Result<LogicalPlan> {
    replace_calls(plan, date_part(), &BothEnds)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct BothEnds;

impl Remedy for BothEnds {
    fn preimage(
        &self,
        function: &ScalarUDF,
        args: &[Expr],
        year: &Expr,
        info: &SimplifyContext,
    ) -> Result<PreimageResult> {
        Ok(match function.preimage(args, year, info)? {
            PreimageResult::Range { interval, .. } if interval.is_unbounded() => {
                PreimageResult::None
            }
            preimage => preimage,
        })
    }
}
