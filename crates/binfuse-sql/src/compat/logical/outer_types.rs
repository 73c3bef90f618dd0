//! A subquery notes the type of an outer column before that column is coerced. So one from
//! `CASE ... THEN 1 ELSE 2.5 END` is taken for an integer, and is cut short or fails to compare.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use super::rewrite::rewrite_expressions;

/// Gives each outer reference the type that its column will have.
pub fn settle(plan: LogicalPlan) -> Result<LogicalPlan> {
    let settle_node = |node: LogicalPlan| {
        let mut is_correlated = false;
        node.apply_subqueries(|subquery| {
            if let LogicalPlan::Subquery(subquery) = subquery {
                is_correlated |= !subquery.outer_ref_columns.is_empty();
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !is_correlated {
            return Ok(Transformed::no(node));
        }
        let options = ConfigOptions::default();
        let inputs = node.inputs().into_iter();
        let inputs = inputs.map(|input| TypeCoercion::new().analyze(input.clone(), &options));
        // The analyzer will report the same error.
        let Ok(inputs) = inputs.collect::<Result<Vec<_>>>() else {
            return Ok(Transformed::no(node));
        };
        let outer = merge_schema(&Vec::from_iter(&inputs));
        node.map_subqueries(|subquery| retype(subquery, &outer).map(Transformed::yes))
    };
    plan.transform_up_with_subqueries(settle_node).data()
}

fn retype(subquery: LogicalPlan, outer: &DFSchema) -> Result<LogicalPlan> {
    let is_reference = |expr: &Expr| matches!(expr, Expr::OuterReferenceColumn(..));
    rewrite_expressions(subquery, is_reference, |mut expr, _| {
        if let Expr::OuterReferenceColumn(noted, column) = &mut expr
            && let Ok((_, field)) = outer.qualified_field_from_column(column)
            && field.data_type() != noted.data_type()
        {
            *noted = field.clone();
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    })
}
