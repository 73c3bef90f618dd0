//! Turns `USING` and `NATURAL` into `ON`, and finds the columns of the result.

use datafusion::common::{self, Result, internal_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectNamePart, TableFactor,
    TableWithJoins, Value,
};

use super::scope::{Column, Scope};
use crate::compat::syntax::tree::parser;

/// The side of a join whose rows all have their keys.
#[derive(Clone, Copy)]
enum Kept {
    Left,
    Right,
    Either,
    /// A semi or anti join has the columns of one side.
    OnlyLeft,
    OnlyRight,
}

fn parts(operator: &mut JoinOperator) -> Option<(Kept, &mut JoinConstraint)> {
    use JoinOperator::*;
    Some(match operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) => (Kept::Left, on),
        Right(on) | RightOuter(on) => (Kept::Right, on),
        FullOuter(on) => (Kept::Either, on),
        LeftSemi(on) | LeftAnti(on) => (Kept::OnlyLeft, on),
        RightSemi(on) | RightAnti(on) => (Kept::OnlyRight, on),
        _ => return None,
    })
}

/// The joins within brackets that have no alias, and so hide no names.
fn bracketed(relation: &mut TableFactor) -> Option<&mut TableWithJoins> {
    match relation {
        TableFactor::NestedJoin {
            table_with_joins,
            alias: None,
        } => Some(table_with_joins),
        _ => None,
    }
}

fn relations(tables: &mut TableWithJoins) -> impl Iterator<Item = &mut TableFactor> {
    [&mut tables.relation]
        .into_iter()
        .chain(tables.joins.iter_mut().map(|join| &mut join.relation))
}

pub(super) fn shares_keys(tables: &mut TableWithJoins) -> bool {
    let is_shared = |join: &mut Join| {
        matches!(
            parts(&mut join.join_operator),
            Some((_, JoinConstraint::Using(_) | JoinConstraint::Natural))
        )
    };
    tables.joins.iter_mut().any(is_shared)
        || relations(tables).filter_map(bracketed).any(shares_keys)
}

/// Rewrites a `FROM` clause, and gives the columns of its `*`.
pub(super) fn to_conditions(
    from: &mut [TableWithJoins],
    context: &mut dyn RelationPlannerContext,
) -> Result<Vec<Column>> {
    let mut leaves = Vec::new();
    from.iter_mut()
        .for_each(|tables| collect_leaves(tables, &mut leaves));
    let mut rewriter = Rewriter {
        leaves: leaf_columns(leaves, context)?,
        context,
    };
    let mut columns = Vec::new();
    for tables in from {
        columns.extend(rewriter.tables(tables)?);
    }
    Ok(columns)
}

fn collect_leaves(tables: &mut TableWithJoins, leaves: &mut Vec<TableFactor>) {
    for relation in relations(tables) {
        match bracketed(relation) {
            Some(inner) => collect_leaves(inner, leaves),
            None => leaves.push(relation.clone()),
        }
    }
}

/// The columns of each relation, the last first. They are planned as one cross join, since a
/// lateral one reads those before it.
fn leaf_columns(
    mut leaves: Vec<TableFactor>,
    context: &mut dyn RelationPlannerContext,
) -> Result<Vec<Vec<Column>>> {
    let relation = leaves.remove(0);
    let joins = Vec::from_iter(leaves.into_iter().map(|relation| Join {
        relation,
        global: false,
        join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
    }));
    let count = joins.len();
    let table_with_joins = Box::new(TableWithJoins { relation, joins });
    let product = context.plan(TableFactor::NestedJoin {
        table_with_joins,
        alias: None,
    })?;
    let mut rest = &product;
    let mut columns = Vec::new();
    while columns.len() < count {
        rest = match rest {
            LogicalPlan::Join(join) => {
                columns.push(columns_of(&join.right));
                &join.left
            }
            LogicalPlan::Projection(projection) => &projection.input,
            _ => return Err(internal_datafusion_err!("a cross join has lost a table")),
        };
    }
    columns.push(columns_of(rest));
    Ok(columns)
}

