//! DataFusion ignores the `w` of `OVER (w ORDER BY x)`, and looks up `OVER w` only in a select list.

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, NamedWindowDefinition, NamedWindowExpr, Query, Select, SetExpr, VisitorMut,
    WindowSpec, WindowType,
};

use super::tree::{Flow, flow, name};

/// Writes out each window in full.
#[derive(Default)]
pub struct NamedWindows {
    /// The `WINDOW` clauses of the queries that are being visited, the innermost last.
    clauses: Vec<Vec<NamedWindowDefinition>>,
}

impl VisitorMut for NamedWindows {
    type Break = DataFusionError;

    /// A query's `ORDER BY` lies outside its `SELECT`.
    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        self.clauses.push(match &*query.body {
            SetExpr::Select(select) => select.named_window.clone(),
            _ => Vec::new(),
        });
        Flow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> Flow {
        self.clauses.pop();
        Flow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        self.clauses.push(select.named_window.clone());
        Flow::Continue(())
    }

    fn post_visit_select(&mut self, _: &mut Select) -> Flow {
        self.clauses.pop();
        Flow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        let Expr::Function(call) = expr else {
            return Flow::Continue(());
        };
        let clause = self.clauses.last().map_or(&[][..], Vec::as_slice);
        let window = match call.over.take() {
            Some(WindowType::NamedWindow(window)) => look_up(&window, clause),
            Some(WindowType::WindowSpec(window)) => inherit(window, clause),
            None => return Flow::Continue(()),
        };
        flow(window.map(|window| call.over = Some(WindowType::WindowSpec(window))))
    }
}

fn look_up(window: &Ident, clause: &[NamedWindowDefinition]) -> Result<WindowSpec> {
    let Some(at) = clause
        .iter()
        .position(|definition| name(&definition.0) == name(window))
    else {
        return plan_err!("the window {window} is not defined");
    };
    // No window is built on itself.
    let others = [&clause[..at], &clause[at + 1..]].concat();
    match &clause[at].1 {
        NamedWindowExpr::NamedWindow(base) => look_up(base, &others),
        NamedWindowExpr::WindowSpec(own) => inherit(own.clone(), &others),
    }
}

fn inherit(own: WindowSpec, clause: &[NamedWindowDefinition]) -> Result<WindowSpec> {
    let Some(base) = &own.window_name else {
        return Ok(own);
    };
    let mut window = look_up(base, clause)?;
    if (!own.partition_by.is_empty() && !window.partition_by.is_empty())
        || (!own.order_by.is_empty() && !window.order_by.is_empty())
        || (own.window_frame.is_some() && window.window_frame.is_some())
    {
        return plan_err!(
            "a window that is built on {base} cannot replace its PARTITION BY, ORDER BY or frame"
        );
    }
    window.partition_by.extend(own.partition_by);
    window.order_by.extend(own.order_by);
    window.window_frame = window.window_frame.or(own.window_frame);
    Ok(window)
}
