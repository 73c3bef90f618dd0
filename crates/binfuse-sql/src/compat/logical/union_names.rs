//! When all but one branch of a `UNION` are found to be empty, that one's columns are sought under
//! the first branch's names. So every branch is given those names.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::rewrite::rewrite_nodes;

pub fn align(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_nodes(plan, |mut node| {
        let mut has_changed = false;
        if let LogicalPlan::Union(union) = &mut node {
            let names = || union.schema.fields().iter().map(|field| field.name());
            for branch in &mut union.inputs {
                if !branch
                    .schema()
                    .fields()
                    .iter()
                    .map(|field| field.name())
                    .eq(names())
                {
                    let columns = branch.schema().columns().into_iter().zip(names());
                    let columns = columns
                        .map(|(column, name)| Expr::from(column).alias(name))
                        .collect();
                    *branch = Arc::new(LogicalPlan::Projection(Projection::try_new(
                        columns,
                        branch.clone(),
                    )?));
                    has_changed = true;
                }
            }
        }
        Ok(Transformed::new_transformed(node, has_changed))
    })
}
