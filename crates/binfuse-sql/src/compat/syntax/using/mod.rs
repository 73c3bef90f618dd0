//! A key of `USING` or `NATURAL` is one column, which has the value of whichever side has a row.
//! DataFusion keeps two columns, and for the bare name or `*` picks either, or calls it ambiguous.
//!
//! Here such joins become joins with `ON`, and bare keys and `*` are written out. That takes the
//! tables' columns, which only a planner of relations can learn. So each such `SELECT` is first
//! made a relation: `SELECT * FROM (SELECT ...)`.

mod joins;
mod scope;

use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::planner::{
    RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::sqlparser::ast::{Ident, Query, SelectItem, SetExpr, TableFactor, VisitorMut};

use super::sort_names;
use super::tree::{Flow, as_query, flow, nest, select_from, sort_keys};
use joins::shares_keys;
use scope::Scope;

pub struct Nesting;

impl VisitorMut for Nesting {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> Flow {
        flow(match has_shared_keys(&mut query.body) {
            true => nest(query, "*"),
            false => nest_operands(&mut query.body),
        })
    }

    /// `(a JOIN b USING (k)) AS c` has the columns of `SELECT *`.
    fn post_visit_table_factor(&mut self, relation: &mut TableFactor) -> Flow {
        if let TableFactor::NestedJoin {
            table_with_joins,
            alias: alias @ Some(_),
        } = relation
            && shares_keys(table_with_joins)
        {
            let alias = alias.take();
            return flow(
                select_from("*", (**table_with_joins).clone()).map(|subquery| {
                    *relation = TableFactor::Derived {
                        lateral: false,
                        subquery,
                        alias,
                        sample: None,
                    };
                }),
            );
        }
        Flow::Continue(())
    }
}

fn has_shared_keys(body: &mut SetExpr) -> bool {
    match body {
        SetExpr::Select(select) => select.from.iter_mut().any(shares_keys),
        _ => false,
    }
}

fn nest_operands(body: &mut SetExpr) -> Result<()> {
    let mut pending = vec![body];
    while let Some(body) = pending.pop() {
        if has_shared_keys(body) {
            name_repeats(body);
            let mut query = as_query(body)?;
            nest(&mut query, "*")?;
            *body = *query.body;
        } else if let SetExpr::SetOperation { left, right, .. } = body {
            pending.extend([&mut **left, &mut **right]);
        }
    }
    Ok(())
}

/// An operand may select `NULL, NULL`, but a subquery needs a name for each.
fn name_repeats(operand: &mut SetExpr) {
    let SetExpr::Select(select) = operand else {
        return;
    };
    let items = &mut select.projection;
    for at in 1..items.len() {
        if let SelectItem::UnnamedExpr(expr) = &items[at]
            && items[..at].contains(&items[at])
        {
            let alias = Ident::new(format!("column{}", at + 1));
            items[at] = SelectItem::ExprWithAlias {
                expr: expr.clone(),
                alias,
            };
        }
    }
}

#[derive(Debug)]
pub struct SharedKeys;

impl RelationPlanner for SharedKeys {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Derived { subquery, .. } = &mut relation
            && has_shared_keys(&mut subquery.body)
            && let SetExpr::Select(select) = &mut *subquery.body
        {
            let columns = joins::to_conditions(&mut select.from, context)?;
            Scope::new(&columns, context).write_out(select, sort_keys(&mut subquery.order_by))?;
            sort_names::rename_keys(subquery)?;
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}