fn columns_of(plan: &LogicalPlan) -> Vec<Column> {
    let written = |common::Column { relation, name, .. }| {
        let expr = match relation {
            Some(table) => {
                let parts = table.to_vec().into_iter().chain([String::clone(&name)]);
                Expr::CompoundIdentifier(parts.map(|part| Ident::with_quote('"', part)).collect())
            }
            None => Expr::Identifier(Ident::with_quote('"', &name)),
        };
        Column {
            name,
            expr,
            is_key: false,
        }
    };
    plan.schema().columns().into_iter().map(written).collect()
}

struct Rewriter<'a> {
    leaves: Vec<Vec<Column>>,
    context: &'a dyn RelationPlannerContext,
}

impl Rewriter<'_> {
    fn tables(&mut self, tables: &mut TableWithJoins) -> Result<Vec<Column>> {
        let mut columns = self.relation(&mut tables.relation)?;
        for join in &mut tables.joins {
            let right = self.relation(&mut join.relation)?;
            columns = match parts(&mut join.join_operator) {
                Some((kept, constraint)) => self.join(columns, right, kept, constraint)?,
                None => [columns, right].concat(),
            };
        }
        Ok(columns)
    }

    fn relation(&mut self, relation: &mut TableFactor) -> Result<Vec<Column>> {
        match bracketed(relation) {
            Some(inner) => self.tables(inner),
            None => self
                .leaves
                .pop()
                .ok_or_else(|| internal_datafusion_err!("{relation} was not planned")),
        }
    }

    fn join(
        &self,
        mut left: Vec<Column>,
        mut right: Vec<Column>,
        kept: Kept,
        constraint: &mut JoinConstraint,
    ) -> Result<Vec<Column>> {
        let keys = match constraint {
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| match &name.0[..] {
                    [ObjectNamePart::Identifier(key)] => {
                        Ok(self.context.normalize_ident(key.clone()))
                    }
                    _ => plan_err!("USING takes bare column names, not {name}"),
                });
                names.collect::<Result<_>>()?
            }
            JoinConstraint::Natural => {
                let names = left.iter().map(|column| column.name.clone());
                names
                    .filter(|name| right.iter().any(|column| column.name == *name))
                    .collect()
            }
            JoinConstraint::On(condition) => {
                Scope::new(&[&left[..], &right[..]].concat(), self.context).write_keys(condition);
                Vec::new()
            }
            JoinConstraint::None => Vec::new(),
        };
        let mut equalities = Vec::new();
        for key in &keys {
            let (own, other) = (find(&mut left, key)?, find(&mut right, key)?);
            equalities.push(binary(
                own.expr.clone(),
                BinaryOperator::Eq,
                other.expr.clone(),
            ));
            own.is_key = true;
            match kept {
                Kept::Right => own.expr = other.expr.clone(),
                Kept::Either => {
                    own.expr =
                        parser(&format!("coalesce({}, {})", own.expr, other.expr))?.parse_expr()?
                }
                _ => {}
            }
        }
        if matches!(
            constraint,
            JoinConstraint::Using(_) | JoinConstraint::Natural
        ) {
            let all = equalities
                .into_iter()
                .reduce(|all, next| binary(all, BinaryOperator::And, next));
            *constraint = JoinConstraint::On(all.unwrap_or(Expr::value(Value::Boolean(true))));
        }
        Ok(match kept {
            Kept::OnlyLeft => left,
            Kept::OnlyRight => right,
            _ => {
                right.retain(|column| !keys.contains(&column.name));
                [left, right].concat()
            }
        })
    }
}

fn find<'a>(side: &'a mut [Column], key: &str) -> Result<&'a mut Column> {
    let mut found = side.iter_mut().filter(|column| column.name == key);
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        (None, _) => Err(plan_datafusion_err!(
            "one side of the join has no column {key}"
        )),
        _ => Err(plan_datafusion_err!(
            "one side of the join has two columns {key}; write the condition with ON"
        )),
    }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp {
        left: Box::new(left),
        op,
        right: Box::new(right),
    }
}
