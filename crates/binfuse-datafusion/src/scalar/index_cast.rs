//! Makes `CAST(searchsorted(...) AS SMALLINT)` write that type directly.

use binfuse::types::innermost;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::functions::core::arrow_cast;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, ScalarUDF};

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
        let Some((index, to)) = as_cast(&expr) else {
            return Ok(Transformed::no(expr));
        };
        let narrowed = Call::of(index)
            .filter(|_| {
                index
                    .get_type(schema)
                    .is_ok_and(|own| innermost(&own).0.is_integer())
            })
            .and_then(|(call, args)| {
                let narrowed = call.with_index_type(innermost(&to).0)?;
                Some(ScalarUDF::from(narrowed).call(args.to_vec()))
            });
        Ok(match narrowed {
            // The cast stays only if it also changes the kind of list around the indices.
            Some(narrowed) => Transformed::yes(narrowed.cast_to(&to, schema)?),
            None => Transformed::no(expr),
        })
    }
}

/// The operand and the type of a cast that may fail. `TRY_CAST` asks for nulls instead.
fn as_cast(expr: &Expr) -> Option<(&Expr, DataType)> {
    match expr {
        Expr::Cast(Cast { expr, field }) => Some((expr, field.data_type().clone())),
        Expr::ScalarFunction(call) if call.func == arrow_cast() => {
            let [operand, name] = &call.args[..] else {
                return None;
            };
            Some((operand, name.as_literal()?.try_as_str()??.parse().ok()?))
        }
        _ => None,
    }
}
