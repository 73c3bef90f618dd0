//! Makes `CAST(searchsorted(...) AS SMALLINT)` write that type directly.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, ExprSchemable, ScalarUDF};

use super::Call;

/// Runs before type coercion, and so sees only the casts that the user wrote.
#[derive(Debug)]
pub(crate) struct IndexCast;

impl FunctionRewrite for IndexCast {
    fn name(&self) -> &str {
        "binfuse_index_cast"
    }

    fn rewrite(
        &self,
        expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        if let Expr::Cast(cast) = &expr
            && let Some((call, args)) = Call::of(&cast.expr)
            && let Some(narrowed) = call.with_index_type(cast.field.data_type())
            && cast
                .expr
                .get_type(schema)
                .is_ok_and(|index| index.is_integer())
        {
            return Ok(Transformed::yes(
                ScalarUDF::from(narrowed).call(args.to_vec()),
            ));
        }
        Ok(Transformed::no(expr))
    }
}
