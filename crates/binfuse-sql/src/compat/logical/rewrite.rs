//! What the remedies that rewrite logical plans share.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

/// Rewrites the expressions that hold a candidate, from their leaves up. Columns keep their names.
pub fn rewrite_expressions(
    plan: LogicalPlan,
    is_candidate: impl Fn(&Expr) -> bool,
    rewrite: impl Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    // Most plans have no candidate, and looking is cheaper than rebuilding each node.
    let search = plan.apply_with_subqueries(|node| {
        Ok(match has_expression(node, &is_candidate)? {
            true => TreeNodeRecursion::Stop,
            false => TreeNodeRecursion::Continue,
        })
    });
    if search? != TreeNodeRecursion::Stop {
        return Ok(plan);
    }
    rewrite_nodes(plan, |node| {
        if !has_expression(&node, &is_candidate)? {
            return Ok(Transformed::no(node));
        }
        let schema = merge_schema(&node.inputs());
        map_keeping_names(node, |expr| {
            expr.transform_up(|part| match is_candidate(&part) {
                true => rewrite(part, &schema),
                false => Ok(Transformed::no(part)),
            })
        })
    })
}

/// Rewrites nodes from the leaves up, those of subqueries too, and keeps the schemas true.
pub fn rewrite_nodes(
    plan: LogicalPlan,
    mut rewrite: impl FnMut(LogicalPlan) -> Result<Transformed<LogicalPlan>>,
) -> Result<LogicalPlan> {
    let mut has_changed = false;
    let rewrite = |node: LogicalPlan| {
        let node = rewrite(node)?;
        has_changed |= node.transformed;
        match has_changed {
            true => node.data.recompute_schema().map(Transformed::yes),
            false => Ok(node),
        }
    };
    plan.transform_up_with_subqueries(rewrite).data()
}

/// Whether any part of a node's own expressions passes a test.
pub fn has_expression(node: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> Result<bool> {
    let search = node.apply_expressions(|expr| {
        Ok(match expr.exists(|part| Ok(test(part)))? {
            true => TreeNodeRecursion::Stop,
            false => TreeNodeRecursion::Continue,
        })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

/// Rewrites a node's expressions, and aliases those whose names would change.
pub fn map_keeping_names(
    node: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    let mut rewrite_column = |expr: Expr| {
        let name = names.save(&expr);
        Ok(rewrite(expr)?.update_data(|expr| name.restore(expr)))
    };
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut rewrite_column),
        _ => rewrite_column(expr),
    })
}

/// A rule that runs once, after types have been coerced.
pub fn analyzer(
    name: &'static str,
    rewrite: fn(LogicalPlan) -> Result<LogicalPlan>,
) -> Arc<dyn AnalyzerRule + Send + Sync> {
    Arc::new(Analyzer { name, rewrite })
}

#[derive(Debug)]
struct Analyzer {
    name: &'static str,
    rewrite: fn(LogicalPlan) -> Result<LogicalPlan>,
}

impl AnalyzerRule for Analyzer {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        (self.rewrite)(plan)
    }
}
