//! The optimizer rule that fuses expressions.

pub(crate) mod brief_subqueries;
pub(crate) mod fused;
pub(crate) mod list_views;
mod nullability;
mod roots;
mod translate;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use datafusion::prelude::SessionContext;

use crate::Settings;
use crate::scalar::Call;

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

/// Adds the rule, unless it is among the session's `rules`, and says whether it did.
///
/// It goes after filters have been pushed down and before common subexpressions are split off.
/// So it sees whole trees, and a program with several outputs is then computed once like any other
/// common subexpression.
pub(crate) fn install(ctx: &SessionContext, rules: &[Rule]) -> bool {
    if rules.iter().any(|rule| rule.name() == Fuse.name()) {
        return false;
    }
    let splitter = CommonSubexprEliminate::new();
    let later = rules
        .iter()
        .skip_while(|rule| rule.name() != splitter.name());
    for rule in later.clone() {
        ctx.remove_optimizer_rule(rule.name());
    }
    ctx.add_optimizer_rule(Arc::new(Fuse));
    later.for_each(|rule| ctx.add_optimizer_rule(rule.clone()));
    true
}

#[derive(Debug)]
struct Fuse;

impl OptimizerRule for Fuse {
    fn name(&self) -> &str {
        "binfuse"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        // `PREPARE` optimises a plan whose types are not settled. `EXECUTE` comes here again.
        if config.query_execution_start_time().is_none() {
            return Ok(Transformed::no(plan));
        }
        let names = config.alias_generator();
        skip_names_in_use(&plan, names)?;
        let share_lists = |node| list_views::share_lists_across_joins(node, names);
        let plan = match any_node(&plan, has_calls)? {
            true => plan.transform_up_with_subqueries(share_lists)?,
            false => Transformed::no(plan),
        };
        let has_trees = |node: &LogicalPlan| Ok(!roots::replacements(node)?.is_empty());
        if !Settings::of(&config.options())?.fuse || !any_node(&plan.data, has_trees)? {
            return Ok(plan);
        }
        // A program cannot lose an output later, so unused ones have to go first.
        plan.transform_data(|plan| OptimizeProjections::new().rewrite(plan, config))?
            .transform_data(|plan| plan.transform_up_with_subqueries(fuse_node))
    }
}

/// A plan that is optimised twice, as a prepared one is, would get the same generated name for two
/// columns.
fn skip_names_in_use(plan: &LogicalPlan, names: &AliasGenerator) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        for field in node.schema().fields() {
            if let Some((stem, number)) = field.name().rsplit_once('_')
                && ["__common_expr", list_views::PREFIX].contains(&stem)
                && let Ok(number) = number.parse::<u32>()
            {
                names.update_min_id(number as usize);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(())
}

pub(crate) fn has_calls(node: &LogicalPlan) -> Result<bool> {
    any_expression(node, |expr| Call::of(expr).is_some())
}

/// Looking is far cheaper than rewriting, and most queries have nothing to rewrite.
pub(crate) fn any_node(
    plan: &LogicalPlan,
    holds: impl Fn(&LogicalPlan) -> Result<bool>,
) -> Result<bool> {
    let search = plan.apply_with_subqueries(|node| {
        Ok(if holds(node)? {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

fn any_expression(node: &LogicalPlan, mut holds: impl FnMut(&Expr) -> bool) -> Result<bool> {
    let search = node.apply_expressions(|expr| {
        Ok(if expr.exists(|part| Ok(holds(part)))? {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

/// Each round fuses the outermost trees, and the next one those within their inputs.
fn fuse_node(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let mut node = Transformed::no(node);
    loop {
        let replacements = roots::replacements(&node.data)?;
        if replacements.is_empty() {
            // A column may have become nullable, here or below.
            return node.map_data(LogicalPlan::recompute_schema);
        }
        let replace = |expr: Expr| match replacements.get(&expr) {
            Some(fused) => Ok(Transformed::new(
                fused.clone(),
                true,
                TreeNodeRecursion::Jump,
            )),
            None => Ok(Transformed::no(expr)),
        };
        node = Transformed::yes(
            rewrite_keeping_names(node.data, |expr| expr.transform_down(replace))?.data,
        );
    }
}

fn rewrite_keeping_names(
    node: LogicalPlan,
    rewrite: impl Fn(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    let rewrite_column = |expr: Expr| {
        let name = names.save(&expr);
        Ok(rewrite(expr)?.update_data(|expr| name.restore(expr)))
    };
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(rewrite_column),
        _ => rewrite_column(expr),
    })
}
