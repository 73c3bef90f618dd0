//! What the remedies that rewrite syntax trees share.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LimitClause, Offset,
    OffsetRows, OrderBy, OrderByExpr, OrderByKind, Query, SetExpr, TableFactor, TableWithJoins,
    Value, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

/// Goes on, or stops at an error.
pub type Flow = ControlFlow<DataFusionError>;

pub fn flow(result: Result<()>) -> Flow {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

pub fn visit(
    statement: &mut Statement,
    mut visitor: impl VisitorMut<Break = DataFusionError>,
) -> Result<()> {
    binfuse_datafusion::sql::visit(statement, &mut visitor)
        .break_value()
        .map_or(Ok(()), Err)
}

/// In lower case, unless it is quoted.
pub fn name(ident: &Ident) -> String {
    IdentNormalizer::default().normalize(ident.clone())
}

pub fn function_name(call: &Function) -> Option<String> {
    call.name.0.last()?.as_ident().map(name)
}

/// The arguments of a call, if all are unnamed expressions.
pub fn arguments(call: &Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &call.args else {
        return None;
    };
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    arguments.collect()
}

pub fn sort_keys(order_by: &mut Option<OrderBy>) -> &mut [OrderByExpr] {
    match order_by.as_mut().map(|order_by| &mut order_by.kind) {
        Some(OrderByKind::Expressions(keys)) => keys,
        _ => &mut [],
    }
}

pub fn parser(sql: &str) -> Result<Parser<'static>> {
    Ok(Parser::new(&GenericDialect).try_with_sql(sql)?)
}

/// `SELECT items FROM source`.
pub fn select_from(items: &str, source: TableWithJoins) -> Result<Box<Query>> {
    let mut query = parser(&format!("SELECT {items}"))?.parse_query()?;
    let SetExpr::Select(select) = &mut *query.body else {
        return internal_err!("{items} is not a select list");
    };
    select.from = vec![source];
    Ok(query)
}

/// Turns a query into `SELECT items FROM (query)`, with its rows in the same order.
pub fn nest(query: &mut Query, items: &str) -> Result<()> {
    let mut inner = Box::new(query.clone());
    // A subquery keeps its ORDER BY only under a limit.
    if inner.order_by.is_some() && inner.limit_clause.is_none() {
        inner.limit_clause = Some(skip_none());
    }
    let with = inner.with.take();
    let into = match &mut *inner.body {
        SetExpr::Select(select) => select.into.take(),
        _ => None,
    };
    let relation = TableFactor::Derived {
        lateral: false,
        subquery: inner,
        alias: None,
        sample: None,
    };
    *query = *select_from(
        items,
        TableWithJoins {
            relation,
            joins: Vec::new(),
        },
    )?;
    query.with = with;
    if let SetExpr::Select(select) = &mut *query.body {
        select.into = into;
    }
    Ok(())
}

/// One side of a set operation, as a query of its own.
pub fn as_query(body: &SetExpr) -> Result<Box<Query>> {
    let mut query = parser("SELECT 1")?.parse_query()?;
    *query.body = body.clone();
    Ok(query)
}

/// `OFFSET 0`, which the optimizer removes.
pub fn skip_none() -> LimitClause {
    let offset = Offset {
        value: Expr::value(Value::Number("0".into(), false)),
        rows: OffsetRows::None,
    };
    LimitClause::LimitOffset {
        limit: None,
        offset: Some(offset),
        limit_by: Vec::new(),
    }
}
