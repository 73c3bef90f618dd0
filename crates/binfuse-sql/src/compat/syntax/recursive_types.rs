//! The rows of a recursive query are cast to the types of its first rows, so after `SELECT 1`,
//! `v + 1.5` quietly loses its fraction.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::logical_expr::{LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{Query, SetExpr, VisitorMut};

use super::tree::{Flow, as_query, flow, skip_none};

/// Puts each recursive term under `OFFSET 0`, which parts its own casts from those added to it.
pub struct RecursiveTerms;

impl VisitorMut for RecursiveTerms {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> Flow {
        let recursive = query.with.iter_mut().filter(|with| with.recursive);
        for table in recursive.flat_map(|with| &mut with.cte_tables) {
            if let SetExpr::SetOperation { right, .. } = &mut *table.query.body {
                flow(set_apart(right))?;
            }
        }
        Flow::Continue(())
    }
}

fn set_apart(term: &mut SetExpr) -> Result<()> {
    let mut query = as_query(term)?;
    query.limit_clause = Some(skip_none());
    *term = SetExpr::Query(query);
    Ok(())
}

/// Refuses an added cast that drops a fraction or a time of day.
pub fn check(plan: &LogicalPlan) -> Result<()> {
    let check_node = |node: &LogicalPlan| {
        if let LogicalPlan::RecursiveQuery(query) = node
            && let LogicalPlan::Projection(casts) = &*query.recursive_term
            && matches!(*casts.input, LogicalPlan::Limit(_))
        {
            check_casts(&query.name, casts)?;
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(check_node).map(drop)
}

fn check_casts(table: &str, casts: &Projection) -> Result<()> {
    use DataType::*;
    let columns = casts
        .input
        .schema()
        .fields()
        .iter()
        .zip(casts.schema.fields());
    for (number, (later, first)) in (1..).zip(columns) {
        let (later, first) = (later.data_type(), first.data_type());
        let is_cut = match later {
            Timestamp(..) => matches!(first, Date32 | Date64),
            Decimal32(_, places)
            | Decimal64(_, places)
            | Decimal128(_, places)
            | Decimal256(_, places) => *places > 0 && first.is_integer(),
            _ => later.is_floating() && first.is_integer(),
        };
        if is_cut {
            return plan_err!(
                "column {number} of {table} starts as {first} and goes on as {later}; cast one of them to the other's type"
            );
        }
    }
    Ok(())
}
