//! `PREPARE`, `EXECUTE` and `DEALLOCATE`.
//!
//! DataFusion optimises a prepared plan before its types are known, and keeps the files that it saw
//! then. Here the statement is kept as syntax, and planned with its arguments like any other.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Volatility;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, CastKind, DataType, Expr, Value, VisitMut, VisitorMut,
};

use crate::parameters::{name_columns, name_of};

/// A session's prepared statements, by name.
#[derive(Default)]
pub(crate) struct PreparedStatements(Mutex<HashMap<String, Prepared>>);

#[derive(Clone)]
struct Prepared {
    types: Vec<DataType>,
    body: ast::Statement,
}

impl PreparedStatements {
    fn all(&self) -> MutexGuard<'_, HashMap<String, Prepared>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Carries out `PREPARE` and `DEALLOCATE`, for which it gives nothing. In place of `EXECUTE`
    /// it gives the statement to run, and any other it gives back.
    pub(crate) fn resolve(
        &self,
        statement: Statement,
        state: &SessionState,
    ) -> Result<Option<Statement>> {
        let unknown = |name| plan_datafusion_err!("there is no prepared statement {name}");
        let statement = match statement {
            Statement::Statement(statement) => *statement,
            Statement::Explain(mut explain) => {
                let inner = self.resolve(*explain.statement, state)?;
                explain.statement = Box::new(
                    inner.ok_or_else(|| plan_datafusion_err!("there is no plan to explain"))?,
                );
                return Ok(Some(Statement::Explain(explain)));
            }
            other => return Ok(Some(other)),
        };
        let statement = match statement {
            ast::Statement::Prepare {
                name,
                data_types,
                statement,
            } => {
                let (name, mut all) = (name.value.to_lowercase(), self.all());
                if all.contains_key(&name) {
                    return plan_err!("the prepared statement {name} exists; DEALLOCATE it first");
                }
                all.insert(
                    name,
                    Prepared {
                        types: data_types,
                        body: *statement,
                    },
                );
                return Ok(None);
            }
            ast::Statement::Deallocate { name, .. } => {
                let name = name.value.to_lowercase();
                return self
                    .all()
                    .remove(&name)
                    .map(|_| None)
                    .ok_or_else(|| unknown(name));
            }
            ast::Statement::Execute {
                name: Some(name),
                parameters,
                using,
                into,
                ..
            } if using.is_empty() && into.is_empty() => {
                let name = name.to_string().trim_matches('"').to_lowercase();
                let prepared = self
                    .all()
                    .get(&name)
                    .cloned()
                    .ok_or_else(|| unknown(name))?;
                prepared.with(parameters, state)?
            }
            other => other,
        };
        Ok(Some(Statement::Statement(Box::new(statement))))
    }
}

impl Prepared {
    fn with(mut self, mut arguments: Vec<Expr>, state: &SessionState) -> Result<ast::Statement> {
        let mut wanted = self.types.len();
        let _ = ast::visit_expressions(&self.body, |expr| {
            wanted = wanted.max(number_of(expr).unwrap_or(0));
            ControlFlow::<()>::Continue(())
        });
        if arguments.len() != wanted {
            return plan_err!(
                "the statement takes {wanted} parameters, not {}",
                arguments.len()
            );
        }
        // Within the statement, a name would be read as a column, and a random number drawn anew.
        let is_volatile = |name: String| {
            let function = state.scalar_functions().get(&name.to_lowercase());
            function.is_some_and(|function| function.signature().volatility == Volatility::Volatile)
        };
        let varies = |expr: &Expr| match expr {
            Expr::Function(call) if is_volatile(call.name.to_string()) => {
                ControlFlow::Break(expr.to_string())
            }
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                ControlFlow::Break(expr.to_string())
            }
            _ => ControlFlow::Continue(()),
        };
        if let ControlFlow::Break(name) = ast::visit_expressions(&arguments, varies) {
            return plan_err!("the parameters of EXECUTE must be constants, and {name} is not");
        }
        for (argument, data_type) in arguments.iter_mut().zip(self.types) {
            let expr = Box::new(std::mem::replace(argument, Expr::value(Value::Null)));
            *argument = Expr::Cast {
                kind: CastKind::Cast,
                expr,
                data_type,
                array: false,
                format: None,
            };
        }
        let _ = self.body.visit(&mut Arguments(arguments));
        Ok(self.body)
    }
}

fn number_of(expr: &Expr) -> Option<usize> {
    name_of(expr)?.parse().ok()
}

struct Arguments(Vec<Expr>);

impl VisitorMut for Arguments {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
        name_columns(select);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Some(argument) =
            number_of(expr).and_then(|number| self.0.get(number.checked_sub(1)?))
        {
            *expr = Expr::Nested(Box::new(argument.clone()));
        }
        ControlFlow::Continue(())
    }
}
