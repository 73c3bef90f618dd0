//! Rows sorted by a key such as `abs(x * 6)` are not recognized as sorted by it, and the query
//! fails. Here each computed key is made a column first.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, ident};

use super::rewrite::{map_keeping_names, rewrite_nodes};

pub fn project(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut keys = Keys::default();
    rewrite_nodes(plan, |node| {
        let schema = node.schema().clone();
        let node = match node {
            LogicalPlan::Sort(mut sort) => {
                sort.expr
                    .iter_mut()
                    .for_each(|key| keys.replace(&mut key.expr));
                LogicalPlan::Sort(sort)
            }
            LogicalPlan::Window(_) | LogicalPlan::Aggregate(_) => {
                map_keeping_names(node, |expr| {
                    expr.transform_up(|part| Ok(keys.replace_in_call(part)))
                })?
                .data
            }
            _ => node,
        };
        if keys.pending.is_empty() {
            return Ok(Transformed::no(node));
        }
        let node = node
            .map_children(|input| keys.append_to(input).map(Transformed::yes))?
            .data
            .recompute_schema()?;
        let columns = schema.columns().into_iter().map(Expr::Column).collect();
        Ok(Transformed::yes(LogicalPlan::Projection(
            Projection::try_new(columns, Arc::new(node))?,
        )))
    })
}

#[derive(Default)]
struct Keys {
    /// How many the whole plan has, so that no two share a name.
    count: usize,
    /// Those of the present node, with their names.
    pending: Vec<(Expr, String)>,
}

impl Keys {
    fn replace_in_call(&mut self, mut expr: Expr) -> Transformed<Expr> {
        match &mut expr {
            Expr::WindowFunction(call) => {
                call.params
                    .partition_by
                    .iter_mut()
                    .for_each(|key| self.replace(key));
                call.params
                    .order_by
                    .iter_mut()
                    .for_each(|key| self.replace(&mut key.expr));
            }
            // With `DISTINCT`, the key has to stay the same as the argument.
            Expr::AggregateFunction(call)
                if !call.params.distinct
                    && call.func.order_sensitivity() != AggregateOrderSensitivity::Insensitive =>
            {
                call.params
                    .order_by
                    .iter_mut()
                    .for_each(|key| self.replace(&mut key.expr));
            }
            _ => return Transformed::no(expr),
        }
        Transformed::new_transformed(expr, !self.pending.is_empty())
    }

    fn replace(&mut self, key: &mut Expr) {
        let computed = key.clone().unalias();
        if matches!(computed, Expr::Column(_))
            || !computed.any_column_refs()
            || computed.contains_outer()
        {
            return;
        }
        if let Some((_, name)) = self.pending.iter().find(|(known, _)| *known == computed) {
            *key = ident(name);
            return;
        }
        self.count += 1;
        let name = format!("__computed_key_{}", self.count);
        *key = ident(&name);
        self.pending.push((computed, name));
    }

    fn append_to(&mut self, input: LogicalPlan) -> Result<LogicalPlan> {
        let columns = input.schema().columns().into_iter().map(Expr::Column);
        let keys = self.pending.drain(..).map(|(key, name)| key.alias(name));
        LogicalPlanBuilder::from(input)
            .project(columns.chain(keys))?
            .build()
    }
}
