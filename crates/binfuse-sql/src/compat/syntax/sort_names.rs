//! `SELECT a.k AS j FROM a ORDER BY a.j` fails, since DataFusion adds `a.j` to the select list,
//! where it clashes with `j`. Here such a key joins the list under another name.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, GroupByExpr, Ident, Query, SelectItem, SetExpr, VisitorMut, visit_expressions,
};

use super::tree::{Flow, flow, name, nest, sort_keys};

pub struct SortNames;

impl VisitorMut for SortNames {
    type Break = DataFusionError;

    fn post_visit_query(&mut self, query: &mut Query) -> Flow {
        flow(rename_keys(query))
    }
}

pub fn rename_keys(query: &mut Query) -> Result<()> {
    let SetExpr::Select(select) = &mut *query.body else {
        return Ok(());
    };
    // In these, one more column would change the rows.
    if select.distinct.is_some()
        || matches!(select.group_by, GroupByExpr::All(_))
        || !query.pipe_operators.is_empty()
    {
        return Ok(());
    }
    let mut added = Vec::new();
    for key in sort_keys(&mut query.order_by) {
        if clashes(&key.expr, &select.projection) {
            let alias = Ident::new(format!("__sort_key_{}", added.len()));
            added.push(alias.value.clone());
            let expr = std::mem::replace(&mut key.expr, Expr::Identifier(alias.clone()));
            select
                .projection
                .push(SelectItem::ExprWithAlias { expr, alias });
        }
    }
    match added.is_empty() {
        true => Ok(()),
        false => nest(query, &format!("* EXCLUDE ({})", added.join(", "))),
    }
}

/// Whether a key reads a qualified column that has an alias's name, and could be selected.
fn clashes(key: &Expr, items: &[SelectItem]) -> bool {
    let mut aliases = Vec::new();
    for item in items {
        match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }
                if expr == key =>
            {
                return false;
            }
            SelectItem::ExprWithAlias { alias, .. } => aliases.push(name(alias)),
            _ => {}
        }
    }
    let (mut has_clash, mut after_dots) = (false, Vec::new());
    let search = visit_expressions(key, |part| {
        match part {
            Expr::Identifier(bare) if aliases.contains(&name(bare)) => {
                if !after_dots.contains(&std::ptr::from_ref(part)) {
                    return ControlFlow::Break(());
                }
                has_clash = true;
            }
            Expr::CompoundFieldAccess { access_chain, .. } => {
                after_dots.extend(access_chain.iter().filter_map(|access| match access {
                    AccessExpr::Dot(field) => Some(std::ptr::from_ref(field)),
                    AccessExpr::Subscript(_) => None,
                }));
            }
            Expr::CompoundIdentifier(parts) => {
                has_clash |= parts
                    .iter()
                    .skip(1)
                    .any(|part| aliases.contains(&name(part)))
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    has_clash && search.is_continue()
}
