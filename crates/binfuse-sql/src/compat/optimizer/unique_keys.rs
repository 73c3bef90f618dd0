//! DataFusion tracks which columns are unique, and on that ground drops sort keys, `DISTINCT`s and
//! joins, adds and drops group keys, and picks window frames. But it takes a key to be unique after
//! `unnest` or a cast, and trusts `UNIQUE` and `PRIMARY KEY`, which nothing enforces.
//!
//! So each step that would use that knowledge is kept from it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Dependency, FunctionalDependencies, Result};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Distinct, LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{Ident, TableAlias, TableFactor, TableWithJoins};

use super::logical_rule::{Original, Rewritten};

/// The alias of a relation that is on its way to DataFusion's own planner.
const PASSING: &str = "binfuse passing";

/// Plans each relation in `FROM` as one without keys.
#[derive(Debug)]
pub struct Keyless;

impl RelationPlanner for Keyless {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        match relation {
            TableFactor::NestedJoin {
                table_with_joins,
                alias: Some(alias),
            } if alias.name.value == PASSING => Ok(RelationPlanning::Original(Box::new(
                table_with_joins.relation,
            ))),
            relation => {
                let alias = TableAlias {
                    explicit: true,
                    name: Ident::new(PASSING),
                    columns: Vec::new(),
                    at: None,
                };
                let table_with_joins = Box::new(TableWithJoins {
                    relation,
                    joins: Vec::new(),
                });
                let plan = context.plan(TableFactor::NestedJoin {
                    table_with_joins,
                    alias: Some(alias),
                })?;
                Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                    forget(plan)?.data,
                    None,
                ))))
            }
        }
    }
}

fn has_keys(plan: &LogicalPlan) -> bool {
    !plan.schema().functional_dependencies().is_empty()
}

/// The plan under a projection that knows no keys. `optimize_projections` removes that again.
fn forget(plan: LogicalPlan) -> Rewritten {
    if !has_keys(&plan) {
        return Ok(Transformed::no(plan));
    }
    let schema = plan
        .schema()
        .as_ref()
        .clone()
        .with_functional_dependencies(FunctionalDependencies::empty())?;
    let projection = Projection::new_from_schema(Arc::new(plan), Arc::new(schema));
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}

pub fn keep_sort_keys(node: LogicalPlan, rule: Original) -> Rewritten {
    match &node {
        LogicalPlan::Sort(sort) if has_keys(&sort.input) => Ok(Transformed::no(node)),
        _ => rule(node),
    }
}

pub fn keep_distinct(node: LogicalPlan, rule: Original) -> Rewritten {
    match node {
        LogicalPlan::Distinct(Distinct::All(_)) => node.map_children(forget)?.transform_data(rule),
        _ => rule(node),
    }
}

pub fn keep_group_keys(plan: LogicalPlan, rule: Original) -> Rewritten {
    let plan = plan.transform_down_with_subqueries(|node| match &node {
        LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.len() > 1 => {
            node.map_children(forget)
        }
        _ => Ok(Transformed::no(node)),
    });
    plan?.transform_data(rule)
}

pub fn keep_joins(plan: LogicalPlan, rule: Original) -> Rewritten {
    // No join's own result is unique, so trees of joins stay whole for reordering.
    let forget_unique = |side: LogicalPlan| {
        let keys = side.schema().functional_dependencies();
        match keys.iter().any(|key| key.mode == Dependency::Single) && !is_freshly_grouped(&side) {
            true => forget(side),
            false => Ok(Transformed::no(side)),
        }
    };
    let plan = plan.transform_down_with_subqueries(|node| match node {
        LogicalPlan::Join(_) => node.map_children(forget_unique),
        _ => Ok(Transformed::no(node)),
    });
    plan?.transform_data(rule)
}

/// Whether a plan's key is that of its own `GROUP BY`, as in a scalar subquery, and so is true.
fn is_freshly_grouped(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_freshly_grouped(&projection.input),
        LogicalPlan::SubqueryAlias(alias) => is_freshly_grouped(&alias.input),
        LogicalPlan::Aggregate(aggregate) => !has_keys(&aggregate.input),
        _ => false,
    }
}
